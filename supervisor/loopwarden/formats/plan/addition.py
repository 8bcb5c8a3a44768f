"""The bytes that add one task to a plan, in the plan's own dialect."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from loopwarden.core.model.errors import BadInput
from loopwarden.core.model.fences import fence_for
from loopwarden.core.model.plan import Plan, Task
from loopwarden.formats.plan.choice import choose
from loopwarden.formats.plan.labels import ADDED, Label
from loopwarden.formats.plan.outline import read_outline
from loopwarden.formats.plan.prd import find_stories, is_json, priority_of
from loopwarden.formats.plan.reader import parse_plan
from loopwarden.formats.plan.source import Source
from loopwarden.formats.plan.survey import Survey

_LAST_NUMBER = re.compile(r"(.*?)(\d{1,9})[a-z]?")
_OPENS_BLOCK = re.compile(r"```|~~~|<!--")
# A title, and an indented body.
_Form = tuple[str, str]


class Addition(NamedTuple):
    offset: int
    added: bytes
    before: Plan
    after: Plan
    task: Task


def new_task_text(data: bytes, file: str, text: str, kept: str = "") -> tuple[int, bytes]:
    """Where to insert which bytes, so that the plan gains one open task and loses nothing."""
    text = text.replace("\r\n", "\n").replace("\r", "\n").strip()
    if not text or "\x00" in text:
        raise BadInput("the new task has no readable text", "Say what to do.")
    first, *rest = text.split("\n")
    plain = [] if _OPENS_BLOCK.search(text) else [(first, _indented(rest))]
    for found in additions(data, file, text, plain + quoted_forms(text), kept):
        return found.offset, found.added
    raise BadInput("a task cannot be added without changing another", "Add it in an editor.", file=file)


def additions(data: bytes, file: str, text: str, forms: list[_Form], kept: str) -> Iterator[Addition]:
    """Each way of adding the text as one task, the neatest first.

    For Markdown the place is always the end of the file. Each wording is tried by reading the result.
    """
    source = Source(data, file)
    before = parse_plan(data, file, allow_empty=True, kept=kept) if source.text.strip() else Plan()
    if is_json(source) and source.text.strip():
        offset, wordings = _story(source, before, text)
    elif is_json(source):
        story = {"id": "US-001", **_story_fields(text), "priority": 1, "passes": False}
        offset, wordings = len(data), iter([json.dumps({"userStories": [story]}, indent=2) + "\n"])
    else:
        offset, wordings = len(data), _markdown(choose(read_outline(source), kept)[0].found, forms)
    for wording in wordings:
        try:
            added = source.encode(wording.replace("\n", source.line_end))
        except UnicodeEncodeError:
            problem = f"the new task cannot be written in this plan's encoding ({source.encoding})"
            raise BadInput(problem, "Save the plan as UTF-8.", file=file) from None
        after = parse_plan(data[:offset] + added + data[offset:], file, allow_empty=True, kept=kept)
        if task := _only_gain(before, after, text):
            yield Addition(offset, added, before, after, task)


def _only_gain(before: Plan, after: Plan, text: str) -> Task | None:
    def essence(task: Task) -> tuple[str, str, str]:
        return task.title, task.digest, task.state

    old, new = Counter(map(essence, before.tasks)), Counter(map(essence, after.tasks))
    gained = list((new - old).elements())
    if old - new or len(gained) != 1:
        return None
    task = next(task for task in reversed(after.tasks) if essence(task) == gained[0])
    return task if task.state == "open" and " ".join(text.split()) in " ".join(task.text.split()) else None


def _next_id(name: str, used: set[str]) -> str:
    found = _LAST_NUMBER.fullmatch(name)
    if not found:
        return ""
    number = int(found[2]) + 1
    while (name := f"{found[1]}{number:0{len(found[2])}}") in used:
        number += 1
    return name


def _markdown(found: Survey, forms: list[_Form]) -> Iterator[str]:
    outline = found.outline
    lead = "\n" if outline.source.lines[-1] else ""
    lead += f"{outline.unclosed[1]}\n" if outline.unclosed else ""
    # Under a new heading, a task escapes whatever the last section was about.
    escapes = [f"\n## {ADDED}\n\n", f"\n# {ADDED}\n\n"]
    for title, body in forms:
        if found.spans:
            yield from (lead + each for each in _like_a_span(found, title, body))
            continue
        if found.roles[outline.sections[-1]] != "review":
            yield lead + _task(found, title, body, under_new_heading=False)
        for escape in escapes:
            yield lead + escape + _task(found, title, body, under_new_heading=True)
    # A numbered task can change how the boxes around it are read; a plain one is the last resort.
    for title, body in forms:
        for escape in escapes:
            yield f"{lead}{escape}- [ ] {title}\n{body}"


def _like_a_span(found: Survey, title: str, body: str) -> Iterator[str]:
    """The next numbered heading, or else a box under a heading of its own."""
    last, sections = found.spans[-1], found.outline.sections
    is_open = sections[-1].text == ADDED
    name = _prefix(last.label, {span.label.id for span in found.spans})
    if name and last.section.level and not last.item:
        level = last.section.level
        follows = last.end == sections[0].end or level < 3
        escape = "" if follows else f"\n{'#' * (level - 1)} {ADDED}\n"
        yield f"{escape}\n{'#' * level} {name}{title}\n{body}"
    yield ("" if is_open else f"\n## {ADDED}\n\n") + f"- [ ] {title}\n{body}"


def quoted_forms(text: str) -> list[_Form]:
    """For text that reads as markup."""
    fence, lines = fence_for(text), text.split("\n")
    quoted = _indented([fence, *lines, fence])
    title = " ".join(re.findall(r"\w+", lines[0])[:12]).capitalize()
    return [(title or "Added task", quoted), ("Added task", quoted)]


def _indented(lines: list[str]) -> str:
    return "".join(f"  {line}\n" if line.strip() else "\n" for line in lines)


def _task(found: Survey, title: str, body: str, under_new_heading: bool) -> str:
    work = [entry for entry in found.entries if entry.role in ("plain", "tasks", "review")]
    bullet = work[-1].item.bullet if work and work[-1].item.bullet in ("*", "+") else "-"
    used = {label.id for label in found.labels.values() if label.word}
    used |= {entry.label.id for entry in found.entries}
    if found.tasks:
        last = found.tasks[-1]
        label = found.labels[last]
        name = _prefix(label, used | {found.labels[each].id for each in found.tasks}) or "Task: "
        gap = "" if under_new_heading else "\n"
        return f"{gap}{'#' * last.level} {name}{title}\n\n{bullet} [ ] {title}\n{body}"
    name = _prefix(work[-1].label, used) if work and work[-1].label.numbered else ""
    return f"{bullet} [ ] {name}{title}\n{body}"


def _prefix(last: Label, used: set[str]) -> str:
    """The id after `last`, written as `last` is."""
    name = _next_id(last.id, used)
    if not name:
        return ""
    if last.word and not name.startswith(last.word):
        return f"{last.word} {name}: "
    return f"{name}. " if name.isdigit() else f"{name} " if name[0] in "T0123456789" else f"{name}: "


def _story_fields(text: str) -> dict[str, object]:
    return {"title": text.partition("\n")[0], "description": text}


def _new_story(others: list[dict[str, object]], before: Plan, text: str) -> dict[str, object]:
    ids = [task.id for task in before.tasks]
    name = _next_id(ids[-1] if ids else "", set(ids)) or _next_id("US-000", set(ids))
    story = {"id": name, **_story_fields(text)}
    if others and "status" in others[-1] and "passes" not in others[-1]:
        # task-master's ids are numbers, and its commands expect both lists.
        if isinstance(others[-1].get("id"), int) and name.isdecimal():
            story["id"] = int(name)
        story |= {"status": "pending", "dependencies": [], "subtasks": []}
    if (lowest := max(map(priority_of, others), default=0)) != float("inf"):
        story["priority"] = lowest + 1
    return story if "status" in story else {**story, "passes": False}


def _story(source: Source, before: Plan, text: str) -> tuple[int, Iterator[str]]:
    stories = find_stories(source)
    story = _new_story([each.value for each in stories.members if isinstance(each.value, dict)], before, text)
    at, margin = stories.start + 1, "    "
    if stories.members:
        last = stories.members[-1]
        head = source.saved[: last.start]
        at, margin = last.end, head[len(head.rstrip(" \t")) :]
    written = json.dumps(story, indent=2, ensure_ascii=not source.encoding.startswith("utf"))
    wording = ("," if stories.members else "") + f"\n{written}".replace("\n", f"\n{margin}")
    return source.start + len(source.encode(source.saved[:at])), iter([wording])
