"""The checkpoint file: read it as a model leaves it, start one, and add to one."""

import re
from collections.abc import Iterable, Iterator
from string import Template

from loopwarden.core.checkpoint import Checkpoint
from loopwarden.core.claims import paths_in
from loopwarden.core.errors import BadInput
from loopwarden.formats.checkpoint_sections import Outline, Section, outline
from loopwarden.formats.text import decode, printable

MAX_BYTES = 1024 * 1024

_REMEDY = "Start one with `loopwarden checkpoint new`."
_TITLE = re.compile(r"checkpoint|current task|检查点", re.IGNORECASE)
_ITEM = re.compile(r"\s*(?:[-*+•]|\d{1,4}[.)])\s+(.*)")
_STEP_HEADING = re.compile(r"\s*#{2,6}\s+(.*)")
_BOX = re.compile(r"\[(.?)\](?!\()\s*(.*)")
_STEP_NUMBER = re.compile(r"step\s*(\d+)", re.IGNORECASE)
_FIELD = re.compile(r"\s*(?:[-*+•]\s+)?\*{0,2}([A-Za-z][A-Za-z /]{0,30})\*{0,2}[:：]\*{0,2}(.*)")
_FILES_FIELD = re.compile(r"files? (?:changed|modified|created|touched)|(?:changed|modified) files")
_PLACEHOLDER = re.compile(
    r"(?:step \d+:?\s*)?(?:\[[^\[\]]*\]:?\s*){0,2}[\W_]*|\W*(?:none|n/a)(?: yet)?\W*", re.I
)
_NOT_A_CHANGE = re.compile(
    r"[^\w(]*\(?(?:(?:planned|pending|to ?do|not (?:yet|started|changed|modified)(?: \w+)?|unchanged"
    r"|no changes?|read[- ]only|reverted)\s*(?:$|[:(),;—]|- )|(?:will|to be) )",
    re.IGNORECASE,
)
_MARKS = {"✅": "done", "✔": "done", "✓": "done", "🔄": "under_way", "❌": "failed", "⏳": "to_do"}
_WORDS = {
    "done": "done|completed?|finished|pass(?:ed)?",
    "under_way": "in progress|under way|testing|started|blocked",
    "failed": "fail(?:ed)?",
    "to_do": "pending|to ?do|not started|not done",
}
_STATUS = re.compile(
    rf"(?:[—–:(\[{''.join(_MARKS)}]|\s-)[\s*\ufe0f]{{0,4}}"
    rf"(?:{'|'.join(f'(?P<{state}>{words})' for state, words in _WORDS.items())})[)\]*.]{{0,3}}$",
    re.IGNORECASE,
)
_BOXES = {"x": "done", "X": "done", " ": "to_do", "": "to_do"} | _MARKS


def parse_checkpoint(data: bytes, file: str) -> Checkpoint:
    if len(data) > MAX_BYTES:
        raise BadInput(
            "the checkpoint is larger than 1 MiB", "Shorten it: leave out logs and diffs.", file=file
        )
    text = decode(data, file)
    if not text.strip():
        raise BadInput("the checkpoint is empty", _REMEDY, file=file)
    page = outline(text)
    titled = any(_TITLE.search(section.title) for section in page.sections[:1])
    if not titled and not any(section.kind for section in page.sections):
        problem = "this is not a checkpoint: it has no section such as `## Task Description`"
        raise BadInput(problem, _REMEDY, file=file, line=1)
    steps = _steps(page)
    return Checkpoint(
        text=text,
        task=_task(page),
        request=_request(page),
        done=tuple(name for name, state in steps if state == "done"),
        under_way=tuple(
            f"{name} (failed)" if state == "failed" else name
            for name, state in steps
            if state in ("under_way", "failed")
        ),
        to_do=tuple(name for name, state in steps if state == "to_do"),
        decisions=tuple(item for lines in page.prose("decisions") for item in _entries(lines)),
        files=tuple(dict.fromkeys(_claims(page))),
        next_action=_field(page, ("state", "progress", ""), ("next action", "next step", "next")),
    )


def new_checkpoint(template_text: str, task: str, request: str, started: str) -> str:
    """Fills in `$task`, `$request` and `$started`. The request is fenced, so none of it is structure."""
    data = request.replace("\0", "").encode(errors="replace")
    request = data[: MAX_BYTES // 4].decode(errors="ignore").strip("\n")
    if len(data) > MAX_BYTES // 4:
        request += "\n[The request is cut here, to leave room for the rest of the checkpoint.]"
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", request))])
    line = _one_line(task)[:1000]
    return Template(template_text).safe_substitute(
        task=f"\\{line}" if line.startswith(("#", "```", "~~~")) else line,
        request=f"{fence}text\n{request}\n{fence}",
        started=started,
    )


def with_files(text: str, files: Iterable[str], note: str) -> str:
    """Adds a row under Files Modified for each file that the checkpoint does not yet claim."""
    page = outline(text)
    known = set(_claims(page))
    change = _one_line(note).replace("|", "\\|")
    rows = [f"| `{_spelt(file)}` | {change} | no |" for file in dict.fromkeys(files) if file not in known]
    section = _last(page, "files")
    table = [at for at in section.body if _cells(page.lines[at]) and at not in page.fenced] if section else []
    if rows and table and _file_column([page.lines[at] for at in table]) == 0:
        return "\n".join([*page.lines[: table[-1] + 1], *rows, *page.lines[table[-1] + 1 :]])
    header = ["| File | Change | Verified |", "|------|--------|----------|"]
    return _append(page, section, "Files Modified", ["", *header, *rows]) if rows else text


def with_decisions(text: str, lines: Iterable[str]) -> str:
    """Adds a bullet under Key Decisions Made for each line that is not there yet."""
    page = outline(text)
    known = {item for body in page.prose("decisions") for item in _entries(body)}
    bullets = [f"- {line}" for line in dict.fromkeys(map(_one_line, lines)) if line and line not in known]
    return _append(page, _last(page, "decisions"), "Key Decisions Made", bullets) if bullets else text


def _one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def _spelt(file: str) -> str:
    """A name that a cell cannot hold becomes a pattern that still matches it."""
    name = "".join(char if char.isprintable() and char not in "`|\\<{*" else "?" for char in file)
    if paths_in(f"`{name}`") == (name,):
        return name
    name = re.sub(r"[\s:#\[\]]", "?", name)
    return name if paths_in(f"`{name}`") == (name,) else f"./{name}"


def _last(page: Outline, kind: str) -> Section | None:
    return next((section for section in reversed(page.sections) if section.kind == kind), None)


def _append(page: Outline, section: Section | None, title: str, added: list[str]) -> str:
    lines = list(page.lines)
    if section is None:
        # A file that marks its sections without `#` would lose them to one heading that has it.
        known = [lines[section.start] for section in page.sections if section.kind]
        plain = known and not any(line.lstrip().startswith("#") for line in known)
        heading = f"**{title}**" if plain else f"## {title}"
        return "\n".join(["\n".join(lines).rstrip(), "", heading, *added, ""])
    end = max((at for at in section.body if lines[at].strip()), default=section.start) + 1
    return "\n".join([*lines[:end], *added, *lines[end:]])


def _task(page: Outline) -> str:
    first = next((entry for lines in page.prose("task") for entry in _entries(lines)), "")
    first = _field(page, ("task",), ("description",)) or first.removeprefix("\\")
    first = first or _field(page, ("",), ("task",))
    titles = (re.split("[:：]", section.title, maxsplit=1) for section in page.sections[:1])
    return first or next((parts[1].strip() for parts in titles if len(parts) > 1), "")


def _request(page: Outline) -> str:
    section = next((section for section in page.sections if section.kind == "request"), None)
    written = [at for at in section.body if page.lines[at].strip()] if section else []
    if not written:
        return ""
    lines = page.lines[written[0] : written[-1] + 1]
    if all(at in page.fenced for at in written):
        return "\n".join(lines[1:-1])
    if all(line.startswith(">") for line in lines):
        return "\n".join(line[1:].removeprefix(" ") for line in lines)
    return "\n".join(lines)


def _field(page: Outline, kinds: tuple[str, ...], names: tuple[str, ...]) -> str:
    for kind in kinds:
        for line in (line for lines in page.prose(kind) for line in lines):
            field = _FIELD.match(line)
            if field and field[1].lower() in names and _says_something(field[2]):
                return field[2].strip()
    return ""


def _says_something(text: str) -> bool:
    return len(text) > 200 or not _PLACEHOLDER.fullmatch(text.strip())


def _entries(lines: list[str]) -> list[str]:
    """A section's bullets and paragraphs, with wrapped lines joined."""
    entries: list[list[str]] = []
    joined = False
    for line in lines:
        item = _ITEM.match(line)
        if item or not joined or line.startswith("|"):
            entries.append([item[1] if item else line])
        else:
            entries[-1].append(line)
        joined = bool(line.strip())
    texts = (" ".join(" ".join(entry).split()) for entry in entries)
    return [text for text in texts if _says_something(text) and not text.startswith("<!--")]


def _steps(page: Outline) -> list[tuple[str, str]]:
    """Each step with its state. A step in both Plan and Progress is one, and Progress decides."""
    steps: dict[str, tuple[str, str]] = {}
    for kind in ("plan", "to_do", "under_way", "done", "progress"):
        for line in (line for lines in page.prose(kind) for line in lines):
            found = _STEP_HEADING.match(line) or _ITEM.match(line)
            if not found or (kind == "progress" and _is_detail(line)):
                continue
            name, state = _step(found[1])
            state = state or {"plan": "to_do", "progress": ""}.get(kind, kind)
            number = _STEP_NUMBER.match(name)
            if state and _says_something(name):
                steps[number[1] if number else name.lower()] = (name, state)
    for cells in (_cells(line) for lines in page.prose("cases") for line in lines):
        state = _step(f": {cells[-1]}")[1] if len(cells) > 2 else ""
        if state and _says_something(cells[1]):
            steps[f"case {cells[0]}"] = (f"Case {cells[0]}: {cells[1]}", state)
    return list(steps.values())


def _is_detail(line: str) -> bool:
    field = _FIELD.match(line)
    return field is not None and field[1].lower() in ("what was done", "files changed", "result", "verified")


def _step(text: str) -> tuple[str, str]:
    text = " ".join(text.split())
    box = _BOX.match(text)
    text = box[2] if box else text
    marks = {state for mark, state in _MARKS.items() if mark in text}
    status = _STATUS.search(text)
    state = (status and status.lastgroup) or (marks.pop() if len(marks) == 1 else "")
    if len(marks) > 1:
        state = "under_way"
    if box and (box[1] not in " " or not state):
        state = _BOXES.get(box[1], "under_way")
    name = text[: status.start()] if status else text
    name = "".join(char for char in name if char not in _MARKS and char != "\ufe0f")
    return " ".join(name.replace("**", "").split()).strip(" —–-:"), state


def _cells(line: str) -> list[str]:
    line = line.strip()
    if not line.startswith("|") and not _is_rule(line) and (" | " not in line or _ITEM.match(line)):
        return []
    return [cell.strip() for cell in re.split(r"(?<!\\)\|", line.strip("|"))]


def _is_rule(line: str) -> bool:
    """Whether this is the line under a table's header. `| - | - |` is an empty row."""
    return "|" in line and ("--" in line or "|-|" in line) and not line.strip("|-: \t")


def _header(row: list[str]) -> int | None:
    names = ("file", "files", "path", "file path", "filename", "file name", "file(s)", "文件")
    return next((at for at, cell in enumerate(row) if cell.strip("* ").lower() in names), None)


def _file_column(table: list[str]) -> int:
    """The column that the last header in a table gives to the paths."""
    columns = [at for line in table if (at := _header(_cells(line))) is not None]
    return columns[-1] if columns else 0


def _claims(page: Outline) -> Iterator[str]:
    for lines in page.prose("files"):
        yield from _listed(lines)
    for lines in page.prose("progress", "done", "under_way", "state"):
        yield from _claimed_by_steps(lines)


def _listed(lines: list[str]) -> Iterator[str]:
    column, depth = 0, None
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if cells := _cells(line):
            if _is_rule(following):
                column = _header(cells) or 0
            elif column < len(cells) and not _NOT_A_CHANGE.match("".join(cells[column + 1 : column + 2])):
                yield from paths_in(cells[column]) if _header(cells) != column else ()
        elif item := _ITEM.match(line):
            # What is nested under a file describes it.
            if depth is None or _indent(line) <= depth:
                paths = _changed_in(item[1])
                depth = _indent(line) if paths else None
                yield from paths
        elif line.strip() and not line.lstrip().startswith(("#", "<!--")):
            paths = _changed_in(line)
            yield from (path for path in paths if " " not in path and re.search(r"[./]", path))


def _claimed_by_steps(lines: list[str]) -> Iterator[str]:
    planned, depth = False, None
    for line in lines:
        item, field = _ITEM.match(line), _FIELD.match(line)
        if depth is not None and item and _indent(line) > depth:
            yield from _changed_in(item[1])
            continue
        depth = None
        if heading := _STEP_HEADING.match(line):
            planned = _step(heading[1])[1] == "to_do"
        elif field and not planned and _FILES_FIELD.fullmatch(field[1].lower()):
            yield from _changed_in(field[2])
            depth = None if field[2].strip() else _indent(line) - (item is None)


def _changed_in(text: str) -> tuple[str, ...]:
    text = text.strip()
    box = _BOX.match(text)
    if box and box[1] in " xX":
        text = box[2] if box[1].strip() else ""
    note = re.split(r"\s[(—–-]|:\s", text, maxsplit=1)
    planned = len(note) > 1 and _NOT_A_CHANGE.match(note[1])
    return () if planned or text.endswith(":") else paths_in(text)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
