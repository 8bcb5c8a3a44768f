"""Tables in which each row is a task."""

import re
from collections.abc import Iterator
from itertools import pairwise, takewhile

from loopwarden.formats.plan import wording
from loopwarden.formats.plan.labels import TASK_WORD, read_label
from loopwarden.formats.plan.outline import PROSE, Section
from loopwarden.formats.plan.parts import Parts
from loopwarden.formats.plan.source import Source
from loopwarden.formats.plan.status import STATUS_WORD, Status, stamp_on, status_in_cell
from loopwarden.formats.plan.survey import Span, Survey

_DIVIDER = re.compile(r"[\s|:]*+-[-\s:]*+\|[-\s|:]*+")
_CELL = re.compile(r"(?:^\s*+\|?|\|)(?!\s*+$)((?>(?:\\.|`[^`]*+`|[^|])*))")
_STATUS = re.compile(rf"\W*+(?:{STATUS_WORD}|state|done|completed?|完成)\W*+", re.I)
_TITLES = (
    "title|name|description|item|issue|problem|feature|work|action|goal|bug|fix|内容|事项|功能|阶段|항목|내용"
)
_TITLE = re.compile(rf"\W*+(?:{TASK_WORD}|phase|milestone|{_TITLES})", re.I)
_UNIT = re.compile(
    rf"\W*+(?:{TASK_WORD}|phase|milestone|fase|etapa|adım|阶段|[MT](?=-?\d))[-\d\s.]*+\W*+", re.I
)
_ID = re.compile(r"\W*+(?:[^\W\d]++ #?)?([A-Z-]{0,12}\d[\w.-]{0,12}+|[A-Z])\W*+")
_PERSON = re.compile(r"(?:owner|who|assignee|type): \W*+(?:human|manual|operator|user|me)\W*+", re.I)


def table_rows(found: Survey, parts: Parts) -> dict[int, Span]:
    """By row. A table under Testing or the like counts only if it has the columns of one that stands elsewhere."""
    tables = [*_tables(found)] if "|" in found.outline.source.text else []
    homes = {each for each, *_ in tables if found.roles[each] not in ("review", "manual")} - parts.asides
    forms = {heads for each, heads, _ in tables if each in homes}
    forms = {heads for heads in forms if any(map(_STATUS.fullmatch, heads))} or forms
    spans = (_tasks(found.outline.source, *each, parts) for each in tables if each[1] in forms)
    return {span.row: span for each in spans for span in each}


def _tables(found: Survey) -> Iterator[tuple[Section, tuple[str, ...], list[int]]]:
    """Each with the heads of its columns, and its rows."""
    lines, kinds = found.outline.source.lines, found.outline.kinds
    for section in (each for each, role in found.roles.items() if role not in ("criteria", "log", "legend")):
        rows = [
            row
            for row in range(section.row + 2, section.own_end)
            if "|" in lines[row] and kinds[row] == PROSE
        ]
        starts = [row for row in rows if _DIVIDER.fullmatch(lines[row])]
        for row, end in pairwise([*starts, section.own_end + 1]):
            below = takewhile(lambda at: "|" in lines[at], range(row + 1, end - 1))
            yield section, tuple(map(str.strip, _CELL.findall(lines[row - 1]))), list(below)


def _tasks(
    source: Source, section: Section, heads: tuple[str, ...], rows: list[int], parts: Parts
) -> list[Span]:
    state = next((at for at, head in enumerate(heads) if _STATUS.fullmatch(head)), -1)
    first, *columns = [at for at in range(len(heads)) if at != state] or [-1]
    cells = {row: dict(enumerate(_CELL.finditer(source.lines[row]))) for row in rows}
    texts = {row: {at: text for at, cell in cells[row].items() if (text := cell[1].strip())} for row in rows}
    ids = {row: found for row in rows if columns and (found := _ID.fullmatch(texts[row].get(first, "")))}
    if len({found[1] for found in ids.values()}) * 2 <= len(rows):
        ids, columns = {}, [first, *columns]
    title = next((at for at in columns if at >= 0 and _TITLE.match(heads[at])), columns[0] if ids else -1)
    # With no status, the rows must be numbered as tasks, phases or the like.
    names = [heads[first], heads[title], *(found[0] for found in ids.values())] if ids else []
    is_named = any(map(_UNIT.fullmatch, names)) or (ids and parts.is_queue(section))
    if state < 0 and title == first:
        stages = [text for text in texts.values() if wording.as_stage(text.get(first, ""))]
        is_named = is_named or 2 * len(stages) > len(rows)
    if state < 0 and (wording.CHAPTER.fullmatch(section.text) or not is_named):
        return []
    spans, known = [], 0
    for row, text in texts.items():
        if title not in text or state >= len(cells[row]):
            continue
        if name := ids.get(row):
            is_ticket = read_label(name[0]).kind == "ticket"
            label = wording.titled(text[title])._replace(id=name[1], kind="ticket" if is_ticket else "number")
        else:
            label = wording.numbered(text[title]) or read_label(text[title], heading=True)
        if state < 0:
            status = Status(
                row,
                "done" if section in parts.done else "open",
                stamp_on(source, row, cells[row][title].end()),
                False,
            )
        else:
            status = status_in_cell(source, row, *cells[row][state].span(1))
        fields = tuple(f"{heads[at]}: {text[at]}" for at in columns if at != title and at in text)
        label = label._replace(person=True) if any(map(_PERSON.fullmatch, fields)) else label
        spans.append(Span(label, section, row, row + 1, status=status, fields=fields))
        known += status.is_known
    # A column of HTTP codes may be called Status too.
    return spans if known * 2 >= len(spans) else []
