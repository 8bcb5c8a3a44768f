"""Documents that have boxes or steps, and would still waste a night if they were run."""

from loopwarden.core.model.errors import BadInput
from loopwarden.formats.plan import remarks, wording
from loopwarden.formats.plan.evidence import Evidence
from loopwarden.formats.plan.foreign import convert_it
from loopwarden.formats.plan.outline import PROSE
from loopwarden.formats.plan.selection import is_numbered
from loopwarden.formats.plan.survey import Survey

_DESIGN_HEADINGS = {"technical context", "constitution check"}


def refuse_design_document(found: Survey) -> None:
    """spec-kit calls its design plan.md. The boxes in it are review gates."""
    headings = {section.text.lower() for section in found.outline.sections}
    is_queue = found.tasks or any(entry.label.kind == "code" for entry in found.entries)
    if headings >= _DESIGN_HEADINGS and not is_queue:
        problem = "this is a spec-kit design document, not a list of tasks"
        raise BadInput(problem, "Run the tasks.md beside it.", file=found.outline.source.file)


def refuse_if_template(seen: Evidence) -> None:
    """A title is often left as the template had it, so that alone proves nothing."""
    title, kinds = seen.parts.title, seen.found.outline.kinds
    blanks = sum(bool(wording.PLACEHOLDER.fullmatch(each.label.title[:200])) for each in seen.boxes)
    if not wording.PLACEHOLDER.search(title.text[:200]) and blanks * 2 <= len(seen.boxes):
        return
    if any(each.box.sign.strip() or is_numbered(each) for each in seen.boxes):
        return
    lines = (line.strip("# ")[:200] for row, line in enumerate(seen.lines) if kinds[row] == PROSE)
    if blanks + sum(bool(wording.PLACEHOLDER.search(line)) for line in lines) > 1:
        remedy = f"Fill it in. {remarks.how_to_choose(seen, [seen.usual])}"
        raise seen.source.refuse(max(title.row, 0), "this is a template that has not been filled in", remedy)


def refuse_if_only_checks(seen: Evidence) -> None:
    """A tick shows that someone does work by these boxes."""
    boxes = seen.boxes
    if not boxes or not all(seen.only_checks(entry) and entry.box.sign == " " for entry in boxes):
        return
    if len(seen.lines) > 3 * sum(each.own_end - each.row for each in {entry.section for entry in boxes}):
        names = list(dict.fromkeys(["boxes", *remarks.offers(seen, "boxes"), "whole"]))
        remedy = f"{remarks.how_to_choose(seen, names)} {convert_it(seen.source.file)}"
        problem = "the only boxes check the work, so the work itself would never run"
        raise seen.source.refuse(boxes[0].item.row, problem, remedy)
