"""What speaks for each way of reading a Markdown plan."""

import re
from difflib import SequenceMatcher
from functools import cached_property

from loopwarden.core.model.wording import counted
from loopwarden.formats.plan import wording
from loopwarden.formats.plan.elements import cursor_to_dos, task_elements
from loopwarden.formats.plan.labels import STAMP, Label
from loopwarden.formats.plan.outline import Item, Section
from loopwarden.formats.plan.parts import Parts
from loopwarden.formats.plan.ranking import likeliest_first
from loopwarden.formats.plan.selection import is_numbered, reasons_to_leave_out
from loopwarden.formats.plan.series import Series
from loopwarden.formats.plan.status import Status, status_in
from loopwarden.formats.plan.survey import Entry, Span, Survey, item_label
from loopwarden.formats.plan.tables import table_rows

_FRONT_FIELD = re.compile(r"(id|title|status):\s*+(?:[>|][-+]?$)?(.*)")

_DESCRIPTIONS = {
    "todos": "the todos in its front matter",
    "table": "the rows of its table",
    "whole": "the whole document as one task",
    "outer boxes": "the outer boxes, with their subtasks as steps",
}


class Evidence:
    def __init__(self, found: Survey) -> None:
        self.found, self.source, self.lines = found, found.outline.source, found.outline.source.lines
        self.parts = Parts(found)
        self.usual = "sections" if found.tasks else "boxes"
        """The reading that the survey has made."""
        self.reasons = reasons_to_leave_out(found)
        self.boxes = [entry for entry in found.entries if entry not in self.reasons]
        """The boxes that the usual reading runs."""
        self.work = [entry for entry in self.boxes if not entry.is_added and not self.is_aside(entry)]
        """Those of them that could be the plan's own tasks."""
        self.table = table_rows(found, self.parts)
        self.forms = {
            "elements": task_elements(found),
            "todos": cursor_to_dos(found),
            "table": [*self.table.values()],
        }
        """The tasks that are neither boxes, headings nor list items, by the name that chooses them."""
        self.series: dict[str, Series] = {}
        """By the name that chooses each, the likeliest first."""
        self.rows_of_best: set[int] = set()
        for each in likeliest_first(found, self.parts):
            is_inner = each.kind == "headings" and each.spans[0].row in self.rows_of_best
            under = f"{each.kind} under {words(each.parent.text) or 'no heading'}"
            names = [each.kind, *(["subheadings"] if is_inner else []), under]
            if name := next((name for name in names if name not in self.series), ""):
                self.series[name] = each
            self.rows_of_best = self.rows_of_best or each.rows()

    def describe(self, name: str) -> str:
        if series := self.series.get(name):
            first = series.spans[0]
            what = counted(len(series.spans), "list item" if first.item else "heading")
            return f"{what}, beginning with {quoted(first.label.title, first.row)}"
        if name in _DESCRIPTIONS:
            return _DESCRIPTIONS[name]
        if name == "boxes" and self.has_subtasks:
            return "one task for each numbered subtask"
        if name == "boxes" and self.found.tasks:
            return "one task for each box"
        if name == "sections":
            return counted(len(self.found.tasks), "task section")
        return "1 box" if len(self.boxes) == 1 else f"{len(self.boxes)} boxes"

    @cached_property
    def _rows_by_id(self) -> dict[str, Span]:
        return {span.label.id: span for span in self.table.values() if span.status and span.status.mark.blank}

    def row_for(self, label: Label) -> Span | None:
        """The row of a table of progress that has this heading's id, and much the same title."""
        if not label.id or not (row := self._rows_by_id.get(label.id)):
            return None
        likeness = SequenceMatcher(None, words(row.label.title[:80]), words(label.title[:80])).ratio()
        return row if likeness > 0.6 else None

    def is_aside(self, entry: Entry) -> bool:
        is_under = entry.section in self.parts.asides
        return is_under and not (is_numbered(entry) or entry.details or entry.role == "tasks")

    def is_condition(self, entry: Entry) -> bool:
        sections = {entry.section, entry.section.parent or entry.section} - {self.parts.title}
        texts = [each.text[:200] for each in sections if not wording.WORK_LIST.search(each.text)]
        return not is_numbered(entry) and not entry.details and any(map(wording.CONDITIONS.search, texts))

    def only_checks(self, entry: Entry) -> bool:
        """A box under Tests may be a test to write. One under Verification or Test plan is not."""
        is_check = entry.role == "review" or "test plan" in entry.section.text.casefold()
        return is_check and entry.section in self.parts.asides

    @cached_property
    def has_subtasks(self) -> bool:
        """Kiro's 1.1 under 1 is a task. In a story it is a step."""
        entries = self.work if self.found.is_story else []
        children = (child for entry in entries for child in entry.item.children if child.box)
        return any("." in item_label(self.found.outline, child).id for child in children)

    @cached_property
    def is_checklist(self) -> bool:
        """Nothing but their boxes marks its tasks out."""
        return not (self.found.tasks or self.found.spans or any(map(is_numbered, self.work)))

    @cached_property
    def taken(self) -> bytearray:
        """The rows of the work, in the usual reading."""
        rows = bytearray(len(self.lines))
        details = [entry.details for entry in self.boxes if entry.details]
        parts: list[Section | Item] = [*self.found.tasks, *details, *(entry.item for entry in self.work)]
        for each in parts:
            rows[each.row : each.end] = b"\x01" * (each.end - each.row)
        return rows

    def holds_work(self, span: Span) -> bool:
        return self.taken.find(1, span.row, span.end) >= 0

    def is_stamped(self, row: int) -> bool:
        return self.lines[row].rstrip("# \t").endswith(STAMP)

    def bare(self, series: Series) -> list[Span]:
        """The members that describe work which the usual reading misses. Our own stamp does not change which."""
        return [
            span
            for span in series.spans
            if not self.holds_work(span)
            and self.found.roles[span.section] not in ("optional", "person", "manual")
            and (span.label.state == "open" or self.is_stamped(span.row))
            and (span.item or not self.found.outline.is_blank(span.row + 1, span.end))
        ]

    @cached_property
    def front(self) -> dict[str, str]:
        """The id, the title and the status in the front matter, which Backlog.md may fold onto the next line."""
        fields = {}
        for row in range(self.found.outline.front_end):
            if found := _FRONT_FIELD.match(self.lines[row]):
                fields[found[1]] = (found[2] or self.lines[row + 1]).strip(" '\"")
        return fields

    @cached_property
    def status(self) -> Status | None:
        """What the document says of itself, before its first part or in a part called Status."""
        title = self.parts.title
        parts = [each for each in title.children if each.text[:6].casefold() == "status"]
        rows = [*range(title.own_end), *(row for each in parts for row in range(each.row, each.own_end)[:3])]
        others = {row for span in self.forms["todos"] for row in range(span.row, span.end)}
        others.update([each.item.row for each in self.found.entries])
        return status_in(self.found.outline, [row for row in rows if row not in others])


def words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.removesuffix(STAMP).casefold()))


def quoted(title: str, row: int) -> str:
    return f'"{title if len(title) <= 40 else title[:37] + "..."}" at line {row + 1}'
