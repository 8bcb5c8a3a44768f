"""Choose what one task of a Markdown plan is. The survey has found boxes and task sections, but the work may be elsewhere."""

from loopwarden.core.model.errors import BadInput
from loopwarden.core.model.plan import Reading
from loopwarden.formats.plan import remarks, wording
from loopwarden.formats.plan.evidence import Evidence, words
from loopwarden.formats.plan.foreign import name_of_format
from loopwarden.formats.plan.labels import read_label
from loopwarden.formats.plan.outline import CHOICE, HIDDEN, PROSE, Outline
from loopwarden.formats.plan.refusals import refuse_if_only_checks, refuse_if_template
from loopwarden.formats.plan.roles import names_all_tasks, role_of
from loopwarden.formats.plan.selection import appended, is_numbered, reasons_to_leave_out
from loopwarden.formats.plan.series import Likelihood, Series
from loopwarden.formats.plan.status import status_in
from loopwarden.formats.plan.survey import Span, boxes_in, survey


def choose(outline: Outline, kept: str = "") -> tuple[Evidence, Reading]:
    found = survey(outline)
    seen = Evidence(found)
    asked = _asked(seen, kept)
    name = asked or _likeliest(seen)
    earlier = "" if asked else _as_first_released(seen, name)
    others = [] if asked else remarks.offers(seen, name)
    notes = [] if asked else remarks.notes(seen, name, others)
    if name == "boxes" and found.tasks:
        seen = Evidence(survey(outline, sections=False))
    elif name == "story":
        seen = Evidence(survey(outline, as_one_story=True))
    elif name == "outer boxes":
        found.only_outer = True
    elif name != seen.usual:
        _take_spans(seen, name)
    return seen, Reading(name, tuple(others), tuple(notes), bool(asked), earlier)


def _as_first_released(seen: Evidence, name: str) -> str:
    """The reading under which a journal of format 1 may know this plan's tasks."""
    if name == "outer boxes":
        return "boxes"
    if seen.found.is_story:
        return "story"
    return "sections" if seen.found.tasks and name != "sections" else ""


def _asked(seen: Evidence, kept: str) -> str:
    special = [*(name for name, spans in seen.forms.items() if spans), *["story"] * seen.found.is_story]
    known = list(dict.fromkeys([seen.usual, "boxes", *seen.series, "whole", "outer boxes", *special]))
    kinds = seen.found.outline.kinds
    for row in reversed(range(len(seen.lines))) if "loopwarden:" in seen.source.text else ():
        if kinds[row] == HIDDEN and (found := CHOICE.match(seen.lines[row])):
            if (name := words(found[1])) not in known:
                problem = f'this plan cannot be read as "{name[:80]}"'
                useful = [each for each in known if seen.boxes or seen.found.tasks or "boxes" not in each]
                raise seen.source.refuse(row, problem, f"Write one of: {', '.join(useful[:8])}.")
            return name
    return kept if kept in known else ""


def _likeliest(seen: Evidence) -> str:
    """A mark that a run writes may only confirm the reading, or the tasks would change under it."""
    found = seen.found
    name, best = next(iter(seen.series.items()), ("", Series(Likelihood.NONE, [])))
    refuse_if_template(seen)
    if seen.forms["elements"]:
        return "elements"
    if seen.forms["todos"] and not seen.work:
        return "todos"
    if found.tasks:
        are_steps = all(found.labels[each].kind == "step" for each in found.tasks) and not seen.work
        only_explain = are_steps and all(each.parent in seen.parts.asides for each in found.tasks)
        if only_explain and best.likelihood >= Likelihood.UNDER_WORK:
            return name
        return (are_steps and _around_steps(seen)) or "sections"
    if seen.has_subtasks:
        return "outer boxes"
    if _is_run_by_boxes(seen, best):
        return "boxes"
    if seen.work:
        return name if best.likelihood >= Likelihood.LIKELY and _outweighs_boxes(seen, best) else "boxes"
    if _queue_is_empty(seen) or (not seen.boxes and name_of_format(seen.source.file)):
        return "boxes"
    if "title" in seen.front and "id" in seen.front and "status" in seen.front:
        return "whole"
    if not seen.boxes and best.likelihood <= Likelihood.LIKELY and seen.parts.is_report():
        return "boxes"
    if _is_run_by_table(seen, best):
        return "table"
    if best.likelihood >= Likelihood.LIKELY:
        return name
    if _is_one_change(seen):
        return "whole"
    refuse_if_only_checks(seen)
    return "boxes"


def _around_steps(seen: Evidence) -> str:
    """The numbered headings such as "Issue 3" of which only some are spelled out in steps, if there are such."""
    steps = seen.found.tasks
    if any(map(boxes_in, steps)):
        return ""
    for name, each in seen.series.items():
        labels = [span.label for span in each.spans if span.row < steps[0].row <= steps[-1].row < span.end]
        if each.likelihood and any(label.word and not wording.WORK.search(label.title) for label in labels):
            return name
        holds_all = each.likelihood == Likelihood.STAGES and each.rows() >= {step.row for step in steps}
        if holds_all and seen.bare(each):
            return name
    return ""


def _is_run_by_boxes(seen: Evidence, series: Series) -> bool:
    """Boxes under Tests or Goals may be the work after all: someone ticks them, or they outnumber a short list."""
    rows = series.rows()
    boxes = [each for each in seen.boxes if each.item.row not in rows and not each.is_added]
    boxes = [each for each in boxes if not seen.only_checks(each) and each.role != "optional"]
    if any(seen.is_stamped(span.row) for span in series.spans):
        return False
    is_short_list = series.spans and series.kind == "list" and len(series.spans) < len(boxes)
    return bool(is_short_list) or any(each.box.sign.strip() for each in boxes)


def _is_run_by_table(seen: Evidence, series: Series) -> bool:
    """A table with a row for each heading only sums them up, and one beside numbered work is about something else."""
    if series.likelihood < Likelihood.LIKELY:
        return len(seen.table) > 1
    if series.likelihood == Likelihood.LIKELY and len(seen.table) > 1 and _table_is_a_chapter(seen, series):
        return True
    rows = series.rows()
    is_tied = not rows.isdisjoint(seen.table) or any(seen.row_for(each.label) for each in series.spans)
    return (is_tied or series.likelihood == Likelihood.LIKELY) and len(seen.table) > len(series.spans)


def _table_is_a_chapter(seen: Evidence, series: Series) -> bool:
    """One of the headings, called Steps or the like, holds all of it."""
    first, last = min(seen.table), max(seen.table)
    homes = (each for each in series.spans if each.row < first and last < each.end and not each.item)
    return any(wording.WORK.search(each.label.title) for each in homes)


def _outweighs_boxes(seen: Evidence, series: Series) -> bool:
    """Most of its members would never run if the boxes were the tasks."""
    bare, rows = seen.bare(series), series.rows()
    is_sure = series.likelihood >= Likelihood.UNDER_WORK
    inside = [entry for entry in seen.work if entry.item.row in rows]
    outside = set(seen.work) - set(inside)
    if is_sure:
        outside = {each for each in outside if not seen.is_condition(each) and each.role != "optional"}
    # A few boxes at the very end are tasks that someone has added.
    are_few = any(seen.is_stamped(span.row) for span in bare) or (is_sure and len(outside) < len(bare))
    if outside and not (are_few and outside <= appended(seen.found)):
        return False
    if inside and (not series.spans[0].label.id or any(map(is_numbered, inside))):
        return False
    # Where one part is called the tasks, the others are chapters.
    if any(role_of(span.label.title) == "tasks" for span in series.spans if seen.holds_work(span)):
        return False
    # Phases usually group boxes, and the last of them may simply not be planned yet.
    weight = 2 if wording.STAGE.fullmatch(series.spans[0].label.word) else 1
    return bool(bare) and len(bare) >= weight * sum(map(seen.holds_work, series.spans))


def _queue_is_empty(seen: Evidence) -> bool:
    """With its list of tasks empty, the rest of a plan is only its overview."""
    queues = [each for each in seen.found.outline.sections if names_all_tasks(each.text)]
    return any(seen.found.outline.is_blank(each.row + 1, each.end) for each in queues)


def _is_one_change(seen: Evidence) -> bool:
    title = seen.parts.title.text or seen.front.get("title", "")
    is_checked = any(wording.CHECKING.search(each.text) for each in seen.parts.asides)
    lists_work = any(wording.WORK_LIST.search(each.text) for each in seen.parts.title.children)
    has_problem = any(words(each.text) in ("problem", "issue", "bug") for each in seen.parts.title.children)
    is_plan = is_checked or lists_work or has_problem or "plan" in words(title).split()
    has_queue = any(not seen.only_checks(entry) for entry in seen.boxes if not entry.is_added)
    return bool(title and not has_queue and (_is_ticket(seen) or (is_plan and seen.parts.describes_work())))


def _is_ticket(seen: Evidence) -> bool:
    """It says what is wanted and when that is done, or calls itself a task. It may not say how."""
    parts = [
        each for each in seen.parts.title.children if not seen.found.outline.is_blank(each.row + 1, each.end)
    ]
    roles = {seen.found.roles[each] for each in parts}
    describes = any(seen.found.roles[each] == "plain" and each not in seen.parts.asides for each in parts)
    is_story = read_label(seen.parts.title.text).kind == "story"
    if "criteria" in roles and ("plain" in roles or is_story):
        return True
    return describes and bool(wording.ONE_TASK.search(seen.parts.title.text[:200]))


def _whole(seen: Evidence) -> Span:
    outline, title = seen.found.outline, seen.parts.title
    # Its title must be a line that no tick rewrites.
    rows = (row for row, line in enumerate(seen.lines) if outline.kinds[row] == PROSE and words(line))
    rows = (row for row in rows if not ((item := outline.items.get(row)) and item.box))
    named = (row for row in range(outline.front_end) if seen.lines[row].startswith("title:"))
    row = title.row if title.text else next((row for row in rows if not status_in(outline, [row])), None)
    if row is None and seen.status:
        row = next(named, None)
    if row is None:
        problem = "the plan has no title to name its one task by"
        raise BadInput(problem, "Begin it with `# Title`.", file=seen.source.file)
    label = read_label(seen.front.get("title") or title.text or seen.lines[row].lstrip("# "), heading=True)
    name = "-".join(seen.front.get("id", "").split()) or label.id
    label = label._replace(id=name, state="done" if seen.is_stamped(row) else label.state)
    return Span(label, outline.sections[0], row, len(seen.lines), is_whole=True)


def _take_spans(seen: Evidence, name: str) -> None:
    """Make them the survey's tasks."""
    found, is_whole = seen.found, name == "whole"
    spans = [_whole(seen)] if is_whole else seen.forms.get(name) or seen.series[name].spans
    seen.source.limit_tasks(len(spans))
    rows = {row for span in spans for row in range(span.row, span.end)}
    found.entries = [
        each for each in found.entries if (each.is_added if is_whole else each.item.row not in rows)
    ]
    for entry in found.entries:
        entry.details = None
        is_check = name in ("elements", "todos") or seen.is_aside(entry) or seen.is_condition(entry)
        if is_check and not entry.is_added and entry.role not in ("person", "manual", "commands"):
            entry.role = "criteria"
    found.tasks, found.spans = [], spans
    seen.reasons = reasons_to_leave_out(found)
