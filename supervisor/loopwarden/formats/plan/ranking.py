"""Every series of a plan, weighed against the others."""

from collections import Counter

from loopwarden.formats.plan import wording
from loopwarden.formats.plan.headings import numbered_headings, unnumbered_headings
from loopwarden.formats.plan.lists import numbered_lines, other_lists, queue
from loopwarden.formats.plan.parts import Parts
from loopwarden.formats.plan.series import Likelihood, Series
from loopwarden.formats.plan.status import status_in
from loopwarden.formats.plan.survey import Survey, boxes_in


def likeliest_first(found: Survey, parts: Parts) -> list[Series]:
    headings = [*numbered_headings(parts), *unnumbered_headings(parts, found)]
    every = [*headings, *other_lists(parts), *queue(parts), *numbered_lines(parts)]
    outer = max(headings, key=lambda each: (each.likelihood, each.size), default=None)

    def rated(each: Series) -> Series:
        if outer and _only_groups(found, outer, each):
            return each._replace(likelihood=Likelihood.GROUPED)
        return each._replace(likelihood=Likelihood.LIKELY) if _fills_plan(found, parts, each, every) else each

    return sorted(map(rated, every), key=_rank)


def _rank(series: Series) -> tuple[object, ...]:
    is_list = series.kind == "list"
    is_named = is_list and bool(wording.WORK_LIST.search(series.parent.text))
    return -series.likelihood, is_list, not is_named, -series.size


def _only_groups(found: Survey, outer: Series, inner: Series) -> bool:
    """Boxes or a status in a phase would speak for it as a whole."""
    if outer.likelihood < Likelihood.STAGES and min(outer.likelihood, inner.likelihood) < Likelihood.LIKELY:
        return False
    homes = Counter(span.section if span.item else span.section.parent for span in inner.spans)
    ids = [span.label.id for span in inner.spans]
    counts_on = ids == [str(number + 1) for number in range(len(ids))]
    is_split = all(name and not name.isdigit() for name in ids) and len(ids) >= 2 * len(homes)
    if len(homes) != len(outer.spans) or not (counts_on or is_split):
        return False
    is_bare = all(span.section in homes and not boxes_in(span.section) for span in outer.spans)
    return is_bare and not status_in(found.outline, sorted(outer.rows() - inner.rows()))


def _fills_plan(found: Survey, parts: Parts, series: Series, others: list[Series]) -> bool:
    """It is most of the document, and holds nothing likelier."""
    if series.likelihood != Likelihood.POSSIBLE or series.size * 2 <= len(parts.lines):
        return False
    rows = [each.spans[0].row for each in others if each.likelihood >= Likelihood.LIKELY]
    boxes = (each for each in found.entries if each.role in ("plain", "tasks"))
    rows += [each.item.row for each in boxes if each.section not in parts.asides]
    return series.rows().isdisjoint(rows)
