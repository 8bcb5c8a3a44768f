"""What speaks against the tasks as they were read, whatever the reading: the user is told of each kind once."""

import re
from bisect import bisect_right
from collections.abc import Iterator

from loopwarden.formats.plan import wording
from loopwarden.formats.plan.evidence import Evidence, quoted, words
from loopwarden.formats.plan.labels import STAMP
from loopwarden.formats.plan.outline import PROSE, Section
from loopwarden.formats.plan.raw import RawTask
from loopwarden.formats.plan.roles import role_of
from loopwarden.formats.plan.selection import Reason, is_numbered
from loopwarden.formats.plan.status import FINISHED, status_in
from loopwarden.formats.plan.survey import boxes_in
from loopwarden.formats.plan.units import Units

_REPORT = re.compile(
    rf"\W{{0,8}}(?:completion (?:summary|report|record)\W*$"
    rf"|(?:(?:final|plan|overall) )?status\W{{1,8}}(?:\w+ ){{0,2}}(?:{FINISHED})\b"
    rf"|(?:implementation|plan|all \w+)(?: status| is| are)?\W{{1,8}}(?:{FINISHED})\W*$)",
    re.I,
)
_CLOSING = re.compile(r"\W*(?:completion (?!crit)|status|progress|results?\W*$|outcome\W*$)", re.I)
_ALL_DONE = re.compile(
    rf"[✅*\s]*all (?:\w+ ){{0,2}}(?:tasks|phases|steps) (?:are |were )?(?:{FINISHED})\**(?:[.!]|$)", re.I
)
_TITLE_DONE = re.compile(rf"(?:[-–—] |[(\[✅] ?|implementation )(?:{FINISHED})\W*$", re.I)
_STRUCK = re.compile(r"\] (?:~~|✅)|✅[ *]*+(?:done|complete|$)", re.M)
_OTHER_PLANS = re.compile(r"^(?:depends_on|dependencies):(?: *\[ *[^\]\s]| *\n *- )", re.M)
_TASKS = re.compile(r"\W*tasks\b", re.I)
_STILL_TO_DO = re.compile(r"\W*(?:next steps|remaining|follow.?up)\b", re.I)
_PUT_OFF = re.compile(
    r"(?:[(\[;:]|[-–—] )[*_ ]{0,3}(?:later|maybe|future|blocked|on hold|deferred|postponed|skipped|not needed"
    r"|not feasible|won.t|if time|optional\b)"
)
_BY_HAND = re.compile(
    r"manual(?:ly\b| (?:test|verif|check|qa|review|smoke|pass))|by hand\b|sign.?off\b|ask the (?:user|owner)"
    r"|(?:get|await|user|human) (?:approval|review|confirmation)|(?:deploy|release|push) to prod|вручную|手[动動]|수동"
    r"|\b(?:you|user) (?:do|run|must|needs?)\b|on (?:a )?(?:physical|real) (?:device|phone|hardware)"
    r"|needs your\b|user action|\] ask \w|(?:publish|upload) to (?:pypi|npm)|\bannounce\b"
    r"|\] \W{0,2}(?:(?:deploy|submit) (?:to|before)|record (?:\w+ ){0,3}video|buy|sign up for|register (?:a |the )?domain)\b"
    r"|部署到生产|(?:获取|等待)用户|用户确认"
)


def close_if_finished(seen: Evidence, units: Units) -> list[str]:
    """A plan's status speaks for the tasks that have no box of their own to say otherwise."""
    if (row := _all_done(seen, units)) is None:
        return []
    spans = {span.row for span in seen.found.spans} - seen.table.keys()
    tasks = [task for task in units.raws.tasks if task.state == "open"]
    closed = [task for task in tasks if task.row in spans or not any(mark.blank for mark in task.marks)]
    for task in closed:
        task.state = "done"
    said = f"Line {row + 1} says that the plan is done, so its tasks count as done. Remove it to run them."
    return [said] if closed else []


def _all_done(seen: Evidence, units: Units) -> int | None:
    """The row of the plan's own status, or of a sentence that closes a report on it."""
    if units.status:
        return units.status.row if units.status.state == "done" and not units.status.in_review else None
    if _TITLE_DONE.search(seen.parts.title.text.removesuffix(STAMP)[-80:]):
        return seen.parts.title.row
    parts = (each for each in seen.parts.title.children if _CLOSING.match(each.text))
    rows = (row for each in parts for row in range(each.row, each.own_end) if not units.taken[row])
    return next((row for row in rows if _ALL_DONE.match(seen.lines[row])), None)


def doubts(seen: Evidence, units: Units) -> Iterator[str]:
    tasks = [task for task in units.raws.tasks if task.state == "open"]
    if tasks and (row := _report_of_finish(seen, units, tasks)) is not None:
        yield f"Line {row + 1} says that work is finished, yet open tasks will run. Mark them as done if they are."
    if task := _first_with(_BY_HAND, seen, tasks):
        yield f"{quoted(task.label.title, task.row)} will run. If it is for a person, tag it `[manual]`."
    if hedged := _first_hedged(seen, tasks):
        task, row = hedged
        said = f"{quoted(task.label.title, task.row)} will run, though line {row + 1} seems to put it off."
        yield f"{said} If it should wait, tag it `(optional)` at the end of its first line."
    if task := next((each for each in units.working_parents if each.state == "open"), None):
        parent = quoted(task.label.title, task.row)
        yield f"{parent} is a task beside its subtasks. If it only sums them up, indent them under it."
    if tasks and (row := _needs_other_plans(seen)) is not None:
        yield f"Line {row + 1} says that this plan depends on others. Run those first, since nothing waits for them."
    rows = (seen.table[task.row].status for task in tasks if task.row in seen.table)
    if unknown := next((each for each in rows if each and not each.is_known), None):
        yield f'The status at line {unknown.row + 1} is unknown, and is read as open. Write "Done" if it is.'
    if not seen.found.spans:
        yield from _odd_boxes(seen)
    if units.raws.tasks and not any(span.is_whole for span in seen.found.spans):
        beside = _beside_tasks(seen)
        missed = (
            _missed_work(seen, each, units.taken, each in beside) for each in seen.found.outline.sections
        )
        if place := next(filter(None, missed), None):
            yield f"{place} is in no task, and never runs. If it is work, give it a box."


def _needs_other_plans(seen: Evidence) -> int | None:
    """The row in the front matter of a GSD plan or a Backlog.md task."""
    front = seen.found.outline.front_matter
    found = _OTHER_PLANS.search(front)
    return front.count("\n", 0, found.start()) if found else None


def _first_with(pattern: re.Pattern[str], seen: Evidence, tasks: list[RawTask]) -> RawTask | None:
    """One search of all their first lines is quicker than one of each."""
    found = pattern.search("\n".join([seen.lines[task.row] for task in tasks]).lower())
    return tasks[found.string.count("\n", 0, found.start())] if found else None


def _first_hedged(seen: Evidence, tasks: list[RawTask]) -> tuple[RawTask, int] | None:
    """An open task, and the row of its own or of a heading that puts it off."""
    if task := _first_with(_PUT_OFF, seen, tasks):
        return task, task.row
    rows = [task.row for task in tasks]
    for section in seen.found.outline.sections[1:]:
        if section is seen.parts.title or not wording.SOME_DAY.search(section.text[:200]):
            continue
        # A heading with nothing under it introduces those that follow.
        is_divider = not any(line.strip(" -") for line in seen.lines[section.row + 1 : section.end])
        at = bisect_right(rows, section.row)
        if at < len(rows) and (is_divider or rows[at] < section.end):
            return tasks[at], section.row
    return None


def _odd_boxes(seen: Evidence) -> Iterator[str]:
    """Boxes that run though they are unlike the tasks, and those that do not though nothing speaks against them."""
    homes = (
        {entry.section for entry in seen.work if is_numbered(entry)}
        or _called_tasks(seen)
        or _in_phases(seen)
    )
    is_varied = homes or seen.parts.asides or "review" in seen.found.roles.values()
    for entry in [each for each in seen.boxes if each.section not in homes] if is_varied else ():
        is_apart = homes and entry.role == "plain" and entry.box.sign == " "
        is_check = (seen.only_checks(entry) and seen.is_aside(entry)) or entry.section.text == "Review"
        if (is_apart or is_check) and not is_numbered(entry):
            said = f"The boxes under {quoted(entry.section.text, max(entry.section.row, 0))} run as tasks."
            yield f"{said} If they only check the work, call it Success criteria."
            break
    for entry, why in seen.reasons.items():
        if why is Reason.OUTSIDE and entry.role == "plain" and not seen.is_aside(entry):
            said = f"The boxes under {quoted(entry.section.text, entry.section.row)} never run."
            yield f"{said} If they are work, put them under a heading called Tasks."
            break


def _called_tasks(seen: Evidence) -> set[Section]:
    """The sections under a heading such as "Tasks to complete", if it has boxes and is the only one."""
    named = [each for each in seen.parts.title.children if _TASKS.match(each.text) and boxes_in(each)]
    return set(named[0].walk()) if len(named) == 1 else set()


def _in_phases(seen: Evidence) -> set[Section]:
    phases = [
        each
        for each, label in seen.parts.numbered.items()
        if label.word.casefold() == "phase" and boxes_in(each)
    ]
    return {inner for each in phases for inner in each.walk()} if len(phases) > 1 else set()


def _report_of_finish(seen: Evidence, units: Units, tasks: list[RawTask]) -> int | None:
    """The row that says that the plan is finished, or an open task, or a part that may hold one."""
    if (row := _all_done(seen, units)) is not None:
        return row
    if task := _first_with(_STRUCK, seen, tasks):
        return task.row
    open_rows = {task.row for task in tasks}
    # Task sections without boxes record nothing, so any list of finished work may mean them.
    is_blank = bool(seen.found.tasks) and not any(mark.blank for task in tasks for mark in task.marks)
    title, outline, taken = seen.parts.title, seen.found.outline, units.taken
    for section in (each for each in outline.sections if each.row < 0 or not taken[each.row]):
        has_open = not open_rows.isdisjoint(range(section.row, section.end))
        is_done = section in seen.parts.done or (section is title and wording.says_done(title.text))
        is_apart = taken.find(1, max(section.row, 0), section.end) < 0
        if is_done and (has_open or (is_blank and is_apart)):
            return section.row
        if is_apart and words(section.text) == "status":
            status = status_in(outline, range(section.row, section.own_end))
            if status and status.state == "done" and not status.in_review:
                return status.row
        # Among criteria, "All tasks completed" is a wish.
        if (has_open or is_apart) and seen.found.roles[section] != "criteria" and not seen.forms["elements"]:
            for row in range(max(section.row, 0), section.own_end):
                if not taken[row] and outline.kinds[row] == PROSE and _REPORT.match(seen.lines[row][:200]):
                    return row
    return None


def _missed_work(seen: Evidence, section: Section, taken: bytearray, is_beside: bool) -> str:
    """What reads as work in a section, and is outside every task."""
    if section.row >= 0 and taken[section.row]:
        return ""
    if is_beside and taken.find(1, section.row, section.end) < 0:
        return quoted(section.text, section.row)
    if not seen.parts.is_open(section):
        return ""
    bullets = [item for item in section.items if not taken[item.row] and not item.boxes()]
    orders = [item for item in bullets if wording.ORDER.match(item.text) and not wording.says_done(item.text)]
    ends = {item.end for item in section.items if item.box} if orders else set()
    if stray := next((item for item in orders if item.row in ends), None):
        return quoted(stray.text, stray.row)
    if section is seen.parts.title or section.row < 0 or taken.find(1, section.row, section.end) >= 0:
        return ""
    if seen.found.spans and wording.WORK_LIST.search(section.text):
        return ""  # It tells the same work again, and is offered as another reading.
    is_queue = bullets and (role_of(section.text) == "tasks" or _STILL_TO_DO.match(section.text))
    # Beside numbered tasks, a list of orders only sums them up.
    is_rival = seen.is_checklist and len(orders) * 2 > len(bullets) > 2
    is_work = is_queue or is_rival or wording.ORDER.match(section.text)
    return quoted(section.text, section.row) if is_work else ""


def _beside_tasks(seen: Evidence) -> set[Section]:
    """The headings that stand among those that are the tasks. Under the title, only numbered ones count."""
    spans = [span for span in seen.found.spans if not span.item and span.row == span.section.row >= 0]
    parents = {span.section.parent for span in spans if span.section.parent}
    return {
        each
        for parent in parents
        for each in parent.children
        if each in seen.parts.numbered or not (parent in seen.parts.top or spans[0].label.id)
    }
