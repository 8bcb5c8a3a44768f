"""A task as one dialect's reader found it, before ids are made unique and dependencies resolved."""

import hashlib
import unicodedata
from dataclasses import dataclass, field
from typing import NamedTuple

from loopwarden.core.model.plan import LeftOut, Mark, PlanState
from loopwarden.formats.plan.labels import Label


class Need(NamedTuple):
    """A declared dependency, as written: ids, ranges or "none"."""

    row: int
    text: str
    tagged: bool
    """In a tag every word must be an id. In prose only the words that look like ids are."""


@dataclass(slots=True, eq=False)
class RawTask:
    label: Label
    row: int
    state: PlanState
    ordered: bool
    scope: int
    """Tasks run together only within one scope: the row of their heading or parent."""
    text: str = ""
    digest: str = ""
    model: str = ""
    position: str = ""
    """Its number in a numbered list, by which a dependency may name a task that has no id."""
    marks: tuple[Mark, ...] = ()
    files: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()
    needs: tuple[Need, ...] = ()
    place: str = ""
    context: str = ""
    follows: str = ""
    obstacles: tuple[str, ...] = ()


@dataclass(slots=True)
class RawTasks:
    tasks: list[RawTask] = field(default_factory=list)
    groups: dict[str, list[RawTask]] = field(default_factory=dict)
    """The tasks that the id of a grouping parent stands for."""
    reserved: dict[str, bool] = field(default_factory=dict)
    """The ids of steps left to a person, and whether each is done."""
    left_out: list[LeftOut] = field(default_factory=list)


def digest_of(text: str) -> str:
    words = unicodedata.normalize("NFC", " ".join(text.split()))
    return hashlib.sha256(words.encode()).hexdigest()[:16]
