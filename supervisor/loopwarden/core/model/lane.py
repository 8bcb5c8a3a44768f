"""What the rules know of a lane, split by how long it lasts.

A `Lane` lasts for the run, a `Job` for one task's stay in it, and `Running` for one action. None of
it is stored: it describes live processes, which do not outlive the daemon.
"""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from loopwarden.core.model.actions import Action, Committed, Prepared, Review
from loopwarden.core.model.events import TurnEnd
from loopwarden.core.model.frozen import Frozen
from loopwarden.core.model.plan import Task
from loopwarden.core.model.step import Step, Steps
from loopwarden.core.model.worker import Context, Worker

Phase = Literal["entering", "working", "landing", "queued", "stopping", "stopping-now", "ending"]
Notes = tuple[tuple[str, str], ...]

# When the run stops, the task stays for the next run. When the task is ending, its work is put away.
WINDING_UP: set[Phase] = {"stopping", "stopping-now", "ending"}
# A queued job waits for the merge queue. It is over when its task lands or leaves the lane, or it is wound up.
PHASES: dict[Phase, set[Phase]] = {
    "entering": {"working", "landing", *WINDING_UP},
    "working": {"landing", *WINDING_UP},
    "landing": {"working", "queued", *WINDING_UP},
    "queued": {"landing"},
    "stopping": {"stopping-now", "ending"},
    "stopping-now": {"ending"},
    "ending": set(),
}


@dataclass
class Running:
    """The step whose action is being carried out."""

    step: Step[Any]
    action: Action
    ticket: int
    since: float
    heard_at: float
    """When a reviewer last showed life. A worker keeps its own clock."""
    halted_for: Literal["", "stall", "timeout", "login"] = ""
    aborted: bool = False
    """It was told to end, and its result will not count."""
    insist_at: float = 0.0
    """When a gentle abort becomes a hard one."""


@dataclass
class Submission:
    """What a lane knows of its task's work, from one claim to the next."""

    committed: Committed | None = None
    reviewed: bool = False
    stepped_in: bool = False
    """A person's own turn may have changed files since the work was staged."""
    conflicts: tuple[str, ...] = ()
    written: tuple[str, ...] = ()
    """Files that the task wrote with an editing tool."""
    told_of_stash: bool = False
    unstackable: bool = False


class Loss(NamedTuple):
    """A context that went unsaved, so that the checkpoint must be rebuilt before the work goes on."""

    why: str
    overflowed: bool = False


@dataclass
class Job:
    key: str
    task: Task
    charged_at: float
    phase: Phase = "entering"
    agenda: Steps = ()
    running: Running | None = None
    not_before: float = 0.0
    unbilled: float = 0.0
    configuration_touched_until: float = 0.0
    landing: Submission = field(default_factory=Submission)

    prepared: Prepared | None = None
    found_clean: str = ""
    """In place: the commit that the files matched when the handover began."""
    obstructed_at: float = 0.0
    was_held: bool = False
    """Its work comes from a hold, and not from a worker that was cut off."""

    notes: Notes = ()
    """Sections for the next request for work."""
    carry: tuple[str, ...] = ()
    likely: tuple[str, ...] = ()
    """The files of the last context that this task will probably need."""
    calls: int = 0
    unsent: tuple[Notes, Context] | None = None
    """The notes and the context as they were before the present request, which a hook may yet block."""
    nudged: bool = False
    may_close: bool = False
    """Its worker was stopped in mid-turn, and has heard all that there is to hear."""
    closed: TurnEnd | None = None
    """A closing block that came in answer to a save, and has yet to be acted on."""

    loss: Loss | None = None
    resume: str = ""
    resumed_context: Context | None = None
    """What that conversation holds, if the next process takes up the whole of it."""
    on_reply: str = ""
    """For the log, once the model is seen to have answered."""
    confirmed: bool = False
    confirmation: str = ""
    """The summary that waits for a person's `confirm`."""
    stranded: bool = False
    """Its lane's node was lost, so it must enter the lane again before its next step."""
    losses: int = 0

    def copy(self) -> "Job":
        return replace(self, running=self.running and replace(self.running), landing=replace(self.landing))

    def move(self, phase: Phase) -> None:
        if phase != self.phase and phase not in PHASES[self.phase]:
            raise AssertionError(f"a job cannot go from {self.phase} to {phase}")
        self.phase = phase

    def push(self, *steps: Step[Any]) -> None:
        self.agenda = steps + self.agenda

    def note(self, section: str, body: str = "") -> None:
        self.notes = (*(note for note in self.notes if note[0] != section), (section, body))

    @property
    def id(self) -> str:
        return self.task.id

    @property
    def winding_up(self) -> bool:
        return self.phase in WINDING_UP

    @property
    def halted_for(self) -> str:
        return self.running.halted_for if self.running else ""

    @property
    def aborted(self) -> bool:
        return self.running is not None and self.running.aborted


class PreviousTask(Frozen):
    """The task that a lane's worker finished last."""

    key: str
    task: Task
    committed: Committed
    summary: str
    carryover: tuple[str, ...]
    checkpoint: str = ""


class EarlyHandshake(Frozen):
    """See `core/context/early.py`."""

    next_key: str
    promised: tuple[str, ...]
    ticket: int
    """0 once it is answered."""
    asked_at: float
    answer: TurnEnd | None = None


@dataclass
class Lane:
    number: int
    worker: Worker | None = None
    previous: PreviousTask | None = None
    early: EarlyHandshake | None = None
    job: Job | None = None
    last_key: str = ""
    """Whose money a late charge is."""
    plan_touched_until: float = 0.0
    """Until then, a change to the plan is taken for the worker's."""
    node: str = ""
    """Of the cluster, while it has a process on one."""

    def copy(self) -> "Lane":
        return replace(self, worker=self.worker and self.worker.copy(), job=self.job and self.job.copy())

    @property
    def key(self) -> str:
        return self.job.key if self.job else ""

    @property
    def id(self) -> str:
        return self.job.id if self.job else ""

    @property
    def running(self) -> Running | None:
        return self.job.running if self.job else None

    @property
    def reviewer(self) -> int:
        """The generation of the reviewer that is at work, or 0."""
        action = self.running.action if self.running else None
        return action.generation if isinstance(action, Review) else 0

    @property
    def at_work(self) -> bool:
        """Its worker or its reviewer is in a turn that a halt would end."""
        in_turn = self.worker and self.worker.state in ("working", "saving", "handshaking")
        return bool(self.reviewer or in_turn)
