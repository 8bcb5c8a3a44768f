"""Turn the chosen sections and boxes into tasks, each with its rows, state and marks."""

import re
from collections.abc import Sequence

from loopwarden.core.model.plan import LeftOut, Mark, PlanState
from loopwarden.formats.plan.body import read_body, read_fields
from loopwarden.formats.plan.boxes import Box, marks_of, own_signs, state_of
from loopwarden.formats.plan.evidence import Evidence
from loopwarden.formats.plan.labels import ADDED, STAMP, Label
from loopwarden.formats.plan.outline import ITEM, Item, Section
from loopwarden.formats.plan.raw import RawTask, RawTasks, digest_of
from loopwarden.formats.plan.roles import Role, role_of
from loopwarden.formats.plan.selection import Reason
from loopwarden.formats.plan.status import Status, stamp_on, status_in
from loopwarden.formats.plan.survey import Entry, Span, caption_role, item_label
from loopwarden.formats.plan.wording import says_done

_MAY_BE_RESERVED = re.compile(r"manual|human|operator|by hand")
_RESERVED: tuple[Role, ...] = ("person", "manual")
_SET_ASIDE: tuple[PlanState, ...] = ("skipped", "optional")
_PRECEDENCE: tuple[PlanState, ...] = ("blocked", "open", "done", "optional", "skipped")
_PARENT_TEXT = 2000


class Units:
    def __init__(self, seen: Evidence) -> None:
        self._seen, found = seen, seen.found
        self._found, self._outline, self._source = found, found.outline, found.outline.source
        self._task_sections = {*found.tasks, *(entry.details for entry in found.entries)}
        if found.spans:
            self._task_sections.update(each for each in found.outline.sections if each.text == ADDED)
        self._signs = own_signs(self._source)
        self.raws = RawTasks()
        self.working_parents: list[RawTask] = []
        """Those that run before their subtasks, though they may only sum them up."""
        self.taken = bytearray(len(self._source.lines))
        """Rows that the overview must not hold."""
        for section in found.tasks:
            self._add_section(section)
        for span in found.spans:
            self._add_span(span)
        self._add_entries(seen.reasons)
        self._report_hidden_boxes()
        self.raws.tasks.sort(key=lambda raw: raw.row)
        self.raws.left_out.sort(key=lambda each: each.line)
        self.status = seen.status if seen.status and not self.taken[seen.status.row] else None
        """The plan's own, and not that of its first task."""
        if found.is_story and self.status:
            self._hand_in_story(self.status)

    def _hand_in_story(self, status: Status) -> None:
        """BMAD's developer sets a story to review. Only its reviewer sets it to done."""
        mark, encode = status.mark, self._source.encode
        if status.in_review:
            reopened = "in-progress" if mark.ticked.islower() else "InProgress"
            mark = mark._replace(blank=encode(reopened))
            if any(task.state == "open" for task in self.raws.tasks):
                self._tick_with_last((mark,), self.raws.tasks)
                return
            # The rejection of any of them reopens the story.
            for task in self.raws.tasks:
                task.marks += (mark,) if task.state == "done" else ()
        elif status.state == "open":
            word = "review" if mark.ticked == encode("done") else "Ready for Review"
            self._tick_with_last((mark._replace(ticked=encode(word)),), self.raws.tasks)

    def _take(self, row: int, end: int) -> None:
        self.taken[row:end] = b"\x01" * (end - row)

    def _leave_out(self, row: int, text: str, why: str) -> None:
        self.raws.left_out.append(LeftOut(row + 1, " ".join(text.split()), why))

    def _state(self, box: Box) -> PlanState:
        return "open" if box.sign == " " and not box.starred else state_of(box, self._signs)

    def _finish(self, raw: RawTask, rows: Sequence[int], heads: tuple[int, ...], boxes: list[Box]) -> None:
        read_body(raw, self._outline, rows, heads)
        # A step that was set aside is not done by the task being done.
        kept = [box for box in boxes if box.row in heads or self._state(box) not in _SET_ASIDE]
        raw.marks = marks_of(kept or boxes, self._source)
        self.raws.tasks.append(raw)

    # Sections

    def _add_section(self, section: Section) -> None:
        label, role = self._found.labels[section], self._found.roles[section]
        rows, steps = self._contents(section)
        own = self._found.heading_boxes.get(section)
        if not steps and any(child in self._task_sections for child in section.children):
            return
        self._take(section.row, rows[-1] + 1)
        state = self._state(own) if own else self._joint_state(steps, label)
        if label.person or role == "person":
            self._leave_out(section.row, section.text, Reason.FOR_A_PERSON.value)
            self.raws.reserved[label.id] = state == "done"
            return
        if state == "open" and label.state != "done":
            state = "optional" if role == "optional" else label.state
        raw = RawTask(label, section.row, state, True, section.parent.row if section.parent else 0)
        self._finish(raw, rows, (section.row,), [own, *steps] if own else steps)
        if not raw.marks:
            if state == "open" and (status := status_in(self._outline, range(section.row, section.own_end))):
                raw.state = status.state
            if raw.state == "open" and says_done(section.text):
                raw.state = "done"
            if raw.state == "open" and (listed := self._listed_status(label)):
                raw.state, raw.marks = listed.state, (listed.mark,)
            else:
                self._stamp(raw)

    def _listed_status(self, label: Label) -> Status | None:
        """A row speaks for one task at most."""
        row = self._seen.row_for(label)
        if not row or self.taken[row.row]:
            return None
        self._take(row.row, row.end)
        return row.status

    def _stamp(self, raw: RawTask) -> None:
        """A task that is done in its author's own words gets no mark, since none could reopen it."""
        if raw.state != "done" or self._source.lines[raw.row].rstrip("# \t").endswith(STAMP):
            raw.marks += (stamp_on(self._source, raw.row),)

    def _add_span(self, span: Span) -> None:
        label, role = span.label, self._found.roles[span.section]
        if span.status:
            rows, steps = list(range(span.row, span.end)), list[Box]()
        elif span.item:
            rows, steps = self._steps(span.item.children, span.row, span.end)
        else:
            rows, steps = self._contents(span.section)
        rows = [row for row in rows if row >= 0] or [span.row]
        self._take(rows[0], rows[-1] + 1)
        own_rows = range(span.row + 1, min(span.end, span.section.own_end))
        status = self._seen.status if span.is_whole else span.status or status_in(self._outline, own_rows)
        if not (status or steps or span.item):
            status = self._listed_status(label)
        state = label.state
        if state == "open":
            state = status.state if status else self._joint_state(steps, label)
        if label.person or role in _RESERVED:
            self._leave_out(span.row, label.title, Reason.FOR_A_PERSON.value)
            self.raws.reserved[label.id] = state == "done"
            return
        if state == "open" and role == "optional":
            state = "optional"
        is_row = span.row in self._seen.table
        is_ordered = label.numbered if is_row else not span.item or bool(label.id)
        raw = RawTask(label, span.row, state, is_ordered, (span.section.parent or span.section).row)
        self._finish(raw, rows, (span.row, status.row) if status else (span.row,), steps)
        read_fields(raw, span.fields)
        raw.follows = "\n".join(
            line for gate in span.gates for line in self._source.lines[gate.row : gate.end]
        )
        raw.obstacles = tuple(gate.label.title for gate in span.gates if gate.label.state != "done")
        if is_row:
            raw.text = "\n".join([label.title, *span.fields])
            raw.digest = digest_of(raw.text)
        if status:
            raw.marks += (status.mark,)
        elif not steps or label.state == "done":
            self._stamp(raw)

    def _joint_state(self, steps: list[Box], label: Label) -> PlanState:
        states = {self._state(box) for box in steps}
        return min(states, key=_PRECEDENCE.index, default=label.state)

    def _contents(self, section: Section) -> tuple[list[int], list[Box]]:
        """The rows and boxes of a section, without the tasks inside it and what it leaves to a person."""
        rows, boxes = self._steps(section.items, section.row, section.own_end)
        for child in section.children:
            if child in self._task_sections:
                continue
            if role_of(child.text) in _RESERVED and any(inner.items for inner in child.walk()):
                self._take(child.row, child.end)
                for inner in child.walk():
                    self._reserve(inner.items)
            else:
                more_rows, more_boxes = self._contents(child)
                rows += more_rows
                boxes += more_boxes
        return rows, boxes

    def _steps(self, items: list[Item], row: int, end: int) -> tuple[list[int], list[Box]]:
        if not items:
            return list(range(row, end)), []
        cut: set[int] = set()
        boxes: list[Box] = []
        pending = items[::-1]
        while pending:
            item = pending.pop()
            captioned = (item.caption or 0) > row and caption_role(self._outline, item, "plain") in _RESERVED
            if (captioned or self._is_reserved(item)) and item.boxes():
                self._reserve([item])
                cut.update(range(item.row, item.end), [item.caption or 0] if captioned else [])
            else:
                boxes += [item.box] if item.box else []
                pending += item.children[::-1]
        return [each for each in range(row, end) if each not in cut] if cut else list(range(row, end)), boxes

    def _is_reserved(self, item: Item) -> bool:
        if not _MAY_BE_RESERVED.search(item.text.lower()):
            return False
        return item_label(self._outline, item).person if item.box else role_of(item.text) in _RESERVED

    def _reserve(self, items: list[Item]) -> None:
        for item in items:
            self._take(item.row, item.end)
            if item.box:
                self._leave_out(item.row, item.text, Reason.FOR_A_PERSON.value)
            else:
                self._reserve(item.children)

    # Boxes

    def _add_entries(self, reasons: dict[Entry, Reason]) -> None:
        entries = []
        for entry in self._found.entries:
            why = reasons.get(entry)
            if why is not Reason.CRITERION:
                self._take(entry.item.row, entry.item.end)
            if why:
                self._skip_entry(entry, why)
            else:
                entries.append(entry)
        at = 0
        while at < len(entries):
            parent, end = entries[at], at + 1
            while end < len(entries) and _is_numbered_under(entries[end].label, parent.label):
                end += 1
            self._add_family(parent, entries[at + 1 : end])
            at = end

    def _skip_entry(self, entry: Entry, why: Reason) -> None:
        self._leave_out(entry.item.row, entry.item.text, why.value)
        if why is Reason.FOR_A_PERSON:
            self.raws.reserved[entry.label.id] = self._state(entry.box) == "done"
            if entry.details:
                self._take(entry.details.row, entry.details.end)
            if entry.item.caption is not None and not entry.label.person:
                self._take(entry.item.caption, entry.item.caption + 1)

    def _add_family(self, parent: Entry, flat: list[Entry]) -> None:
        """A box, and the boxes that are numbered under it: inside it, or after it at the same depth."""
        nested = self._nested_tasks(parent) if parent.item.children and not self._found.only_outer else []
        if not nested and not flat:
            self._add_entry(parent, parent.item.end, parent.section.row)
            return
        end = nested[0].item.row if nested else parent.item.end
        has_body = bool(parent.details) or not self._outline.is_blank(parent.item.row + 1, end)
        members = nested + flat
        required = any(not entry.box.starred for entry in members)
        carries_work = has_body and not required if nested else has_body or not required
        raws = [self._add_entry(parent, end, parent.section.row)] if carries_work else []
        inherited = self._entry_state(parent)
        for entry in members:
            if entry.label.person:
                self._skip_entry(entry, Reason.FOR_A_PERSON)
                continue
            raw = self._add_entry(entry, entry.item.end, parent.item.row)
            raws.append(raw)
            if raw.state == "open" and inherited != "done":
                raw.state = inherited
        if carries_work:
            self.working_parents += raws[:1] if required else []
            return
        self.raws.groups.setdefault(parent.label.id, raws)
        if not required and inherited == "open":
            self._leave_out(parent.item.row, parent.item.text, "only groups optional tasks")
        self._hand_down(parent, range(parent.item.row, end), raws, has_body)
        if not any(entry.label.person for entry in members):
            self._tick_with_last(marks_of([parent.box], self._source), raws)

    def _nested_tasks(self, parent: Entry) -> list[Entry]:
        """Boxes inside a box are its steps, unless they are numbered as tasks under it."""
        boxed = [(child, child.box) for child in parent.item.children if child.box]
        children = [
            Entry(c, box, item_label(self._outline, c), parent.section, parent.role) for c, box in boxed
        ]
        own = parent.label
        for label in (child.label for child in children):
            is_task = label.numbered and ("." in label.id or label.kind in ("task", "code"))
            if _is_numbered_under(label, own) if own.id else is_task and label.kind != "step":
                return [child for child in children if child.label.title]
        return []

    def _hand_down(self, parent: Entry, rows: range, raws: list[RawTask], has_body: bool) -> None:
        """What a grouping parent says holds for each of its tasks."""
        shared = RawTask(parent.label, parent.item.row, "open", False, 0)
        details = range(parent.details.row, parent.details.end) if parent.details else range(0)
        self._take(details.start, details.stop)
        read_body(shared, self._outline, [*rows, *details], (parent.item.row,))
        for raw in raws:
            raw.model = raw.model or shared.model
            if has_body:
                raw.text = f"{shared.text[:_PARENT_TEXT]}\n{raw.text}"
        if raws:
            raws[0].needs += shared.needs
            raws[-1].checks += shared.checks

    def _tick_with_last(self, marks: tuple[Mark, ...], raws: list[RawTask]) -> None:
        """Give the marks of a group to its task that is sure to finish last, if there is one."""
        left = [raw for raw in raws if raw.state in ("open", "blocked")]
        in_order = all(raw.ordered and not raw.label.group for raw in left)
        if len(left) < 2 or (in_order and not any(raw.needs for raw in left[1:])):
            for last in (left or [raw for raw in raws if raw.state == "done"])[-1:]:
                last.marks += marks

    def _entry_state(self, entry: Entry) -> PlanState:
        state = self._state(entry.box)
        # Without bullets, [-] above a list of steps means that they are begun.
        if state != "open" and not (entry.box.sign == "-" and not entry.item.bullet and entry.item.children):
            return state
        return "optional" if entry.role == "optional" and entry.label.state != "done" else entry.label.state

    def _add_entry(self, entry: Entry, end: int, scope: int) -> RawTask:
        item, label = entry.item, entry.label
        if entry.box.sign == "P":
            label = label._replace(group="*")
        # Conductor numbers nothing, and works through its boxes that say "Task:" in order.
        raw = RawTask(
            label, item.row, self._entry_state(entry), label.numbered or label.kind == "task", scope
        )
        raw.position = item.bullet[:-1]
        rows, boxes = self._steps([child for child in item.children if child.row < end], item.row, end)
        heads: tuple[int, ...] = (item.row,)
        if details := entry.details:
            more_rows, more_boxes = self._contents(details)
            self._take(details.row, details.end)
            own = self._found.heading_boxes.get(details)
            rows, heads = rows + more_rows, (item.row, details.row)
            boxes += [own, *more_boxes] if own else more_boxes
            raw.ordered = raw.ordered or self._found.labels[details].numbered
        self._finish(raw, rows, heads, [entry.box, *boxes])
        return raw

    def _report_hidden_boxes(self) -> None:
        """A fence around a box is deliberate; a stray indent or a missing end may not be."""
        lines = self._source.lines
        places = [(rows, "indented by four spaces, so read as code") for rows in self._outline.indented]
        if unclosed := self._outline.unclosed:
            why = f"inside the fence or comment that line {unclosed[0] + 1} opens and nothing closes"
            places.append((range(unclosed[0], len(lines)), why))
        for rows, why in places:
            for row in rows:
                if (item := ITEM.match(lines[row])) and item["sign"] is not None:
                    self._leave_out(row, lines[row][item.end() :], why)
                    self._take(row, row + 1)


def _is_numbered_under(child: Label, parent: Label) -> bool:
    """2.1 is under 2 and under 2.0. Deeper numbers, such as 2.1.1, are steps."""
    head, _, tail = child.id.partition(".")
    return bool(tail) and tail != "0" and child.kind != "step" and parent.id in (head, f"{head}.0")
