"""Which work deserves a look, and which of it first."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, get_args

from loopwarden.core.model.wording import counted
from loopwarden.host.store.reader import TaskRow

# Worst first.
Concern = Literal[
    "secret", "tests", "checks", "repository", "stub", "incomplete", "other", "effort", "size", "unverified"
]
_RANK = {concern: rank for rank, concern in enumerate(get_args(Concern))}
# A flag is stored as its words, by earlier releases too. The first that matches counts.
_FLAGS: tuple[tuple[Concern, str], ...] = (
    ("secret", r"its diff holds a key"),
    (
        "tests",
        r"it (deletes the test|deletes \S+ tests?|removes or changes \S+ assertion|skips a test|adds an assertion)"
        r"|a check failed, and passed once",
    ),
    ("stub", r"it leaves |no change was made"),
    ("size", r"it adds more than 1 MiB"),
    ("checks", r"it (changes|adds) .*\bchecks\b|its worker (edited your plan|may have removed)"),
    ("incomplete", r".*the commit lacks it|git could not merge|it undoes all|changes .* were put aside"),
    ("repository", r".*(your repository changed|a worker|is no longer on|was deleted with)"),
)
_MANY_ATTEMPTS = 3
_BIG_TASK_WORDS, _TINY_DIFF_LINES, _HUGE_DIFF_LINES = 60, 5, 1500
# For these, a long description and a change of two lines go together.
_SMALL_BY_NATURE = re.compile(r"\b(fix|bug|bump|upgrade|pin|rename|typo|correct|set|enable|disable)", re.I)


class Reason(NamedTuple):
    concern: Concern
    text: str


class Look(NamedTuple):
    task: TaskRow
    reasons: list[Reason]
    """Worst first."""


def concern_of(flag: str) -> Concern:
    return next((concern for concern, pattern in _FLAGS if re.match(pattern, flag)), "other")


def reasons_for(task: TaskRow, text: str = "", *, others_verified: bool = False) -> list[Reason]:
    """Where no task has a check, that singles out none of them."""
    reasons = [Reason(concern_of(flag), flag) for flag in task.flags]
    if task.landed and task.repair != "revert":
        reasons += _in_size(task, text)
        if task.attempts >= _MANY_ATTEMPTS:
            reasons.append(Reason("effort", f"it passed only on attempt {task.attempts}"))
        if others_verified and not task.checks:
            reasons.append(Reason("unverified", "no check ran on it"))
    return sorted(reasons, key=lambda reason: _RANK[reason.concern])


def _in_size(task: TaskRow, text: str) -> list[Reason]:
    if not task.diffstat:
        return []
    _, added, removed = task.diffstat
    if added > _HUGE_DIFF_LINES:
        return [Reason("size", f"it adds {added:,} lines")]
    if not 0 < added + removed <= _TINY_DIFF_LINES or task.repair or task.parts:
        return []
    words = len(text.split())
    if words < _BIG_TASK_WORDS or _SMALL_BY_NATURE.search(task.title):
        return []
    return [
        Reason("stub", f"it changes only {counted(added + removed, 'line')}, for a task of {words:,} words")
    ]


def rank(tasks: Sequence[TaskRow], texts: Mapping[str, str]) -> list[Look]:
    """`texts` are by key."""
    verified = any(task.landed and task.checks and not task.repair for task in tasks)
    looks = (
        Look(task, reasons_for(task, texts.get(task.key, ""), others_verified=verified)) for task in tasks
    )
    return sorted(
        (look for look in looks if look.reasons),
        key=lambda look: (_RANK[look.reasons[0].concern], -len(look.reasons)),
    )
