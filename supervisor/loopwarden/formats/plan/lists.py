"""The runs of list items without boxes, and of numbered lines, that could be the tasks of a plan."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from loopwarden.formats.plan import wording
from loopwarden.formats.plan.labels import ADDED, STAMP
from loopwarden.formats.plan.outline import PROSE, Item, Section
from loopwarden.formats.plan.parts import Parts, is_under
from loopwarden.formats.plan.series import Likelihood, Series
from loopwarden.formats.plan.survey import Span

_FILES = re.compile(r"\W*+(?:\w+ )?files\b", re.I)
# In a queue these name a kind of work, and do not check it.
_TOPIC = re.compile(r"\W*+(?:tests?|testing|(?:\w+ )?goals|high.level checklist|checklist)\W*+", re.I)
_BLANK_OR_LINK = re.compile(r"(?:\[[^\]]*+\]\([^)]*+\)|<?https?://\S++)?\s*+")


def queue(parts: Parts) -> Iterator[Series]:
    """The items of a TODO file, or those under Backlog or the like together with those under Done."""
    homes = [each for each in parts.all if parts.is_queue(each) or is_under(each, wording.DONE)]
    spans = [span for each in homes for span in _items(parts, each)]
    spans = spans and (_as_stages(parts, spans) or spans)
    if any(parts.is_queue(span.section) for span in spans):
        is_sure = len(spans) > 1 and all(
            each.label.id and parts.roles[each.section] == "tasks" for each in spans
        )
        yield Series(Likelihood.UNDER_WORK if is_sure else Likelihood.LIKELY, spans)


def other_lists(parts: Parts) -> list[Series]:
    """A numbered list under Steps or the like, one that counts on across headings, or one that is all the plan."""
    lists: list[Series] = []
    is_flat = all(each.text == ADDED for each in parts.title.children)
    for section in parts.all:
        if parts.is_queue(section) or not (spans := _items(parts, section)):
            continue
        number, is_all = spans[0].label.id, is_flat and section in parts.top
        before = lists[-1].spans if lists else []
        if number and before and int(number) == int(before[-1].label.id or 0) + 1 > 2:
            lists[-1] = Series(Likelihood.LIKELY, before + spans)
        elif number:
            is_likely = is_all or _is_called_work(parts, spans)
            lists.append(Series(Likelihood.LIKELY if is_likely else Likelihood.NONE, spans))
        elif (section in parts.work or section.text == "Scope") and (stages := _as_stages(parts, spans)):
            lists.append(Series(Likelihood.LIKELY, stages))
        elif is_all:
            lists.append(
                Series(Likelihood.LIKELY if _is_only_content(parts, spans) else Likelihood.NONE, spans)
            )
    return [each for each in lists if len(each.spans) > 1]


def numbered_lines(parts: Parts) -> Iterator[Series]:
    """Lines such as "**Step 1: Title**", which stand in for headings."""
    for section in filter(parts.is_open, parts.all):
        starts = [section.row + 1, *(item.end for item in section.items)]
        gaps = map(range, starts, [*(item.row for item in section.items), section.own_end])
        rows = (row for gap in gaps for row in gap if parts.outline.kinds[row] == PROSE and parts.lines[row])
        heads = {row: label for row in rows if (label := wording.numbered(parts.lines[row].rstrip()))}
        if len(heads) < 2:
            continue
        word, count = Counter(label.word for label in heads.values()).most_common(1)[0]
        if count * 2 <= len(heads):
            continue
        heads = {row: label for row, label in heads.items() if label.word == word}
        if any(one.order >= two.order for one, two in pairwise(heads.values())):
            continue
        spans, places = [], [item.row for item in section.items]
        for row, end in pairwise([*heads, section.own_end]):
            items = section.items[bisect_left(places, row) : bisect_left(places, end)]
            spans.append(Span(heads[row], section, row, end, Item(row, end, 0, "", "", None, items)))
        is_likely = wording.STAGE.fullmatch(word) or section in parts.work or section in parts.top
        yield Series(Likelihood.LIKELY if is_likely else Likelihood.POSSIBLE, spans)


def _items(parts: Parts, section: Section) -> list[Span]:
    """Those that have no box. Beside numbered ones, a bullet is a note."""
    role = parts.roles[section]
    is_topic = _TOPIC.fullmatch(section.text) and (parts.is_queue(section) or section in parts.done)
    is_work = role in ("plain", "tasks", "optional") or "implementation checklist" in section.text.casefold()
    if not is_topic and (section in parts.asides or not is_work):
        return []
    items = [each for each in section.items if not _BLANK_OR_LINK.fullmatch(each.text) and not each.boxes()]
    can_wait = bool(items) and role != "tasks" and wording.SOME_DAY.search(section.text[:200])
    is_done = section in parts.done or (parts.is_to_do and section.text.endswith(STAMP))
    spans = []
    for item in [each for each in items if each.bullet[:-1]] or items:
        label = wording.titled(item.text, is_done)._replace(id=item.bullet[:-1])
        if can_wait and label.state == "open":
            label = label._replace(state="optional")
        spans.append(Span(label, section, item.row, item.end, item))
    return spans


def _as_stages(parts: Parts, spans: list[Span]) -> list[Span]:
    """Bullets such as "**Phase 1**: Title", if they are all so and begin at the beginning."""
    labels = [label for span in spans if span.item and (label := wording.as_phase(span.item.text))]
    if len(labels) < len(spans) or labels[0].id not in ("0", "1") or not parts.is_open(spans[0].section):
        return []
    return [span.numbered_as(label) for span, label in zip(spans, labels, strict=True)]


def _caption(parts: Parts, item: Item | None) -> str:
    return parts.lines[item.caption][:30] if item and item.caption is not None else ""


def _is_called_work(parts: Parts, spans: list[Span]) -> bool:
    first, section = spans[0], spans[0].section
    if not parts.is_open(section) or _FILES.match(section.text):
        return False
    if wording.WORK_LIST.search(_caption(parts, first.item)):
        return True
    # Under Fix or Approach, a short list among much prose only makes a point.
    is_main = (spans[-1].end - first.row) * 3 > section.own_end - section.row
    return bool((wording.WORK if is_main else wording.WORK_LIST).search(section.text))


def _is_only_content(parts: Parts, spans: list[Span]) -> bool:
    """A few bullets under a title, or some among prose, may be the rules of a plan with no task yet."""
    section = spans[0].section
    if not parts.outline.is_blank(section.row + 1, spans[0].row) or len(spans) < len(section.items):
        return False
    return len(spans) > 3 or not parts.title.text
