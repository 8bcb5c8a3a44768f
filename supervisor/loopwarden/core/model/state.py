"""The whole state, and the copy of it on which one decision works.

The ledger is durable and changes only by facts. The rest describes the live run, and is not stored.
"""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from loopwarden.core.model.actions import Action
from loopwarden.core.model.command_time import command_time
from loopwarden.core.model.effects import Do, Effect
from loopwarden.core.model.facts import (
    EffectOrdered,
    Fact,
    Flagged,
    Judge,
    Logged,
    Payer,
    TaskFact,
    TaskMoved,
    TaskNoted,
)
from loopwarden.core.model.forge import Tending
from loopwarden.core.model.lane import Lane
from loopwarden.core.model.ledger import Ledger, apply
from loopwarden.core.model.pace import Pace
from loopwarden.core.model.permissions import rights
from loopwarden.core.model.plan import Plan, Task
from loopwarden.core.model.queue import QueueEntry
from loopwarden.core.model.settings import Settings
from loopwarden.core.model.task import Cause, TaskRecord, TaskState, check_move
from loopwarden.core.model.worker import Worker

CONTEXT = "CONTEXT-AUTONOMY"
# The scopes of the checks that are for every task.
PLAN, CONFIGURATION = "plan", "configuration"


class Stop(NamedTuple):
    """The run is to end, for this reason. Unless it is `now`, workers save first."""

    now: bool
    code: int
    why: str


class Cutoff(NamedTuple):
    """No task is started after this time by the wall clock, or after so many. 0 is no limit."""

    until: float = 0.0
    max_tasks: int = 0


@dataclass
class State:
    """Never changed once `decide` has returned it."""

    settings: Settings
    ledger: Ledger = field(default_factory=Ledger)
    watch: bool = False
    plan_flag: str = ""
    configuration: tuple[str, ...] = ()
    """The paths of the files that settings are read from."""
    running: bool = False
    lanes: tuple[Lane, ...] = ()
    plan: Plan = field(default_factory=Plan)
    version: int = 0
    tasks: Mapping[str, Task] = field(default_factory=dict)
    """The plan's tasks by key, in order."""
    keys: Mapping[str, str] = field(default_factory=dict)
    """Their keys by id."""
    by_need: tuple[str, ...] = ()
    """Their keys, each after all that it waits for."""
    ticking: frozenset[str] = frozenset()
    unticking: frozenset[str] = frozenset()
    ready: tuple[str, ...] = ()
    """The first few tasks that could start."""
    checks_exposed_until: float = 0.0
    queued: int = 0
    baseline_known: bool = False
    worked: bool = False
    told: tuple[str, ...] = ()
    queue: tuple[QueueEntry, ...] = ()
    failed: tuple[tuple[str, str], ...] = ()
    """The last trees that failed, each with its check. One that passes later shows that check to be flaky."""
    pace: Pace = field(default_factory=Pace)
    cutoff: Cutoff = field(default_factory=Cutoff)
    started: frozenset[str] = frozenset()
    """The keys of the tasks that this run has begun, if it has a cutoff."""
    cut_off: str = ""
    """Why no further task is started, once that is so."""
    turned_away: bool = False
    """A task could start but for that."""
    tending: Tending = field(default_factory=Tending)
    judging_due: bool = False
    judges_owed: tuple[Judge, ...] = ()
    """Those that the branch must pass, if the run is to succeed."""
    delayed: Mapping[int, str] = field(default_factory=dict)
    """The lanes and check slots that wait for a node, and what is said of each."""
    payers: Mapping[str, Payer] = field(default_factory=dict)
    """By node."""
    spawned: bool = False
    paused: bool = False
    over_budget: bool = False
    draft_spending: tuple[tuple[float, float], ...] = ()
    """As `Ledger.spending`, for the project's drafts, which no journal holds."""
    stop: Stop | None = None
    drained: Literal["no", "looking", "yes"] = "no"
    counter: int = 0
    alarm: float = 0.0
    wall_lead: float = 0.0
    """How far the wall clock is ahead of `now`."""


class Deciding:
    """A private copy of the state, and the facts and effects decided so far."""

    def __init__(self, state: State, now: float) -> None:
        lanes = tuple(lane.copy() for lane in state.lanes)
        self.state = replace(state, lanes=lanes, queue=tuple(map(replace, state.queue)))
        self.now = now
        self.facts: list[Fact] = []
        self.effects: list[Effect] = []
        self.reschedule = False

    @property
    def wall(self) -> float:
        """For the times in the ledger, and those that a person reads. `now` is for all others."""
        return self.now + self.state.wall_lead

    @property
    def settings(self) -> Settings:
        return self.state.settings

    @property
    def ledger(self) -> Ledger:
        return self.state.ledger

    def record(self, key: str) -> TaskRecord:
        return self.ledger.tasks[key]

    def add(self, fact: Fact) -> None:
        """Whatever the fact, a task that it moves must move as the table allows."""
        before = self.ledger.tasks.get(fact.key) if isinstance(fact, TaskFact) else None
        self.facts.append(fact)
        self.state.ledger = apply(self.ledger, fact, self.wall)
        if before:
            check_move(before.state, self.record(before.key).state)

    def do(self, effect: Effect) -> None:
        self.effects.append(effect)

    def order(self, lane: int, action: Action) -> int:
        ticket = self.serial()
        self.add(EffectOrdered(lane, f"{type(action).__name__} {ticket}"))
        self.do(Do(lane, ticket, action))
        return ticket

    def serial(self) -> int:
        self.state.counter += 1
        return self.state.counter

    def log(self, prefix: str, text: str, lane: Lane | None = None, *, key: str = "") -> None:
        """`key` names the task that the line is about, if that is not the one in the lane."""
        if lane and len(self.state.lanes) > 1:
            text = f"{text} (lane {lane.number})"
        self.add(Logged(prefix, text, key or (lane.key if lane else "")))

    def command(self, *words: str) -> str:
        """One that a person can paste, and that reaches this run."""
        return f"`loopwarden {shlex.join(words)}{self.state.plan_flag}`"

    def once(self, topic: str) -> bool:
        """True the first time, for what is worth one line in the log and no more."""
        if topic in self.state.told:
            return False
        self.state.told = (*self.state.told[-200:], topic)
        return True

    def flag(self, key: str, text: str) -> None:
        if text not in self.record(key).flags and len(self.record(key).flags) < 20:
            self.add(Flagged(key, text))

    def note(self, key: str, text: str) -> None:
        """For the report, among the worker's own notes."""
        self.add(TaskNoted(key, (f"From the supervisor: {text}.",), ()))

    def move(self, key: str, state: TaskState, why: str = "", cause: Cause = "") -> None:
        record = self.record(key)
        if (state, why, cause) != (record.state, record.why, record.cause):
            self.add(TaskMoved(key, state, why, cause))
            self.reschedule = True

    def checks(self, task: Task | None) -> tuple[str, ...]:
        for_all = self.settings.checks + self._kept(CONFIGURATION) + self.state.plan.checks + self._kept(PLAN)
        own = task.checks + self._kept(self.state.keys.get(task.id, "")) if task else ()
        return tuple(dict.fromkeys(for_all + own))

    def command_time(self, task: Task | None) -> int:
        return command_time(self.ledger.check_times, self.checks(task))

    def long_cache(self, task: Task | None) -> bool:
        return self.state.pace.needs_long_cache(self.checks(task), self.ledger.check_times)

    def _kept(self, scope: str) -> tuple[str, ...]:
        return tuple(command for within, command in self.ledger.kept_checks if within == scope)

    def escalates(self, key: str) -> bool:
        last = 0 < self.settings.limits.attempts <= max(self.record(key).attempts, 1)
        return last and self.settings.worker.escalate != ""

    def model(self, key: str, task: Task) -> str:
        worker = self.settings.worker
        return worker.escalate if self.escalates(key) else task.model or worker.model

    @property
    def has_lanes(self) -> bool:
        return self.ledger.run is not None and self.ledger.run.has_lanes

    def window(self, worker: Worker) -> int:
        return min(filter(None, (worker.window, self.settings.context.window)), default=0)

    def percent(self, worker: Worker) -> int:
        window = self.window(worker)
        return min(worker.context.tokens, window) * 100 // window if window else 0


def outdated(d: Deciding, lane: Lane) -> bool:
    return lane.worker is not None and lane.worker.rights != rights(d.settings)
