"""Decide which headings are tasks, and what each remaining box stands under."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from loopwarden.formats.plan import wording
from loopwarden.formats.plan.boxes import BOX, Box
from loopwarden.formats.plan.labels import ADDED, Label, read_label
from loopwarden.formats.plan.outline import Item, Outline, Section
from loopwarden.formats.plan.roles import Role, role_of, title_of, within
from loopwarden.formats.plan.status import Status

_BOXED_HEADING = re.compile(rf"\s*+#++\s++(?:[-*]\s++|(?P<number>\d[\d.]{{0,12}}+\s++))?{BOX}\s++(?=\S)")
_WORK: tuple[Role, ...] = ("plain", "tasks", "optional")


@dataclass(slots=True, eq=False)
class Entry:
    """A box that is inside no other box and no task section."""

    item: Item
    box: Box
    label: Label
    section: Section
    role: Role
    details: Section | None = None
    """A section elsewhere that holds its body."""

    @property
    def is_added(self) -> bool:
        """By `add`, under the heading that it writes."""
        return self.section.text == ADDED


class Span(NamedTuple):
    """A task that no box and no word such as Task announces: a heading, a list item, a row, an element or the document."""

    label: Label
    section: Section
    row: int
    end: int
    item: Item | None = None
    is_whole: bool = False
    status: Status | None = None
    """That of an element or a row, which has it on its own first line."""
    fields: tuple[str, ...] = ()
    """What an element or a row declares, as lines such as "Files: a.py"."""
    gates: "tuple[Span, ...]" = ()
    """The decisions and actions of a person's that an element follows."""

    def numbered_as(self, inner: Label) -> "Span":
        """It keeps its state, which may come from the heading above it."""
        return self._replace(label=self.label._replace(id=inner.id, word=inner.word, title=inner.title))


@dataclass(slots=True)
class Survey:
    outline: Outline
    labels: dict[Section, Label] = field(default_factory=dict)
    heading_boxes: dict[Section, Box] = field(default_factory=dict)
    roles: dict[Section, Role] = field(default_factory=dict)
    tasks: list[Section] = field(default_factory=list)
    """Sections that are one task each."""
    entries: list[Entry] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)
    is_story: bool = False
    """One user story with a section of tasks, as BMAD writes it."""
    only_outer: bool = False
    """Boxes inside a box are its steps, however they are numbered."""


def survey(outline: Outline, *, sections: bool = True, as_one_story: bool = False) -> Survey:
    found = Survey(outline)
    _read_headings(found)
    named = _named_tasks(found) if sections else []
    _assign_roles(found, named)
    title = title_of(outline)
    if not as_one_story and title and found.labels[title].kind == "story":
        found.is_story = any(found.roles[each] == "tasks" and boxes_in(each) for each in title.walk())
    named = _without_log_entries(found, named)
    inside = {inner for section in named for inner in section.walk()}
    for section in outline.sections:
        if section not in inside:
            for item in section.items:
                _collect(found, item, section, caption_role(outline, item, found.roles[section]))
    outline.source.limit_tasks(max(len(named), len(found.entries)))
    linked = _link_details(found, set(named), inside)
    named = [section for section in named if section not in linked]
    _drop_entries_in(found, linked)
    loose = _loose_tasks(found, inside | linked, bool(named)) if sections and not found.is_story else []
    if as_one_story and title and not named and not loose:
        loose = [title]
    _drop_entries_in(found, {inner for section in loose for inner in section.walk()})
    found.tasks = sorted(named + loose, key=lambda section: section.row)
    return found


def caption_role(outline: Outline, item: Item, outer: Role) -> Role:
    return outer if item.caption is None else within(outer, role_of(outline.source.lines[item.caption]))


def boxes_in(section: Section) -> list[Box]:
    return [box for inner in section.walk() for item in inner.items for box in item.boxes()]


def _without_log_entries(found: Survey, named: list[Section]) -> list[Section]:
    """A log has headings about tasks. One with boxes and a new id is a task added at the end."""
    known = {found.labels[each].id for each in named if found.roles[each] != "log"}
    return [
        each
        for each in named
        if found.roles[each] != "log" or (found.labels[each].id not in known and boxes_in(each))
    ]


def _read_headings(found: Survey) -> None:
    for section in found.outline.sections[1:]:
        text, line = section.text, found.outline.source.lines[section.row]
        if "[" in text and (box := _BOXED_HEADING.match(line)):
            found.heading_boxes[section] = Box(section.row, box.start("sign"), box["sign"], bool(box["star"]))
            text = (box["number"] or "") + line[box.end() :]
        found.labels[section] = read_label(text, heading=True)


def _named_tasks(found: Survey) -> list[Section]:
    """Headings that call themselves a task, or carry a box."""
    named = [
        each for each, label in found.labels.items() if label.kind == "task" or each in found.heading_boxes
    ]
    title = title_of(found.outline)
    if title and title in named and (len(named) > 1 or boxes_in(title)):
        named.remove(title)
    return named


def _assign_roles(found: Survey, named: list[Section]) -> None:
    title, tasks = title_of(found.outline), set(named)
    for section in found.outline.sections:
        if section.parent is None or section is title:
            found.roles[section] = "plain"
            continue
        outer = found.roles[section.parent]
        if section not in tasks:
            own = role_of(section.text)
            # "Step 9: Validation" is a step like any other.
            label = found.labels[section]
            is_named = label.word or label.kind == "story"
            is_step = is_named and own in ("review", "summary", "criteria", "log")
            found.roles[section] = within(outer, "plain" if is_step else own)
            continue
        # Tasks often follow "## Out of scope" with no heading of their own, and are not meant as part of it.
        holds_all = section.parent.row < named[0].row and named[-1].row < section.parent.end
        kept = outer in ("person", "optional", "log") and not holds_all
        found.roles[section] = outer if kept else "plain"


def _collect(found: Survey, item: Item, section: Section, role: Role) -> None:
    if item.box:
        found.entries.append(Entry(item, item.box, item_label(found.outline, item), section, role))
    elif item.children:
        role = within(role, role_of(item.text))
        for child in item.children:
            _collect(found, child, section, role)


def item_label(outline: Outline, item: Item) -> Label:
    """An item with nothing after its box is named by its next line."""
    text = item.text.strip()
    if not text:
        below = outline.source.lines[item.row + 1 : item.end]
        if item.children and item.children[0].row == item.row + 1:
            return Label("", "none", item_label(outline, item.children[0]).title)
        text = next((line for line in below if line.strip()), "")
    return read_label(text)


def _link_details(found: Survey, named: set[Section], inside: set[Section]) -> set[Section]:
    """Pair each line of a checklist with the section that spells it out. Gives the sections so taken."""
    by_id: dict[tuple[str, str], Section] = {}
    by_title: dict[str, Section] = {}
    for section, label in found.labels.items():
        if section in named or (section not in inside and found.roles[section] == "plain"):
            if label.id and label.kind != "number":
                by_id.setdefault((label.kind, label.id), section)
            if section in named or label.kind == "step" or not boxes_in(section):
                by_title.setdefault(label.title.casefold(), section)
                if label.kind == "none" and (stage := _stage(label)):
                    by_id.setdefault(stage, section)
    taken: set[Section] = set()
    tried: set[Section] = set()
    for entry in found.entries if by_id or by_title else ():
        label = entry.label
        details = by_id.get(("task" if label.kind == "number" else label.kind, label.id))
        details = details or (by_id.get(stage) if by_id and (stage := _stage(label)) else None)
        if not details or label.kind == "number":
            details = by_title.get(label.title.casefold()) or (details if entry.role in _WORK else None)
        if not details or details in tried or entry.section in taken or entry.role in ("person", "criteria"):
            continue
        tried.add(details)
        inner = list(details.walk())
        if entry.section not in inner and taken.isdisjoint(inner) and named.isdisjoint(inner[1:]):
            entry.details = details
            taken.update(inner)
    return taken


def _stage(label: Label) -> tuple[str, str] | None:
    """ "Phase 2" in a list of progress is the heading "Phase 2", however each of them goes on."""
    stage = wording.as_stage(label.title)
    return (stage.word.casefold(), stage.id) if stage else None


def _drop_entries_in(found: Survey, sections: set[Section]) -> None:
    if sections:
        found.entries = [entry for entry in found.entries if entry.section not in sections]


def _loose_tasks(found: Survey, taken: set[Section], has_named: bool) -> list[Section]:
    """Headings such as "Step 2" or "US-003". They are tasks only in a plan that is built from them."""
    numbered = {each.section for each in found.entries if each.label.numbered and each.label.kind != "step"}
    candidates: list[Section] = []
    inside: set[Section] = set()
    for section, label in found.labels.items():
        if label.kind not in ("step", "iteration", "story", "code") or section in taken or section in inside:
            continue
        # Other codes, such as M1, name milestones.
        if label.kind == "code" and label.id[0] != "T":
            continue
        inner = list(section.walk())
        if found.roles[section] in _WORK and numbered.isdisjoint(inner) and taken.isdisjoint(inner):
            candidates.append(section)
            inside.update(inner)
    boxed = [section for section in candidates if boxes_in(section)]
    if has_named:
        return [section for section in boxed if found.labels[section].kind != "code"]
    within_them = sum(entry.section in inside for entry in found.entries)
    elsewhere = sum(entry.section not in inside and entry.role in _WORK for entry in found.entries)
    if within_them <= elsewhere * 2 and elsewhere:
        return []
    # With no box, an iteration is a diary entry and a code names a design note.
    kept = set(boxed)
    chosen = [each for each in candidates if each in kept or found.labels[each].kind in ("step", "story")]
    # Steps that count from 1 again under Example or the like are no work.
    firsts = {each.parent for each in chosen if found.labels[each].id == "1"}
    again = {
        each for each in firsts if each and wording.is_aside(each.text) and not wording.numbered(each.text)
    }
    chosen = [each for each in chosen if each in kept or again == firsts or each.parent not in again]
    return chosen if boxed or len(chosen) > 1 else []
