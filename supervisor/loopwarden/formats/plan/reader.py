"""From the bytes of a plan file to a `Plan`, or to the reason why they hold none.

Markdown passes through `source` (bytes to lines), `outline` (sections and items), `survey` (which
headings call themselves tasks), `selection` (which boxes are work), `choice` (whether the `evidence` puts
the work elsewhere, as in `headings`, `lists` or `tables`), `units` (rows, states and marks) and `order` (ids and
dependencies). `remarks` and `doubts` say what may have been misread. `prd` reads JSON and joins at `order`.
"""

import re
from dataclasses import replace

from loopwarden.core.model.errors import BadInput
from loopwarden.core.model.plan import Plan
from loopwarden.formats.plan.choice import choose
from loopwarden.formats.plan.commands import plan_checks
from loopwarden.formats.plan.doubts import close_if_finished, doubts
from loopwarden.formats.plan.foreign import convert_it, name_of_format
from loopwarden.formats.plan.order import link
from loopwarden.formats.plan.outline import HIDDEN, read_outline
from loopwarden.formats.plan.overview import CUT, MAX_OVERVIEW, note_places, overview
from loopwarden.formats.plan.prd import is_json, read_prd
from loopwarden.formats.plan.refusals import refuse_design_document
from loopwarden.formats.plan.source import Source
from loopwarden.formats.plan.survey import Survey
from loopwarden.formats.plan.units import Units

_HOW = "Write each task as `- [ ] what to do`, or under a heading such as `### Task 1: what to do`."
_IS_CUT = (
    f"A worker gets only {MAX_OVERVIEW:,} characters of the text outside the tasks. "
    "Indent what a task needs under it."
)
_FINISHED = re.compile(
    r"^[^\w\n]{0,6}status[^\w\n]{1,8}(?:completed?|done|finished)\b|\barchived\b", re.I | re.M
)
_NOTHING = re.compile(
    r"\W*+_?(?:nothing|none|empty|all done|no (?:open|known|remaining|pending))\b.{0,60}", re.I
)
_QUEUE = re.compile(
    r"\b(?:(?:open|remaining|pending|outstanding|current|known)(?! questions)|priority|to-?do|tasks|backlog)\b",
    re.I,
)


def parse_plan(data: bytes, file: str, *, allow_empty: bool = False, kept: str = "") -> Plan:
    """Read a plan in any known dialect. `file` is for messages, and tells JSON by its ending.

    A file without tasks is refused, unless it says that it is finished or `allow_empty` is set.
    A blank file is always refused: it may be a plan in the middle of being saved.
    `kept` names the reading to take if the plan chooses none, and can be read in that way.
    """
    source = Source(data, file)
    if not source.text.strip():
        raise BadInput("the plan is empty", _HOW, file=file)
    if is_json(source):
        plan = read_prd(source)
        if not plan.tasks and not allow_empty:
            raise BadInput("the list of stories is empty", "Add one with `loopwarden add`.", file=file)
        return plan
    seen, reading = choose(read_outline(source), kept)
    found = seen.found
    refuse_design_document(found)
    units = Units(seen)
    notes = (*reading.notes, *close_if_finished(seen, units), *doubts(seen, units))
    note_places(found, units.raws.tasks)
    about = overview(found, units.taken)
    # An item of a list is often only the name of work that is described elsewhere.
    if CUT in about and not reading.chosen and any(span.item for span in found.spans):
        notes += (_IS_CUT,)
    reading = replace(reading, notes=notes)
    tasks, left_out = link(units.raws, source), tuple(units.raws.left_out)
    checks = plan_checks(found.outline, [each for each, role in found.roles.items() if role == "commands"])
    plan = Plan(tasks, checks, about, left_out, reading)
    if tasks:
        return plan
    notes = ()
    if not _is_finished(found) and not _says_nothing_is_left(found):
        error = _no_tasks(found, plan)
        if not allow_empty:
            raise error
        notes = (f"No task was found in it. {error.remedy}",)
    return replace(plan, reading=replace(reading, notes=notes, others=reading.others if notes else ()))


def _is_finished(found: Survey) -> bool:
    """The tasks section is there, nothing in it could be work, and the plan says why."""
    source = found.outline.source
    sections = [section for section, role in found.roles.items() if role == "tasks"]
    lines = [line for each in sections for line in source.lines[each.row + 1 : each.own_end]]
    is_empty = all(not line.strip(" \t-") or _FINISHED.search(line) for line in lines)
    return bool(sections) and is_empty and bool(_FINISHED.search(source.text))


def _says_nothing_is_left(found: Survey) -> bool:
    """As in "## Open problems", and under it only "None at present"."""
    lines = found.outline.source.lines
    queues = [each for each in found.outline.sections if _QUEUE.search(each.text)]
    said = [line for each in queues for line in lines[each.row + 1 : each.own_end] if line.strip(" \t-")]
    return bool(said) and all(map(_NOTHING.fullmatch, said))


def _no_tasks(found: Survey, plan: Plan) -> BadInput:
    source = found.outline.source
    problem, convert = "no task was found", convert_it(source.file)
    if all(found.outline.kinds[row] == HIDDEN or not line.strip() for row, line in enumerate(source.lines)):
        remedy = f'`loopwarden draft "what you want"` proposes some. {_HOW}'
        return BadInput(problem, remedy, file=source.file)
    if name := name_of_format(source.file):
        return BadInput(f"{problem}: this is {name}, which is not read", convert, file=source.file)
    remedy = " ".join([_HOW, *plan.reading.notes, convert])
    if plan.left_out:
        first = plan.left_out[0]
        return source.refuse(first.line - 1, f"{problem}: this line is left out ({first.why})", remedy)
    return BadInput(problem, remedy, file=source.file)
