"""The runs of headings that could be the tasks of a plan."""

import re
from collections.abc import Iterator

from loopwarden.formats.plan import wording
from loopwarden.formats.plan.labels import ADDED, STAMP, Label
from loopwarden.formats.plan.outline import Section
from loopwarden.formats.plan.parts import Parts
from loopwarden.formats.plan.series import Likelihood, Series
from loopwarden.formats.plan.survey import Span, Survey

_NAMES_FILES = re.compile(r"[-*_ ]{0,6}(?:new )?files?(?: to \w+[^:]{0,40})?[*_]{0,2}:", re.I)


def numbered_headings(parts: Parts) -> Iterator[Series]:
    """Headings of one form are one run, until the numbers start again under another heading."""
    forms: dict[tuple[str, int], list[list[Span]]] = {}
    for section, label in parts.numbered.items():
        # "Phase 2: Change log" builds one.
        is_log = parts.roles[section.parent if section.parent and label.word else section] == "log"
        if section is parts.title or is_log or wording.asks_no_change(label.title):
            continue
        # A1, A2 and B1 have one form.
        is_letter = len(label.word) == 1 and label.word.isascii() and not wording.STAGE.fullmatch(label.word)
        runs = forms.setdefault(("a" if is_letter else label.word.casefold(), section.level), [])
        last = runs[-1][-1] if runs else None
        is_sibling = last and last.section.parent is section.parent
        if not last or not (
            is_sibling or (label.order > last.label.order and not _opens_work(parts, section))
        ):
            runs.append([])
        runs[-1].append(_span(parts, section, label))
    for runs in forms.values():
        yield from filter(None, map(_stages_among, runs))
        rated = [Series(_rate(parts, run), run) for run in map(_without_closing, runs)]
        best = max(rated, key=lambda each: each.likelihood)
        # "Backend" and "Frontend" may each count from 1. What comes before the work describes it.
        if Likelihood.LIKELY <= best.likelihood < Likelihood.STAGES:
            joined = [each for each in rated[rated.index(best) :] if _goes_on(parts, each)]
            used = {each.spans[0].row for each in joined}
            rated = [each for each in rated if each.spans[0].row not in used]
            rated.append(Series(best.likelihood, [span for each in joined for span in each.spans]))
        yield from (each for each in rated if len(each.spans) > 1)


def unnumbered_headings(parts: Parts, found: Survey) -> Iterator[Series]:
    """The headings under Changes or the like, or else those under the title."""
    under_work: list[Span] = []
    is_all = False
    for parent in filter(parts.is_open, parts.all):
        if under_work and parent.row < under_work[-1].end:
            continue
        children = [each for each in parent.children if each is not parts.title]
        if sum(each in parts.numbered or found.labels[each].kind == "task" for each in children) > 1:
            continue
        spans = [_span(parts, each, wording.titled(each.text)) for each in children if _may_be_task(each)]
        actions = sum(_is_action(parts, span) for span in spans)
        is_evident = actions * 2 >= len(spans) > 0
        if parent in parts.top:
            if len(spans) > 1:
                yield Series(Likelihood.LIKELY if is_evident and actions > 1 else Likelihood.NONE, spans)
        elif parts.holds_all_work(parent) or (parts.is_to_do and is_evident):
            under_work, is_all = under_work + spans, is_all or bool(spans)
        elif wording.WORK_LIST.search(parent.text):
            under_work += spans
        elif len(spans) > 1:
            yield Series(Likelihood.NONE, spans)
    if len(under_work) > 1:
        yield Series(Likelihood.LIKELY if is_all else Likelihood.POSSIBLE, under_work)


def _stages_among(run: list[Span]) -> Series | None:
    """As "2. Phase 1: Title" and "3. Phase 2: Title" are, among a document's other chapters."""
    stages = [span.numbered_as(inner) for span in run if (inner := wording.as_phase(span.label.title))]
    if not 1 < len(stages) < len(run):
        return None
    return Series(Likelihood.STAGES, stages)


def _span(parts: Parts, section: Section, label: Label) -> Span:
    label = label._replace(state="done") if section.parent in parts.done else label
    return Span(label, section, section.row, section.end)


def _opens_work(parts: Parts, section: Section) -> bool:
    """4.1 under "4. Implementation" does not go on from 3.2 under "3. Design"."""
    return bool(section.parent and section.parent in parts.numbered and parts.holds_all_work(section.parent))


def _goes_on(parts: Parts, run: Series) -> bool:
    """After the first run of work, one in the next numbered part is work too."""
    return run.likelihood >= (Likelihood.POSSIBLE if run.parent in parts.numbered else Likelihood.LIKELY)


def _rate(parts: Parts, run: list[Span]) -> Likelihood:
    parents = [span.section.parent for span in run if parts.is_open(span.section.parent)]
    chapters = {span.section for span in run if _is_chapter(parts, span)}
    if not parents or any(wording.PLACEHOLDER.fullmatch(span.label.title) for span in run):
        return Likelihood.NONE
    if wording.STAGE.fullmatch(run[0].label.word):
        return Likelihood.STAGES
    under_work = sum(each in parts.work for each in parents)
    if under_work * 3 > len(run) and len(chapters) * 2 < len(run):
        return Likelihood.UNDER_WORK
    if len(chapters) > 1 or len(chapters) * 3 >= len(run):
        return Likelihood.NONE
    if parts.is_to_do or sum(_is_action(parts, span) for span in run) * 2 >= len(run):
        return Likelihood.LIKELY
    chapters |= {each.section for each in run if not parts.is_open(each.section)} - parts.done
    return Likelihood.POSSIBLE if len(chapters) < 2 else Likelihood.NONE


def _is_chapter(parts: Parts, span: Span) -> bool:
    """As "2. Scope" is, and "2.1" under it."""
    parent = span.section.parent
    outer = parts.numbered.get(parent) if parent and parent not in parts.work else None
    return any(wording.CHAPTER.fullmatch(label.title) for label in (span.label, outer) if label)


def _is_action(parts: Parts, span: Span) -> bool:
    body = parts.lines[span.row + 1 : span.end]
    if wording.ACTION.search(span.label.title[:200]) or any(map(_NAMES_FILES.match, body)):
        return True
    return bool(span.label.id) and any(map(wording.ORDER.match, body[:3]))


def _without_closing(run: list[Span]) -> list[Span]:
    """A list of files, or how to check the work, may be numbered along with the work."""
    spans = list(run)
    while len(spans) > 1 and not spans[-1].label.word and wording.CLOSING.fullmatch(spans[-1].label.title):
        spans.pop()
    return spans


def _may_be_task(section: Section) -> bool:
    text = section.text.removesuffix(STAMP).strip("*: ")[:200]
    is_other = wording.is_aside(text) or wording.CHAPTER.fullmatch(text) or wording.asks_no_change(text)
    return not is_other and text != ADDED
