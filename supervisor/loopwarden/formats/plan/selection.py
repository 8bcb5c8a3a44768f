"""Which boxes are work, and why the others are not."""

import re
from enum import Enum

from loopwarden.formats.plan.outline import CHOICE
from loopwarden.formats.plan.roles import Role, title_of
from loopwarden.formats.plan.survey import Entry, Survey


class Reason(Enum):
    """Why a box is no task, in the words that `plan` prints."""

    FOR_A_PERSON = "reserved for a person"
    CRITERION = "a success criterion, not work"
    COMMAND = "a validation command, run as a check"
    EMPTY = "an empty box"
    REPEATED = "repeats another task"
    LOG_ENTRY = "a log entry"
    SUMMARY = "a summary of other tasks"
    CHECKLIST = "a checklist beside the numbered tasks"
    QUESTION = "an open question, not work"
    OUTSIDE = "outside every task section"
    LEGEND = "a line of the legend"


_LEGEND_WORDS = 8
_QUESTIONS = re.compile(r"[\W\d]*+(?:open|unresolved|outstanding) questions\W*", re.I)
_DATED = re.compile(r"\W{0,3}\d{4}-\d\d-\d\d")
# A box with a task's number is work wherever it stands, so these hold only for the others.
_UNLESS_NUMBERED: dict[Role, Reason] = {"criteria": Reason.CRITERION, "manual": Reason.FOR_A_PERSON}


def reasons_to_leave_out(found: Survey) -> dict[Entry, Reason]:
    entries = found.entries
    main = [entry for entry in entries if entry.role in ("plain", "tasks")]
    # What `add` appends must not change how the rest is read.
    own = [entry for entry in main if not entry.is_added]
    numbered = len(found.tasks) + sum(map(is_numbered, own))
    mostly_numbered = numbered * 2 > len(own) + len(found.tasks)
    known = {entry.label.id for entry in main} | {found.labels[section].id for section in found.tasks}
    counting_on = _counting_on(entries, own)
    late = appended(found)
    top = (found.outline.sections[0], title_of(found.outline))
    queues = [each for each in top[1].walk() if found.roles[each] == "tasks"] if top[1] else []
    queued = {inner for each in queues for inner in each.walk()}
    # A form's "Open questions" are a feature, and nothing under them asks anything.
    asking = {each.section for each in entries if "?" in each.item.text}
    asking = {each for each in asking if _QUESTIONS.fullmatch(each.text[:200])}
    legend = {entry.box.sign: entry for entry in reversed(entries) if entry.role == "legend"}

    def reason(entry: Entry) -> Reason | None:
        role, label = entry.role, entry.label
        if not label.title:
            return Reason.EMPTY
        if legend.get(entry.box.sign) is entry and len(label.title.split()) <= _LEGEND_WORDS:
            return Reason.LEGEND
        if label.person or role == "person":
            return Reason.FOR_A_PERSON
        if role == "commands" and "`" in entry.item.text:
            return Reason.COMMAND
        if entry.details:
            return None
        if role in ("log", "summary") and label.id and label.id in known:
            return Reason.REPEATED
        if role == "log" and _DATED.match(entry.item.text):
            return Reason.LOG_ENTRY
        if role == "review" and entry in counting_on:
            return None
        if is_numbered(entry) or (entry in late and role != "manual"):
            return None
        if role in _UNLESS_NUMBERED:
            return _UNLESS_NUMBERED[role]
        if role == "summary" and (main or found.tasks):
            return Reason.SUMMARY
        if role == "review" and own and entry.section in asking:
            return Reason.QUESTION
        is_checkpoint = numbered and entry.section.text.startswith("Checkpoint:")
        if role == "review" and (mostly_numbered or is_checkpoint):
            return Reason.CHECKLIST
        is_beside_story = found.is_story and entry.section not in queued
        if (len(found.tasks) > 1 or is_beside_story) and role != "tasks" and entry.section not in top:
            return Reason.OUTSIDE
        return None

    return {entry: why for entry in entries if (why := reason(entry))}


def _counting_on(entries: list[Entry], own: list[Entry]) -> set[Entry]:
    """Those that take up the numbers of the plan's own tasks where these end."""
    numbers = {
        each: int(each.label.id)
        for each in entries
        if each.label.kind == "number" and each.label.id.isdecimal()
    }
    counted = [numbers[each] for each in own if each in numbers]
    if len(counted) < 2:
        return set()
    found, last = set[Entry](), max(counted)
    for entry, number in numbers.items():
        if number == last + 1 + len(found):
            found.add(entry)
    return found


def is_numbered(entry: Entry) -> bool:
    """A bare "1." numbers criteria as often as tasks."""
    label = entry.label
    if label.kind == "number":
        return "." in label.id or entry.role in ("plain", "tasks", "optional")
    return label.kind == "task" or (label.numbered and (entry.role != "criteria" or label.id[0] == "T"))


def appended(found: Survey) -> set[Entry]:
    """Boxes added at the very end of the file, to a section that was plainly about something else."""
    last, lines = found.outline.sections[-1], found.outline.source.lines
    end, count = len(lines), 0
    while end and (not lines[end - 1].strip() or CHOICE.match(lines[end - 1])):
        end -= 1
    for item in reversed(last.items):
        if not item.box or item.bullet[:1].isdigit() or not found.outline.is_blank(item.end, end):
            break
        end, count = item.row, count + 1
    if not count:
        return set()
    first, others = last.items[-count], last.items[:-count]
    if others:
        follows_list = found.outline.is_blank(others[-1].end, first.row)
        unlike = not any(item.box and not item.bullet[:1].isdigit() for item in others)
        is_new = unlike and (follows_list or first.caption is None)
    else:
        has_prose = not found.outline.is_blank(last.row + 1, first.row)
        is_new = has_prose and first.caption is None and found.roles[last] in ("plain", "log")
    return {entry for entry in found.entries if entry.item.row >= first.row} if is_new else set()
