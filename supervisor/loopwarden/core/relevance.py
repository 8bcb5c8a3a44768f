"""The relevance check: whether a context still serves the next task."""

import re
from dataclasses import dataclass
from typing import Literal

from loopwarden.core.symbols import defined_symbols

__all__ = ["Evidence", "Judgement", "Verdict", "defined_symbols", "judge", "named_files"]

Verdict = Literal["KEEP", "COMPACT", "CLEAR"]


@dataclass(frozen=True)
class Evidence:
    text: str
    written: tuple[str, ...] = ()
    read: tuple[str, ...] = ()
    symbols: tuple[str, ...] = ()
    unsaved: tuple[str, ...] = ()
    percent: int = 0
    finished: bool = True


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    why: str
    carry: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    score: float = 0.0


def named_files(text: str) -> tuple[str, ...]:
    words = (word.rstrip(".") for word in re.findall(r"[\w./-]+", text))
    return tuple(dict.fromkeys(w for w in words if re.search(r"\w\.[a-z]{1,5}$|^LICENSE$", w)))


def judge(evidence: Evidence, next_text: str, *, depends: bool = False) -> Judgement:
    named = {name.rpartition("/")[2] for name in named_files(next_text)}
    written = tuple(file for file in evidence.written if file.rpartition("/")[2] in named)
    thin = [file for file in evidence.read if file.rpartition("/")[2] in named]
    files = tuple(dict.fromkeys([*written, *thin]))
    thin += [symbol for symbol in evidence.symbols if symbol in re.findall(r"\w+", next_text)]
    if depends or evidence.unsaved or not evidence.finished:
        return Judgement("KEEP", "The next task needs what this context holds.", (), files, 1.0)
    if written:
        return Judgement("KEEP", f"The next task names {written[0]}, just written.", (), files, 1.0)
    if len(thin) == 1 and evidence.percent >= 40:
        return Judgement("COMPACT", f"Only {thin[0]} is shared.", tuple(thin), files, 0.4)
    if thin or not named or re.search(r"(?i)\bthe same\b|\bfix that\b", next_text):
        return Judgement("KEEP", "The next task may lean on this context.", (), files, 0.5)
    return Judgement("CLEAR", "The next task names only other files.")
