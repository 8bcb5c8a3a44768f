"""What happened, as the journal stores it.

A class's name and fields are the stored format. Once a format is released, a new class or field
needs a new journal version, and a field needs a default or a migration.
"""

from typing import Literal

from loopwarden.core.model.events import Claim, UsageWindow
from loopwarden.core.model.frozen import Frozen
from loopwarden.core.model.task import Cause, Ending, Repair, TaskState

Judge = Literal["final-checks", "review"]


class Payer(Frozen):
    """The account that the calls are charged to. It holds no secret, and names no person."""

    kind: Literal["api-key", "subscription", "cloud", "gateway", "mixed", "unknown"] = "unknown"
    name: str = ""
    variable: str = ""
    """The one that holds its credential, which a running supervisor cannot be given anew."""
    gateway: str = ""
    """The host that calls go through, if it is not the provider's own."""
    unused_subscription: bool = False


class RunStarted(Frozen):
    pid: int
    tag: str
    plan: str
    branch: str
    workspace: str
    merge: str
    rungs: tuple[int, int, int]
    payer: Payer = Payer()

    @property
    def has_lanes(self) -> bool:
        return self.workspace == "worktree"

    @property
    def is_repository(self) -> bool:
        return self.workspace != "plain"


class RunEnded(Frozen):
    code: int
    why: str


class TaskListed(Frozen):
    key: str
    id: str
    title: str
    title_hash: str
    digest: str
    context: str = ""


class TaskDelisted(Frozen):
    key: str


class PlanOrdered(Frozen):
    keys: tuple[str, ...]


class TaskMoved(Frozen):
    key: str
    state: TaskState
    why: str = ""
    cause: Cause = ""


class TaskStarted(Frozen):
    key: str
    lane: int
    text: str = ""
    """The task as the plan gave it. Format 1 did not record it."""


class LanePlaced(Frozen):
    """On a node of the cluster. A check slot counts as a lane."""

    lane: int
    node: str
    epoch: int


class PayerLearned(Frozen):
    """From the nodes that have had a lane so far."""

    payer: Payer


class TaskPlaced(Frozen):
    """With no node, it is back on this machine."""

    key: str
    node: str


class TaskBased(Frozen):
    key: str
    base: str


class TaskClaimed(Frozen):
    key: str
    claim: Claim


class TaskReturned(Frozen):
    """Sent back to its worker. `attempt` says that this begins a new attempt."""

    key: str
    feedback: str
    attempt: bool = False
    review: bool = False


class AttemptFailed(Frozen):
    key: str
    attempt: int
    why: str
    output: str


class ReviewLapsed(Frozen):
    key: str


class TaskEnding(Frozen):
    key: str
    ending: Ending


class WorkShelved(Frozen):
    key: str
    ref: str
    command: str
    resumes: bool


class TaskRetried(Frozen):
    """A person's fresh start, and the only thing that refills a task's limits."""

    key: str


class TaskCorrected(Frozen):
    key: str
    text: str


class TaskReleased(Frozen):
    """Its commit waits in the merge queue and is kept at `ref`, while its lane goes on to another task."""

    key: str
    commit: str
    base: str
    flags: tuple[str, ...]
    ref: str
    command: str


class CheckFlaked(Frozen):
    key: str
    command: str


class ChecksPassed(Frozen):
    """With no tree, every earlier pass is forgotten."""

    tree: str
    commands: tuple[str, ...]


class ChecksListed(Frozen):
    """All that the plan and the configuration ask for, each after its scope: see `core/tasks/kept_checks.py`."""

    checks: tuple[tuple[str, str], ...]


class ChecksKept(Frozen):
    """All that hold although a worker took them out, in the same form."""

    checks: tuple[tuple[str, str], ...]


class CheckTimed(Frozen):
    """It took longer than ever before."""

    command: str
    seconds: float


class ChecksExposed(Frozen):
    """This task's worker may be editing the files that list the checks. With no key, that is over."""

    key: str


class RepairAdded(Frozen):
    key: str
    repair: Repair


class TaskRejected(Frozen):
    """Its work has been reverted."""

    key: str
    reason: str


class JudgesChosen(Frozen):
    """What the whole branch must pass when the queue empties."""

    judges: tuple[Judge, ...]


class BranchJudged(Frozen):
    judge: Judge
    commit: str
    tree: str
    fault: str = ""
    """The failing check's output, or the reviewer's findings. Nothing means that it passed."""
    commands: tuple[str, ...] = ()
    culprit: str = ""
    """The id of the task with which the check began to fail."""


class RequestChanged(Frozen):
    number: int
    url: str
    state: Literal["draft", "ready", "closed", "merged"]


class CommentHeard(Frozen):
    id: str
    post: str = ""
    """Its key, if it is one of ours."""


class CiJudged(Frozen):
    commit: str
    verdict: Literal["passed", "absent", "failed", "cancelled", "overdue"]
    jobs: tuple[str, ...] = ()
    """Those that did not pass."""


class LandingIntended(Frozen):
    key: str
    commit: str
    checks: int
    flags: tuple[str, ...]


class CommitMeasured(Frozen):
    """How many files and lines a commit changed as it landed."""

    key: str
    commit: str
    files: int
    added: int
    removed: int


class TaskLanded(Frozen):
    key: str


class TaskLandedInPart(Frozen):
    """Its checked work is on the branch, and its claim names what only the owner can supply."""

    key: str


class TaskNoted(Frozen):
    key: str
    notes: tuple[str, ...]
    follow_ups: tuple[str, ...]


class TaskAsked(Frozen):
    key: str
    question: str
    rights: tuple[str, ...] | None = None
    """What the worker could do at the time. Format 1 did not record it."""


class TaskAnswered(Frozen):
    key: str
    text: str


class Denied(Frozen):
    key: str
    what: str
    remedy: str


class Flagged(Frozen):
    key: str
    text: str


class Spent(Frozen):
    key: str
    usd: float = 0.0
    seconds: float = 0.0
    included: bool = False
    """A subscription paid for it, so the dollars are list prices and no bill."""


class AllowanceRead(Frozen):
    windows: tuple[UsageWindow, ...] = ()
    extra: bool = False
    extra_until: float = 0.0
    """The end of the last spell of extra usage, whatever the latest call was."""


class WorkerCrashed(Frozen):
    key: str


class FailureNoted(Frozen):
    """One of no known kind, which is this task's until another meets it too."""

    key: str
    signature: str
    seconds: float
    """The time that the task had used before it."""
    last: bool
    """It used the last restart or round."""
    review: bool


class TaskExcused(Frozen):
    """Its failures with this signature were the run's."""

    key: str
    signature: str


class ContextCycled(Frozen):
    key: str
    progress: str
    hook_reason: str = ""


class CarryoverAdded(Frozen):
    """What a worker said was missing when it blocked a clear."""

    key: str
    items: tuple[str, ...]


class WaitBegan(Frozen):
    until: float
    kind: str
    why: str
    for_reset: bool = False
    """The API said when it would answer again, so an outage counts only from then."""


class WaitEnded(Frozen):
    recovered: bool
    """The API has answered again, so the next backoff starts small."""


class ClockJumped(Frozen):
    """The stored times from which a duration is counted move with the wall clock."""

    seconds: float


class Steered(Frozen):
    """No text forgets all earlier steering."""

    text: str


class BaselineChecked(Frozen):
    failure: str


class Logged(Frozen):
    prefix: str
    text: str
    key: str = ""
    """The task that it is about, if any. Format 1 did not record it."""


class EffectOrdered(Frozen):
    lane: int
    effect: str


class ContextMeasured(Frozen):
    lane: int
    key: str
    tokens: int
    window: int


class ContextActed(Frozen):
    """`action` is keep, compact, self-compact, rewind or clear; or end, when it goes with a task that did not land."""

    lane: int
    key: str
    action: str


# History for people to read. It changes no state, so recovery skips it and old entries are pruned.
History = Logged | EffectOrdered | ContextMeasured | ContextActed

_Moves = (
    TaskMoved | TaskStarted | TaskClaimed | TaskReturned | LandingIntended | TaskLanded | TaskLandedInPart
)
_Work = TaskListed | TaskDelisted | TaskBased | TaskEnding | WorkShelved | CarryoverAdded | TaskReleased
_Limits = Spent | WorkerCrashed | ContextCycled | ReviewLapsed | TaskRetried | FailureNoted | TaskExcused
_WithOwner = TaskAsked | TaskAnswered | TaskCorrected | TaskNoted | Denied | Flagged | CheckFlaked
_Others = AttemptFailed | CommitMeasured | RepairAdded | TaskRejected | TaskPlaced
TaskFact = _Moves | _Work | _Limits | _WithOwner | _Others
_Waits = WaitBegan | WaitEnded | ClockJumped | AllowanceRead
_Checks = BaselineChecked | ChecksPassed | ChecksListed | ChecksKept | ChecksExposed | CheckTimed
_Forge = RequestChanged | CommentHeard | CiJudged
_Run = RunStarted | RunEnded | PlanOrdered | LanePlaced | PayerLearned
RunFact = _Forge | _Run | _Waits | Steered | _Checks | JudgesChosen | BranchJudged
Fact = RunFact | TaskFact | History
