"""A task's life: its states, the moves between them, and all that is remembered of it."""

from typing import Literal, NamedTuple

from loopwarden.core.model.events import Claim
from loopwarden.core.model.frozen import Frozen

TaskState = Literal["queued", "running", "verifying", "landing", "done", "held", "failed", "skipped"]
# Who or what put a task in its state, which decides what takes it out again.
Cause = Literal["", "plan", "dependency", "user", "worker", "confirm", "limit", "unmet", "rejected"]
# What a task that is not in the plan is for.
Origin = Literal["final-checks", "review", "revert", "ci", "comment"]

ACTIVE: frozenset[TaskState] = frozenset({"running", "verifying", "landing"})
FINISHED: frozenset[TaskState] = frozenset({"done", "skipped"})

_AT_REST: set[TaskState] = {"queued", "done", "held", "failed", "skipped"}
MOVES: dict[TaskState, set[TaskState]] = {
    "queued": {"running", "done", "held", "skipped"},
    "running": {"verifying", *_AT_REST},
    "verifying": {"running", "landing", *_AT_REST},
    "landing": {"done", "held", "verifying"},
    "done": {"queued", "skipped"},
    "held": {"queued", "done", "skipped"},
    "failed": {"queued", "done", "skipped"},
    "skipped": {"queued", "done", "held"},
}


def check_move(before: TaskState, after: TaskState) -> None:
    if after != before and after not in MOVES[before]:
        raise AssertionError(f"a task cannot go from {before} to {after}")


class Ending(Frozen):
    """Where a task goes once its work is out of the lane."""

    state: TaskState
    why: str
    cause: Cause = ""
    resumes: bool = False
    """Its next start takes up its work, as it does after any hold."""


class Repair(Frozen):
    """A task that the journal holds, and not the plan."""

    origin: Origin
    id: str
    title: str
    text: str
    checks: tuple[str, ...] = ()
    target: str = ""
    """The key of the task at fault, or of the one to revert."""
    commits: tuple[str, ...] = ()
    """Those to revert, newest first."""
    reason: str = ""
    """With this from the owner, the reverted task is done again."""
    comment: str = ""
    """The id of the comment that asked for it."""
    thread: int = 0
    author: str = ""


class Question(NamedTuple):
    """What a worker needed of the owner. An answer that nobody asked for has no `text`."""

    text: str
    answer: str = ""


class Part(NamedTuple):
    """Work that landed while some of the task was left for the owner."""

    commit: str
    summary: str
    checks: int
    at: float


class Waiting(NamedTuple):
    """A commit in the merge queue, whose task has no lane."""

    at: float
    commit: str
    base: str
    flags: tuple[str, ...]


class Denial(NamedTuple):
    what: str
    remedy: str
    """The command that would permit it, if there is one."""


class TaskRecord(NamedTuple):
    """A tuple, since every fact copies one, and a frozen dataclass copies ten times as slowly."""

    key: str
    """Ours, and lasting: the id and the title are the plan's, and may change."""
    id: str = ""
    title: str = ""
    title_hash: str = ""
    digest: str = ""
    context: str = ""
    state: TaskState = "queued"
    why: str = ""
    cause: Cause = ""
    ending: Ending | None = None
    gone_at: float = 0.0
    """When it left the plan, or 0 while it is there."""
    forced: bool = False
    """`retry` overrides what the plan's box says."""

    lane: int = 0
    base: str = ""
    attempts: int = 0
    feedback: str = ""
    hook_reason: str = ""
    """What a hook told the present context, which one that replaces it must hear too."""
    claim: Claim | None = None
    candidate: str = ""
    released: Waiting | None = None
    flaky: tuple[str, ...] = ()
    shelf: str = ""
    """The ref that keeps its unlanded work."""
    shelf_command: str = ""
    shelf_resumes: bool = False
    """The next start takes that work up again."""
    corrections: tuple[str, ...] = ()
    carryover: tuple[str, ...] = ()
    """Facts that only an earlier context held, for each context that works on it."""

    landed: bool = False
    landed_as: tuple[str, str] = ("", "")
    """Its digest and its context at that time."""
    unwanted: bool = False
    """The owner rejected it without a reason, and has not retried it."""
    commit: str = ""
    checks: int = 0
    flags: tuple[str, ...] = ()
    finished_at: float = 0.0

    usd: float = 0.0
    usd_forgiven: float = 0.0
    seconds: float = 0.0
    crashes: tuple[float, ...] = ()
    excused: frozenset[str] = frozenset()
    """The signatures of the failures that it was not blamed for, since another task met them too."""
    progress: str = ""
    idle_cycles: int = 0
    reviews: int = 0
    notes: tuple[str, ...] = ()
    follow_ups: tuple[str, ...] = ()
    denials: tuple[Denial, ...] = ()
    """What was refused since it last started."""
    questions: tuple[Question, ...] = ()
    asking: bool = False
    """No worker has taken it up since its last question."""
    held_for: str = ""
    """Why it was last put aside, if that was for no question."""
    held_digest: str = ""
    held_rights: tuple[str, ...] | None = None
    """What a worker could do when it last asked, where that is known."""
    parts: tuple[Part, ...] = ()
    repair: Repair | None = None
    rejection: str = ""
    """Why the owner had its last work reverted."""
    node: str = ""
    """Of the cluster, where it last ran."""

    @property
    def landed_in_part(self) -> bool:
        """Since it last landed whole, which leaves no question open."""
        return bool(self.parts and self.questions)

    @property
    def commits(self) -> tuple[str, ...]:
        """Those that landed, newest first."""
        return tuple(filter(None, (self.commit, *(part.commit for part in reversed(self.parts)))))

    @property
    def is_plain_revert(self) -> bool:
        """Git does it, and no worker, unless the owner has said how to get past an obstacle."""
        return self.repair is not None and self.repair.origin == "revert" and not self.answered

    @property
    def answered(self) -> bool:
        return any(question.answer for question in self.questions)
