"""All that the rules can be told."""

from typing import Literal

from loopwarden.core.model.actions import Committed, Result
from loopwarden.core.model.events import Event
from loopwarden.core.model.facts import Payer, RunStarted
from loopwarden.core.model.frozen import Frozen
from loopwarden.core.model.plan import Plan
from loopwarden.core.model.settings import Settings

Verb = Literal[
    "stop", "pause", "resume", "skip", "retry", "answer", "reject", "steer", "confirm", "drop-checks"
]


class Began(Frozen):
    """A run starts. What git says of the journal's commits comes with it."""

    run: RunStarted
    plan: Plan
    notes: tuple[str, ...] = ()
    landed: frozenset[str] = frozenset()
    """Keys whose intended landing took place."""
    lost: frozenset[str] = frozenset()
    """Keys whose landed commit git no longer has."""


class PlanRead(Frozen):
    plan: Plan
    version: int
    age: float = 0.0
    """Seconds since the change was first seen, which were spent waiting for the file to settle."""


class RereadDone(Frozen):
    pass


class Finished(Frozen):
    lane: int
    ticket: int
    result: Result


class Staged(Frozen):
    """What the commit that a lane is building will hold."""

    lane: int
    outline: Committed


class Observed(Frozen):
    lane: int
    generation: int
    event: Event


class CheckpointWritten(Frozen):
    lane: int


class Placed(Frozen):
    """A lane or a check slot has a process on a node. Nothing from an earlier epoch of it counts."""

    lane: int
    name: str
    node: str
    epoch: int


class Lost(Frozen):
    """A lane's lease has lapsed, so its worker has ended. None of the actions that it had will finish."""

    lane: int
    node: str
    why: str
    willingly: bool = False
    """It had no task, and gave its place to another."""


class Delayed(Frozen):
    """A lane or a check slot begins or ceases to wait: for a node, for a lease to end, or for a silent node."""

    lane: int
    why: str = ""
    """A sentence for `status`, or nothing when the wait is over."""


class NodeAccount(Frozen):
    """The account of a node's own login."""

    node: str
    payer: Payer


class Woke(Frozen):
    pass


class ClockMoved(Frozen):
    """The wall clock was set, or went on while we could not run. It is now this far ahead of `now`."""

    lead: float


class DraftsRead(Frozen):
    spending: tuple[tuple[float, float], ...]


class Commanded(Frozen):
    verb: Verb
    id: str = ""
    text: str = ""
    now: bool = False
    ticket: int = 0


class Reconfigured(Frozen):
    settings: Settings
    asked: bool = False


class ConfigurationSuspected(Frozen):
    """A worker may have edited it, so it is not taken. These are the checks that it now lists."""

    checks: tuple[str, ...]


class Told(Frozen):
    """Something of the shell's own for the log."""

    prefix: str
    text: str


class Alerted(Frozen):
    """Someone other than the supervisor has changed the user's repository or the run branch."""

    text: str
    tasks: tuple[str, ...] = ()
    """The ids of those that it concerns. With none, it concerns all that are under way."""
    grave: bool = True
    """It earns a flag, and not just a note."""


class Ended(Frozen):
    """Every process of the run is gone."""

    code: int
    why: str
    unread: bool = False
    """The plan or the configuration has changed since it was last read."""


OfNode = Placed | Lost | Delayed | NodeAccount
FromLane = Finished | Staged | Observed | CheckpointWritten | OfNode
_OfFiles = PlanRead | RereadDone | Reconfigured | ConfigurationSuspected | DraftsRead
Input = FromLane | _OfFiles | Began | Woke | ClockMoved | Commanded | Told | Alerted | Ended
