"""Tasks that a tool writes in markup of its own: GSD's `<task>` elements, and the `todos` of Cursor's front matter.

Both are read by the line, since a mark needs its place in the file, and GSD's prose is seldom valid XML.
"""

import re
from itertools import pairwise

from loopwarden.core.model.plan import Mark
from loopwarden.formats.plan.labels import read_label
from loopwarden.formats.plan.outline import PROSE
from loopwarden.formats.plan.status import Status, state_named, status_in
from loopwarden.formats.plan.survey import Span, Survey

_OPENS = re.compile(r"\s*+<(?P<name>task|feature)(?P<attributes>\s[^<>]*+)?>")
_STATUS = re.compile(r"""\s++status=["'](?P<value>[^"']*+)["']""")
_NAME = re.compile(r"""<(?:name|n|title|what-built|decision)>\s*+([^\n]+)|\sname="([^"]+)""", re.M)
_FILES = re.compile(r"<files>([^<]*+)</files>")
_TO_DOS = re.compile(r"^todos: *\n(?P<indent> *)- .*\n(?:[- ].*\n|\n)*", re.M)
_FIELD = re.compile(r"""^[- ]++(id|content|status):[^\S\n]++(?:[>|]-?\n +)?["']?(.*?)["']?$""", re.M)
_MOST_GATES = 20
_ACTION = re.compile(r"<action>\s*+([^\n]+)")
_DONE = ' status="done"'


def task_elements(found: Survey) -> list[Span]:
    source, root = found.outline.source, found.outline.sections[0]
    # A test-driven plan has one `<feature>` in place of tasks.
    element = "feature" if "</objective>" in source.text and "</task>" not in source.text else "task"
    if (closer := f"</{element}>") not in source.text:
        return []
    lines = source.lines
    tags = [
        (row, tag) for row, line in enumerate(lines) if (tag := _OPENS.match(line)) and tag["name"] == element
    ]
    # Only the first is asked, since a stray fence inside one task would hide the rest.
    while tags and found.outline.kinds[tags[0][0]] != PROSE:
        del tags[0]
    source.limit_tasks(len(tags))
    spans: list[Span] = []
    gates: tuple[Span, ...] = ()
    for (row, tag), limit in zip(tags, [*(row for row, _ in tags[1:]), len(lines)], strict=False):
        end = next((at + 1 for at in range(row, limit) if closer in lines[at]), limit)
        text, attributes = "\n".join(lines[row:end]), tag["attributes"] or ""
        is_gate = "checkpoint" in attributes
        name = _NAME.search(text) or (_ACTION.search(text) if is_gate else None)
        status = _STATUS.search(lines[row], 0, tag.end())
        label = read_label((name[1] or name[2]).partition("</")[0] if name else "Untitled", heading=True)
        state = (status and state_named(status["value"])) or label.state
        if state == "open" and not is_gate and any(gate.label.state != "done" for gate in gates):
            state = "blocked"
        present = status[0] if status else ""
        forms = ("", present) if status and state == "done" else (present, _DONE)
        mark = Mark(
            source.offset(row, status.start() if status else tag.end() - 1), *map(source.encode, forms)
        )
        label = label._replace(state=state, person=label.person or is_gate)
        fields = tuple(f"Files: {files}" for files in _FILES.findall(text)[:1])
        spans.append(
            Span(label, root, row, end, status=Status(row, state, mark, False), fields=fields, gates=gates)
        )
        # What follows a person's decision or action needs it. What follows their look at the result does not.
        if is_gate and "verify" not in attributes:
            gates = (*gates[-_MOST_GATES:], spans[-1]._replace(gates=()))
        elif not is_gate and state != "skipped":
            gates = ()
    return spans


def cursor_to_dos(found: Survey) -> list[Span]:
    source, root = found.outline.source, found.outline.sections[0]
    front = found.outline.front_matter
    if not (listed := _TO_DOS.search(front)):
        return []
    rows = range(front.count("\n", 0, listed.start()), front.count("\n", 0, listed.end()))
    starts = [row for row in rows if source.lines[row].startswith(listed["indent"] + "- ")]
    spans = []
    for row, end in pairwise([*starts, rows.stop]):
        fields = dict(_FIELD.findall("\n".join(source.lines[row:end])))
        label = read_label(fields.get("content") or "Untitled")._replace(
            id="-".join(fields.get("id", "").split())
        )
        status = status_in(found.outline, reversed(range(row, end)), ticked="completed")
        line = f"{listed['indent']}  status: completed{source.line_end}"
        added = Status(row, "open", Mark(source.offset(end, 0), b"", source.encode(line)), False)
        spans.append(Span(label, root, row, end, status=status or added))
    return spans
