"""What a lane can be asked to do, each beside what it gives back. Every one is safe to repeat."""

from dataclasses import field

from loopwarden.core.model.checkpoint import Checkpoint
from loopwarden.core.model.events import Capabilities, Claim, Failure, Purpose, Refused, Rewound, TurnEnd
from loopwarden.core.model.forge import Tend, Tended, TendFailed
from loopwarden.core.model.frozen import Frozen
from loopwarden.core.model.plan import Task


class Prompt(Frozen):
    """The name of a template, its fields, and the templates to append, each with its `$body`."""

    template: str
    fields: dict[str, str] = field(default_factory=dict)
    sections: tuple[tuple[str, str], ...] = ()


class Prepare(Frozen):
    """Make the lane ready. With a `base`, the task was interrupted there and its files stay."""

    key: str
    task: Task
    base: str
    restore: str
    """The ref of held work to take up, if it changed a file."""
    was_held: bool = False
    found_clean: str = ""
    """From `RecordCleanTree`: whatever has changed since is the last worker's doing."""


class Prepared(Frozen):
    base: str = ""
    moved: tuple[str, ...] = ()
    """Files that others changed since this lane last saw them."""
    notes: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    """Which of /sessionwrite and /sessionread the project has."""
    obstacle: str = ""
    afresh: bool = False
    """The lane had to be made anew, so no interrupted work is in it."""
    conflicts: tuple[str, ...] = ()
    unmarked: tuple[str, ...] = ()
    subjects: tuple[str, ...] = ()
    likely: tuple[str, ...] = ()
    """Files that the task will probably need."""
    followed: bool = False
    """The run branch has just taken in commits of the user's, which no check has seen."""


class Spawn(Frozen):
    generation: int
    model: str
    resume: str = ""
    command_time: int = 0
    long_cache: bool = False


class Spawned(Frozen):
    pid: int
    capabilities: Capabilities = field(default_factory=Capabilities)


class Converse(Frozen):
    prompt: Prompt
    purpose: Purpose
    anchor: bool = False
    allow: tuple[str, ...] = ()


class Compact(Frozen):
    prompt: Prompt


class Clear(Frozen):
    pass


class Cleared(Frozen):
    emptied: bool


class Rewind(Frozen):
    pass


class Bookmark(Frozen):
    pass


class Bookmarked(Frozen):
    point: str
    """Where a new process can take up the whole conversation, if anywhere."""


class EndWorker(Frozen):
    """Waits for every worker that the lane has dismissed to be gone."""


class RecordCleanTree(Frozen):
    """The last worker may yet change the files."""


class CleanTreeRecorded(Frozen):
    commit: str
    """In place, the one that the files match, if they do."""


class Inspect(Frozen):
    """Look at the checkpoint and at git.

    The checkpoint's table of files is completed from git. `keep` stores a copy, if a save wrote it.
    `rebuild` is for a worker past saving: it adds `decisions`, and stores that.
    """

    base: str
    keep: bool = False
    rebuild: bool = False
    decisions: tuple[str, ...] = ()


class Inspected(Frozen):
    checkpoint: Checkpoint
    changed: tuple[str, ...]
    tree: str
    problem: str = ""
    """Why the file in the lane does not count as a save."""
    saved_as: str = ""
    folder: str = ""


class Shelve(Frozen):
    """Snapshot the work to a ref. With `reset`, the files and the checkpoint then start over."""

    key: str
    label: str
    base: str
    reset: bool
    keep_decisions: bool = False
    again: bool = False
    """A run that died may have done it already, so a lane with no changes means the last snapshot."""


class Shelved(Frozen):
    ref: str = ""
    command: str = ""
    stashes: tuple[str, ...] = ()
    """The refs that keep what the worker had stashed."""
    commits: tuple[str, ...] = ()
    """The refs that keep commits of the worker's whose changes its files lacked."""


class Commit(Frozen):
    """Quiet the worker and make the candidate commit, on the run branch's tip if `rebase` and there is a need."""

    task: Task
    claim: Claim
    base: str
    checks: tuple[str, ...]
    rebase: bool
    conflicts: tuple[str, ...] = ()
    written: tuple[str, ...] = ()
    told_of_stash: bool = False
    unstackable: bool = False
    """The merge queue could not build its last commit on newer work."""


class Committed(Frozen):
    base: str
    commit: str = ""
    """Empty when nothing changed."""
    tree: str = ""
    files: tuple[str, ...] = ()
    sizes: tuple[int, ...] = ()
    symbols: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    moved: tuple[str, ...] = ()
    conflicts: tuple[str, ...] = ()
    unmarked: tuple[str, ...] = ()
    """The conflicts that no marker shows: binary, deleted or renamed files."""
    rivals: tuple[str, ...] = ()
    """The tasks, or else the commits, that made the other side of new conflicts."""
    stashed: bool = False
    """Nothing was built, since the worker may have forgotten part of its work in a stash."""
    redundant: bool = False
    """It changed something, but newer work has made the same change."""
    refusal: str = ""
    """The output of a commit hook that said no."""
    refused: tuple[Refused, ...] = ()
    """What the sandbox kept that hook from doing."""
    for_owner: str = ""
    """What the log adds to the refusal's first line: its telling words, or what only the owner can do."""


class Stack(Frozen):
    """Make a task's commit, whose parent is `base`, again on another. With no `onto`, on the run branch's tip."""

    commit: str
    base: str
    onto: str
    tree: str = ""
    """The commit's, unless an earlier run made it, and git may have pruned it since."""


class Stacked(Frozen):
    """A candidate. Without a `parent` there is none, since the two conflict."""

    parent: str = ""
    commit: str = ""
    """Empty when it changes nothing there."""
    tree: str = ""
    moved: int = 0
    """How many files differ between the old parent and the new."""

    @property
    def tip(self) -> str:
        return self.commit or self.parent


class Check(Frozen):
    """In a slot, on a clean checkout of `commit`. In place, on the files, which that commit holds."""

    commands: tuple[str, ...]
    commit: str
    base: str
    keep_changes: bool = False
    """What the checks do to tracked files is kept, as a formatter's work should be."""
    reruns: int = 0
    lane: int = 0
    """Names the file that keeps the whole of a failure's output."""


class Checked(Frozen):
    failed: str = ""
    how: str = ""
    output: str = ""
    gist: str = ""
    """The most telling line of the output, in brackets, for the log."""
    altered: tuple[str, ...] = ()
    """Tracked files that the checks themselves changed."""
    kept: str = ""
    """The ref that holds what was tidied away, if a person may have made some of it."""
    refused: tuple[Refused, ...] = ()
    amended: Stacked | None = None
    """The commit with the checks' changes, if they were to be kept."""
    flaky: tuple[str, ...] = ()
    """Those that failed and then passed."""
    tree: str = ""
    seconds: float = 0.0
    ignored: tuple[str, ...] = ()
    """What git ignores in the slot, after a failure."""
    times: tuple[tuple[str, float], ...] = ()
    """The seconds of each command that came to its own end."""
    uninstalled: tuple[str, ...] = ()
    """After a failure, the manifests that the commit changed, if there is no `setup` to install from them."""
    set_up: bool = False
    """`setup` had to run first."""
    overwritten: tuple[str, ...] = ()
    """Files outside the task's work that a check changed, if it failed and then passed."""

    @property
    def headline(self) -> str:
        return f"`{self.failed}` {self.how}{self.gist}"

    @property
    def report(self) -> str:
        return f"`{self.failed}` {self.how}:\n{self.output}" if self.failed else ""


class Adopt(Frozen):
    """Make the lane's files, which `own` holds, those of the candidate that failed, as changes to its parent."""

    own: str
    candidate: Stacked
    ignored: tuple[str, ...]


class Adopted(Frozen):
    moved: tuple[str, ...] = ()
    uncommitted: tuple[str, ...] = ()
    """What git ignores in the lane, and the slot did not have."""
    kept: str = ""


class Release(Frozen):
    """Keep this commit on a ref, so that the lane can go on to another task."""

    commit: str


class Released(Frozen):
    ref: str
    command: str
    checkpoint: str = ""
    kept: str = ""


class Revert(Frozen):
    """Undo these commits in the lane's files, in this order."""

    commits: tuple[str, ...]


class Reverted(Frozen):
    obstacle: str = ""
    subject: str = ""
    """Of the first of them."""


class ReadBranch(Frozen):
    """Take in the user's commits, and find the run's work. In place, it begins with the oldest of `landed`."""

    landed: tuple[str, ...]


class BranchRead(Frozen):
    tip: str
    tree: str
    base: str
    """The work is what differs from this."""
    commits: tuple[str, ...]
    """The one before the work, and then each up to the tip. There are none if the user has all the work."""
    notes: tuple[str, ...] = ()


class Review(Frozen):
    generation: int
    task: Task
    base: str
    commit: str
    sections: tuple[tuple[str, str], ...] = ()
    template: str = "review"


class RereadPlan(Frozen):
    pass


class Land(Frozen):
    commit: str
    base: str
    own: str = ""
    """The commit that the files of the task's lane hold."""


class AwaitBranch(Frozen):
    """Until nobody has the run branch checked out, for at most so long, unless that is 0."""

    seconds: float


class Landed(Frozen):
    checkpoint: str = ""
    obstacle: str = ""
    moved: bool = False
    """The branch is no longer at the base, so nothing landed."""
    kept: str = ""
    diffstat: tuple[int, int, int] | None = None
    """The commit's files, and its lines added and removed."""


class Done(Frozen):
    """The result of an action that has nothing more to say."""


class Broke(Frozen):
    """Any action's answer when the machine or the set-up failed it, and the run cannot go on."""

    why: str
    code: int = 1


WorkerAction = Spawn | Converse | Compact | Clear | Rewind | Bookmark | EndWorker | Review
FileAction = Prepare | RecordCleanTree | Inspect | Shelve | Commit | Check | Adopt | Release | Revert
Action = WorkerAction | FileAction | RereadPlan | Stack | Land | AwaitBranch | ReadBranch | Tend
WorkerResult = Spawned | TurnEnd | Failure | Cleared | Rewound | Bookmarked
FileResult = Prepared | CleanTreeRecorded | Inspected | Shelved | Committed | Checked | Adopted | Released
Result = (
    WorkerResult | FileResult | Reverted | Stacked | Landed | BranchRead | Tended | TendFailed | Done | Broke
)
