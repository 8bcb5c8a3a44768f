"""Plans in JSON: prd.json's stories with a `passes` flag, and task-master's tasks with a `status`."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from loopwarden.core.model.errors import BadInput
from loopwarden.core.model.plan import Mark, Plan, PlanState, Reading
from loopwarden.core.model.wording import some
from loopwarden.formats.plan.foreign import convert_it
from loopwarden.formats.plan.labels import Label
from loopwarden.formats.plan.order import link
from loopwarden.formats.plan.overview import MAX_OVERVIEW, clip
from loopwarden.formats.plan.raw import Need, RawTask, RawTasks, digest_of
from loopwarden.formats.plan.source import Source
from loopwarden.formats.plan.status import state_named

_LISTS = ("userStories", "stories", "tasks", "features", "items")
_NEEDS = ("dependsOn", "depends_on", "dependencies", "depends")
_FLAGS = ("passes", "done", "completed")
_BOOKKEEPING = ("id", "title", *_FLAGS, "priority", "notes", "status", "model", *_NEEDS)
_SHAPE = 'Write {"userStories": [{"id": "US-001", "title": "...", "passes": false}]}.'
_BETWEEN = re.compile(r"[\s,:]*+")
_NOT_IN_ID = re.compile(r"[\s<>\x00-\x1f\x7f]+")
_STARTS_AS_JSON = re.compile(r'\s*+(?:\{\s*+["}]|\[\s*+\{)')
_MODEL = re.compile(r"\w[\w.:/@\[\]-]{0,100}")
_NUMBER = re.compile(r"\s*+[-+]?\d{1,9}(?:\.\d{1,9})?\s*+")
_SUBTASK = re.compile(r"(?<=\d)\.\d+\b")
_DECODER = json.JSONDecoder()


class Member(NamedTuple):
    key: str
    value: object
    start: int
    end: int


class Stories(NamedTuple):
    about: dict[str, object]
    start: int
    """Where the list opens."""
    members: list[Member]
    notes: tuple[str, ...]


def is_json(source: Source) -> bool:
    return source.file.lower().endswith(".json") or bool(_STARTS_AS_JSON.match(source.text))


def _members(text: str, start: int) -> Iterator[Member]:
    """The members of the valid object or list at `start`, with their places, which `json` does not give."""

    def skip(at: int) -> int:
        found = _BETWEEN.match(text, at)
        return found.end() if found else at

    at, key = skip(start + 1), ""
    while text[at] not in "]}":
        if text[start] == "{":
            key, at = _DECODER.raw_decode(text, at)
            at = skip(at)
        value, end = _DECODER.raw_decode(text, at)
        yield Member(key, value, at, end)
        at = skip(end)


def find_stories(source: Source) -> Stories:
    text = source.saved
    try:
        whole = json.loads(source.text)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" and source.text[error.pos] == "{":
            raise _json_lines(source) from None
        raise source.refuse(error.lineno - 1, f"this is not valid JSON: {error.msg}", "Correct it.") from None
    except (RecursionError, ValueError):
        problem = "this JSON is nested too deeply, or holds a huge number"
        raise BadInput(problem, "Simplify it.", file=source.file) from None
    start = len(text) - len(text.lstrip())
    about: dict[str, object] = {}
    notes: tuple[str, ...] = ()
    if isinstance(whole, dict) and not any(isinstance(whole.get(key), list) for key in _LISTS):
        path, notes = _tag(whole)
        for name in path:
            whole, start = whole[name], {each.key: each.start for each in _members(text, start)}[name]
        if path and isinstance(whole, dict):
            whole = {key: value for key, value in whole.items() if key not in ("metadata", "loopwarden")}
    if isinstance(whole, dict):
        members = {each.key: each for each in _members(text, start)}
        key = next((key for key in _LISTS if isinstance(whole.get(key), list)), "")
        about = {name: value for name, value in whole.items() if name not in (key, "branchName")}
        whole, start = (whole[key], members[key].start) if key else (None, 0)
    if not isinstance(whole, list):
        if source.file.lower().endswith(".jsonl"):
            raise _json_lines(source)
        remedy = f"{_SHAPE} {convert_it(source.file)}"
        raise BadInput("this JSON holds no list of stories", remedy, file=source.file)
    source.limit_tasks(len(whole))
    return Stories(about, start, list(_members(text, start)), notes)


def _json_lines(source: Source) -> BadInput:
    name = "a beads export" if '"issue_type"' in source.text else "a JSON Lines file"
    return BadInput(f"this is {name}, which is not read", convert_it(source.file), file=source.file)


def _tag(whole: dict[str, object]) -> tuple[list[str], tuple[str, ...]]:
    """task-master keeps one list of tasks under each tag. Gives the keys that lead to the one to read."""
    inner = whole.get("tags")
    places = [(["tags", name], tag) for name, tag in inner.items()] if isinstance(inner, dict) else []
    places += [([name], tag) for name, tag in whole.items()]
    paths, tags = {}, {}
    for path, tag in places:
        if path[-1] == "master" and isinstance(tag, list):
            tag = {"tasks": tag}
        if isinstance(tag, dict) and isinstance(tag.get("tasks"), list):
            paths[path[-1]], tags[path[-1]] = path, tag
    if chosen := [name for name, tag in tags.items() if tag.get("loopwarden") is True]:
        return paths[chosen[0]], ()
    name = min(tags, key=lambda name: (not tags[name]["tasks"], name != "master"), default="")
    others = [_text(other) for other, tag in tags.items() if other != name and tag["tasks"]]
    note = (
        f"Only the tasks under the tag {_text(name)} are read, and not those under {some(others)}. "
        'To read another tag, write `"loopwarden": true,` before its `"tasks"`.'
    )
    return paths.get(name, []), (note,) if others else ()


def read_prd(source: Source) -> Plan:
    stories, text = find_stories(source), source.saved
    ranked: list[tuple[float, RawTask]] = []
    unknown: set[str] = set()
    at, row, offset = 0, 0, source.start
    for member in stories.members:
        # Counting on from the last story keeps this linear, also in a file of one line.
        passed = text[at : member.start]
        row += passed.count("\n") + passed.count("\r") - passed.count("\r\n")
        at, offset = member.start, offset + len(source.encode(passed))
        story = member.value
        if not isinstance(story, dict) or not (story.get("title") or story.get("description")):
            raise source.refuse(row, "this story has no title", f"{_SHAPE} {convert_it(source.file)}")
        if not isinstance(story.get("passes", False), bool):
            raise source.refuse(row, '"passes" is neither true nor false', "Write it without quotes.")
        raw = _raw_task(story, row)
        raw.marks = _marks(source, member, offset)
        if raw.state == "open" and _field(story) == "status" and not state_named(_text(story["status"])):
            unknown.add(_text(story["status"])[:40])
        ranked.append((priority_of(story), raw))
    ranked.sort(key=lambda pair: pair[0])
    tasks = link(RawTasks([raw for _, raw in ranked]), source)
    notes = stories.notes
    if unknown:
        notes += (
            f'These statuses are unknown, and are read as open: {some(sorted(unknown))}. Write "done" if they are.',
        )
    if any(_is_ranked_in_words(each.value) for each in stories.members):
        notes += ("A priority that is no number is ignored. Write 1, 2, 3 to set the order.",)
    about = clip(_prose(stories.about), MAX_OVERVIEW)
    return Plan(tasks, overview=about, reading=Reading("stories", notes=notes))


def _is_ranked_in_words(story: object) -> bool:
    """task-master's high and low give way to its dependencies, so they need no remark."""
    if not isinstance(story, dict) or "dependencies" in story:
        return False
    return bool(story.get("priority")) and priority_of(story) == float("inf")


def priority_of(story: dict[str, object]) -> float:
    priority = story.get("priority")
    if isinstance(priority, str) and _NUMBER.fullmatch(priority):
        priority = float(priority) if "." in priority else int(priority)
    return priority if isinstance(priority, int | float) and priority == priority else float("inf")


def _field(story: dict[str, object]) -> str:
    """The key that says whether it is done."""
    flag = next((key for key in _FLAGS if isinstance(story.get(key), bool)), "")
    return flag or ("status" if isinstance(story.get("status"), str) else "")


def _state(story: dict[str, object]) -> PlanState:
    value = story.get(_field(story))
    return "done" if value is True else state_named(_text(value)) or "open"


def _raw_task(story: dict[str, object], row: int) -> RawTask:
    name = _NOT_IN_ID.sub("-", _text(story.get("id"))).strip("-")
    title = " ".join(_text(story.get("title") or story.get("description")).split()) or "Untitled"
    fields = {key: value for key, value in story.items() if key not in _BOOKKEEPING}
    body = _prose(fields)
    raw = RawTask(Label(name, "story", title), row, _state(story), True, 0)
    parts = [f"{name}: {title}" if name else title, body, _prose({"notes": story.get("notes")})]
    raw.text = "\n\n".join(filter(None, parts))
    if isinstance(steps := fields.get("subtasks"), list) and _field(story) == "status":
        # They are ticked with the task, which must stay the same task.
        fields["subtasks"] = [each | {"status": "pending"} if _has_status(each) else each for each in steps]
    raw.digest = digest_of(f"{title} {_prose(dict(sorted(fields.items())))}")
    if isinstance(model := story.get("model"), str) and _MODEL.fullmatch(model):
        raw.model = model
    for key in _NEEDS:
        if needed := story.get(key):
            names = ", ".join(map(_text, needed if isinstance(needed, list) else [needed]))
            if "subtasks" in story:
                # A subtask, such as 2.3, is done when its task is.
                names = _SUBTASK.sub("", names)
            raw.needs += (Need(row, names, tagged=key != "dependencies"),)
    return raw


def _has_status(step: object) -> bool:
    return isinstance(step, dict) and _field(step) == "status"


def _marks(source: Source, story: Member, offset: int) -> tuple[Mark, ...]:
    text, marks = source.saved, []
    at = story.start
    for start, blank, ticked in sorted(_places(text, story)):
        at, offset = start, offset + len(source.encode(text[at:start]))
        marks.append(Mark(offset, source.encode(blank), source.encode(ticked)))
    return tuple(marks)


def _places(text: str, story: Member, *, is_step: bool = False) -> Iterator[tuple[int, str, str]]:
    """Where each mark of a story starts, and its two forms."""
    members = {each.key: each for each in _members(text, story.start)}
    values = {key: each.value for key, each in members.items()}
    key, state = _field(values), _state(values)
    if not key:
        yield max(each.end for each in members.values()), "", ', "passes": true'
        return
    start, present = members[key].start, text[members[key].start : members[key].end]
    if key != "status":
        # The space keeps the length, so that a tick moves no other byte.
        yield start, "false", "true " if text[start : start + 5] in ("false", "true ") else "true"
        return
    if not (is_step and state == "skipped"):
        yield (start, '"pending"', present) if state == "done" else (start, present, '"done"')
    if not is_step and isinstance(values.get("subtasks"), list):
        for step in _members(text, members["subtasks"].start):
            if _has_status(step.value):
                yield from _places(text, step, is_step=True)


def _text(value: object) -> str:
    text = value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)
    # JSON can spell a NUL or half a surrogate pair, which nothing downstream could store.
    return text.encode(errors="replace").decode().replace("\x00", "")


def _prose(fields: dict[str, object]) -> str:
    parts = []
    for key, value in fields.items():
        if isinstance(value, list) and value:
            parts.append("\n".join([f"{_text(key)}:", *(f"- {_text(each)}" for each in value)]))
        elif value:
            parts.append(_text(value) if key == "description" else f"{_text(key)}: {_text(value)}")
    return "\n\n".join(parts)
