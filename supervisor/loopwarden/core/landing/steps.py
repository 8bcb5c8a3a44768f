"""A lane's part in a landing: from a claim to a commit in the merge queue, and back if that fails."""

from loopwarden.core.context import early
from loopwarden.core.landing.outcome import as_previous
from loopwarden.core.landing.review import ReviewStep
from loopwarden.core.model import actions, facts
from loopwarden.core.model.lane import Job, Lane
from loopwarden.core.model.queue import QueueEntry
from loopwarden.core.model.state import Deciding
from loopwarden.core.model.step import Step, Steps
from loopwarden.core.model.task import TaskRecord
from loopwarden.core.model.wording import bullets, counted, some
from loopwarden.core.work import checks
from loopwarden.core.work.attempts import FailStep, fail_attempt, send_back
from loopwarden.core.work.denials import sandbox_refused
from loopwarden.core.work.entry import tell_moved, tell_unmarked

_FILES_REMEMBERED = 300


def landing_steps(d: Deciding, job: Job) -> Steps:
    """A step that finds fault sends the task back, which empties the agenda. `queue.py` does the rest."""
    if d.settings.review.enabled and not job.landing.reviewed and not d.record(job.key).is_plain_revert:
        # A review takes minutes, so it comes before the queue. Once it approves, the steps below follow.
        return CommitStep(rebase=False), CheckStep(), ReviewStep()
    return CommitStep(rebase=True), EnqueueStep()


def look_ahead(d: Deciding, lane: Lane, job: Job, committed: actions.Committed) -> None:
    """The work is about to be queued, so the worker's fate can be settled meanwhile."""
    if not lane.worker or job.aborted or not job.running or job.running.step != CommitStep(rebase=True):
        return
    context = lane.worker.context
    written = {path: size // 4 for path, size in zip(committed.files, committed.sizes, strict=True)}
    context.read = tuple((dict(context.read) | written).items())[-_FILES_REMEMBERED:]
    early.ask(d, lane, job, as_previous(d, job, committed))


def _needs_no_change(record: TaskRecord) -> bool:
    """The worker gave a reason, or all that it could do has landed before."""
    return bool(record.landed_in_part or (record.claim and (record.claim.no_change or record.claim.unmet)))


class CommitStep(Step[actions.Committed]):
    binding = True
    rebase: bool

    def begin(self, d: Deciding, lane: Lane, job: Job) -> actions.Action | None:
        record = d.record(job.key)
        assert record.claim
        job.landing.stepped_in = False
        entry, checks = job.landing, d.checks(job.task)
        left = entry.conflicts, entry.written, entry.told_of_stash, entry.unstackable
        return actions.Commit(job.task, record.claim, record.base, checks, self.rebase, *left)

    def end(self, d: Deciding, lane: Lane, job: Job, result: actions.Committed) -> None:
        record, marked = d.record(job.key), job.landing.conflicts
        if result.base != record.base:
            d.add(facts.TaskBased(job.key, result.base))
        if result.moved and not result.conflicts:
            d.log("GIT", rebased(job.id, len(result.moved)), lane)
        job.landing.committed, job.landing.conflicts = result, result.conflicts
        tell_moved(lane, result.moved)
        tell_unmarked(d, job, result.unmarked)
        for refused in result.refused:
            sandbox_refused(d, job.key, lane, refused, "a commit hook")
        if not job.aborted:
            _judge_commit(d, lane, job, result, marked)


def rebased(task_id: str, files: int) -> str:
    return f"{task_id} is rebased on newer work, which changed {counted(files, 'file')}."


def _judge_commit(
    d: Deciding, lane: Lane, job: Job, result: actions.Committed, marked: tuple[str, ...]
) -> None:
    """Every reason why a commit goes no further. `marked` had conflicts when the worker was last asked."""
    if result.stashed:
        text = f"The worker on {job.id} left a stash. It is asked whether that belongs to the work."
        d.log("GIT", text, lane)
        job.landing.told_of_stash = True
        send_back(d, job, "stashed", "")
    elif result.conflicts and set(result.conflicts) <= set(marked) and not result.moved:
        why = f"conflict markers remain in {some(result.conflicts)}"
        fail_attempt(d, lane, job, why, "conflict", bullets(result.conflicts))
    elif result.conflicts:
        names = some(result.conflicts)
        other = f" The other side is from {some(result.rivals)}." if result.rivals else ""
        text = f"{job.id} conflicts with newer work in {names}. It goes back to the worker.{other}"
        d.log("GIT", text, lane)
        send_back(d, job, "conflict", bullets(result.conflicts))
    elif result.refusal:
        parts = (result.refusal.splitlines()[0].rstrip(":."), result.for_owner.rstrip("."))
        why = f"the commit was refused ({': '.join(filter(None, parts))})"
        fail_attempt(d, lane, job, why, "hook-refused", result.refusal)
    elif not (result.files or result.redundant or _needs_no_change(d.record(job.key))):
        why = "it claimed completion, but nothing changed and it gave no reason"
        fail_attempt(d, lane, job, why, "no-change")
    else:
        look_ahead(d, lane, job, result)


class CheckStep(Step[actions.Checked]):
    """Before a review, so that no reviewer is paid to read work that fails."""

    def begin(self, d: Deciding, lane: Lane, job: Job) -> actions.Action | None:
        own = job.landing.committed
        assert own
        commands = checks.unpassed(d, job.task, own.tree)
        return checks.check(d, commands, own.commit, own.base, lane.number) if commands else None

    def end(self, d: Deciding, lane: Lane, job: Job, result: actions.Checked) -> None:
        own = job.landing.committed
        assert own and job.running and isinstance(job.running.action, actions.Check)
        checks.note_run(d, job.key, job.running.action.commands, result, lane)
        checks.note_kept(d, job.key, result.kept, lane)
        if result.failed:
            job.agenda = failure_steps(actions.Stacked(own.base, own.commit, own.tree), result)
        elif not result.altered:
            checks.note_pass(d, own.tree, job.running.action.commands)


class EnqueueStep(Step[None]):
    def begin(self, d: Deciding, lane: Lane, job: Job) -> actions.Action | None:
        assert job.landing.committed
        d.state.queue += (QueueEntry(job.key, job.task, lane.number, job.landing.committed),)
        job.move("queued")
        return None


def failure_steps(candidate: actions.Stacked, failure: actions.Checked) -> Steps:
    return AdoptStep(failure.amended or candidate, failure.ignored), FailStep(failure)


class AdoptStep(Step[actions.Adopted]):
    """The worker must see what failed: its work on the newest base, with whatever a formatter made of it."""

    binding = True
    candidate: actions.Stacked
    ignored: tuple[str, ...]

    def begin(self, d: Deciding, lane: Lane, job: Job) -> actions.Action | None:
        own = job.landing.committed
        assert own
        return actions.Adopt(own.commit or own.base, self.candidate, self.ignored) if d.has_lanes else None

    def end(self, d: Deciding, lane: Lane, job: Job, result: actions.Adopted) -> None:
        if self.candidate.parent != d.record(job.key).base:
            d.add(facts.TaskBased(job.key, self.candidate.parent))
        tell_moved(lane, result.moved)
        checks.note_kept(d, job.key, result.kept, lane)
        if result.uncommitted:
            job.note("uncommitted", bullets(result.uncommitted))
        if result.uncommitted and d.once(f"uncommitted {job.key}"):
            text = f"The checks run on a clean checkout, which lacks what git ignores in the lane of {job.id}"
            remedy = "If they need that, have `setup` make it or name it in git.copy."
            d.log("CHECK", f"{text} ({some(result.uncommitted)}). {remedy}", lane)
