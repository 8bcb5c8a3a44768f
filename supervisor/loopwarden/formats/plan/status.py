"""How a task without a box says that it is done: a stamp after its title, or a status field."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from loopwarden.core.model.plan import Mark, PlanState
from loopwarden.formats.plan.labels import STAMP
from loopwarden.formats.plan.outline import CODE, Outline
from loopwarden.formats.plan.source import Source

FINISHED = (
    r"done|completed?|finished|closed|implemented|fixed|resolved|shipped|merged|released|fait|(?:complet|conclu[ií]d|termin|hech)"
    r"(?:ad|at)?[aoé]|feito|erledigt|готово|выполнено|已?完成|已经?解决|完了|완료|완성"
)
_WORDS: dict[PlanState, str] = {
    "done": rf"(?:(?:development|implementation|code) )?(?:{FINISHED})|(?:(?:in|ready.for|human|code).)?review$",
    "skipped": r"skip(?:ped)?|deferred|cancell?ed|not.planned|won.?t.(?:do|fix)|dropped|postponed|superseded|abandoned",
    "blocked": r"blocked|on.hold",
    "open": r"to.?do|pending|open|not.started|in.?progress|started|planned|draft|ready(?:.for.dev\w*)?|proposed"
    r"|approved|new",
}
_STATE = re.compile("|".join(rf"(?P<{state}>{words})\b" for state, words in _WORDS.items()), re.I)
STATUS_WORD = (
    r"(?:\w{1,8} ?[(（])?(?:status|statut|stato|estado|état|статус|状态|狀態|状態|ステータス|상태)[)）]?"
)
_FIELD = re.compile(rf"[-#*_>\s]{{0,8}}{STATUS_WORD}[*_]{{0,2}} ?(?:[:：]|$)", re.I)
_SIGN = re.compile(r"[*_\s'\"`]{0,6}+(?P<sign>[^\w\[(]{0,4}+)")
_BRACKETED = re.compile(r"[*_\s]{0,6}+\[(?=\w{2})")
# In "[x] Draft" the box only picks a word.
_TICKED = re.compile(rf"[*_\s]{{0,6}}+\[(?P<sign>x)\](?:$| (?:{FINISHED})\b(?!.*\[.\]))", re.I)
_DONE_SIGN = re.compile(r"[✅✓✔☑]\ufe0f?(?!\W*+(?:partial|partly|mostly))|\[x\]|(?:x|yes)$", re.I)
_OPEN_SIGN = re.compile(r"\[ \]|[^\w\s]++|$")
_OPEN_WORD = re.compile(
    r"no\b|not |part|wip|active|doing|next|backlog|missing|[未待미]|进行中|진행|pend", re.I
)
_BEFORE_LAST_WORD = re.compile(r" [-–—] (?=\W{0,4}\w+\W{0,4}$)")
_TRIM = re.compile(r"^\W+|\W+$| \(.*")
_HEADING_END = re.compile(r"\s#++$")


class Status(NamedTuple):
    row: int
    state: PlanState
    mark: Mark
    in_review: bool
    """Said of a task, it means that the work is done. Said of a plan, it may mean that none is."""
    is_known: bool = True
    """A word that is not known is taken for open."""


def state_named(words: str) -> PlanState | None:
    found = _STATE.match(words)
    return next((state for state in _WORDS if found and found[state]), None)


def status_in(outline: Outline, rows: Iterable[int], ticked: str = "") -> Status | None:
    """The first known value that follows `Status:`, or stands under a heading of that name."""
    source, is_due = outline.source, False
    for row in rows:
        line = source.lines[row].rstrip()
        if not line or outline.kinds[row] == CODE:
            continue
        field = _FIELD.match(line)
        is_value = field or (is_due and _STATE.fullmatch(_TRIM.sub("", line[:80])))
        start = field.end() if field else 0
        if field and (box := _TICKED.match(line, start)):
            return Status(row, "done", _mark(source, row, box.start("sign"), " ", box["sign"]), False)
        # "[Draft | Done]" is a template's choice of values.
        if "|" not in line and (bracket := _BRACKETED.match(line, start)):
            start = bracket.end()
        sign = _SIGN.match(line, start) if is_value else None
        is_due = bool(field and field.end() == len(line) and line[0] == "#")
        if sign and (status := _in_words(source, row, sign, ticked)):
            return status
    return None


def status_in_cell(source: Source, row: int, start: int, end: int) -> Status:
    """In a table, a sign such as ✅ will do, and so will an empty cell."""
    line = source.lines[row]
    start += line.startswith(" ", start)
    end = start + len(line[start:end].rstrip())
    sign, dash = _SIGN.match(line, start, end), _BEFORE_LAST_WORD.search(line, start, end)
    for each in (sign, dash and _SIGN.match(line, dash.end(), end)):
        if each and (status := _in_words(source, row, each)):
            return status
    start = sign.start("sign") if sign else start
    if found := _DONE_SIGN.match(line, start, end):
        blank = "[ ]" if found[0][0] == "[" else "To Do"
        return Status(row, "done", _mark(source, row, start, blank, found[0]), False)
    present = found[0] if (found := _OPEN_SIGN.fullmatch(line, start, end)) else ""
    ticked = "[x]" if present == "[ ]" else "Done" if found else "Done: "
    is_known = bool(found or (sign and _OPEN_WORD.match(line, sign.end())))
    return Status(row, "open", _mark(source, row, start, present, ticked), False, is_known)


def _in_words(source: Source, row: int, sign: re.Match[str], own: str = "") -> Status | None:
    word = _STATE.match(sign.string, sign.end(), sign.endpos)
    if not word or not (state := state_named(word[0])):
        return None
    present = sign.string[sign.start("sign") : word.end()]
    blank, ticked = ("pending", own or "done") if present.islower() else ("To Do", "Done")
    bold = "*" * present.count("*")
    forms = (bold + blank, present) if state == "done" else (present, bold + ticked)
    return Status(
        row, state, _mark(source, row, sign.start("sign"), *forms), present.casefold().endswith("review")
    )


def _mark(source: Source, row: int, column: int, blank: str, ticked: str) -> Mark:
    return Mark(source.offset(row, column), source.encode(blank), source.encode(ticked))


def stamp_on(source: Source, row: int, end: int | None = None) -> Mark:
    """Where the stamp stands on this line, or would, if the title ends in that column."""
    title = _HEADING_END.sub("", source.lines[row][:end].rstrip()).rstrip().removesuffix(STAMP)
    return _mark(source, row, len(title), "", STAMP)
