"""A task's way into a lane, and its way out when it does not land."""

from loopwarden.core.model import facts
from loopwarden.core.model.actions import Action, Checked, Prepare, Prepared, Shelve, Shelved
from loopwarden.core.model.effects import Notify
from loopwarden.core.model.lane import Job, Lane, Loss
from loopwarden.core.model.state import Deciding
from loopwarden.core.model.step import Step
from loopwarden.core.model.task import Ending, TaskRecord
from loopwarden.core.model.wording import bullets, some, span
from loopwarden.core.tasks.budget import bill
from loopwarden.core.tasks.intake import settle
from loopwarden.core.work import checks

_LOOK_AGAIN = 1.0
_OUTCOMES = {"failed": "failed", "held": "is held", "queued": "starts again"}


def vacate(d: Deciding, lane: Lane) -> None:
    """The worker, and a handshake under way, stay for the lane's next task."""
    assert lane.job
    bill(d, lane.job)
    lane.job, d.reschedule = None, True


def obstructed(d: Deciding, lane: Lane, job: Job, obstacle: str) -> None:
    """Wait for the user to move something that is in the way, and say so once."""
    patience = d.settings.limits.person
    if not job.obstructed_at:
        job.obstructed_at = d.now
        d.log("WAIT", f"{job.id} waits: {obstacle}.", lane)
        d.do(Notify("wait", job.id, f"{job.id} waits: {obstacle}."))
    elif patience and d.now - job.obstructed_at > patience:
        settle(d, job.key, Ending("held", f"it waited {span(patience)}: {obstacle}", "worker"))
    job.agenda, job.not_before = (), d.now + _LOOK_AGAIN


def call_owner(d: Deciding, record: TaskRecord, headline: str, lane: Lane | None) -> None:
    """A task has failed or is held. The first line ends with the one command that always moves it on."""
    verb = "confirm" if record.cause == "confirm" else "retry"
    lines = [f"{headline} Next: {d.command(verb, record.id)}."]
    if record.is_plain_revert:
        lines += record.why.splitlines()[1:]
    if permits := [f"`{denial.remedy}`" for denial in record.denials if denial.remedy]:
        lines.append(f"To permit what {record.id} was refused, first run {' and '.join(permits)}.")
    if record.asking:
        by_hand = " If you do the rest yourself, tick its box." if record.cause == "unmet" else ""
        text = f"To queue {record.id} with an answer, run {d.command('answer', record.id, 'TEXT')}.{by_hand}"
        lines.append(text)
    for line in lines:
        d.log("TASK", line, lane, key=record.key)
    d.do(Notify("failure" if record.state == "failed" else "hold", record.id, "\n".join(lines)))


def tell_moved(lane: Lane, moved: tuple[str, ...]) -> None:
    if moved and lane.worker and not lane.worker.context.fresh:
        # Not a note of the job's: after a rebase that lands, the next prompt is for another task.
        lane.worker.context.moved = tuple(dict.fromkeys(lane.worker.context.moved + moved))[:100]


def tell_unmarked(d: Deciding, job: Job, paths: tuple[str, ...]) -> None:
    """Nothing shows whether such a conflict was settled, and one side's version undoes the other's."""
    if paths:
        job.note("unmarked", bullets(paths))
        names = some(paths)
        text = f"git could not merge {names} (binary, deleted or renamed): see that no work was undone"
        d.flag(job.key, text)


class PrepareStep(Step[Prepared]):
    binding = True

    def begin(self, d: Deciding, lane: Lane, job: Job) -> Action | None:
        record = d.record(job.key)
        restore = record.shelf if record.shelf_resumes else ""
        return Prepare(job.key, job.task, record.base, restore, record.shelf_resumes, job.found_clean)

    def end(self, d: Deciding, lane: Lane, job: Job, result: Prepared) -> None:
        record, job.found_clean = d.record(job.key), ""
        for note in result.notes:
            d.log("GIT", note, lane)
        if not result.base:
            if result.obstacle:
                obstructed(d, lane, job, result.obstacle)
            return
        if record.base or record.shelf_resumes:
            job.loss, job.was_held = Loss("an earlier worker left partial work"), not record.base
            job.landing.conflicts = result.conflicts
            if result.conflicts:
                job.note("conflict", bullets(result.conflicts))
            tell_unmarked(d, job, result.unmarked)
        if record.claim and (result.afresh or result.conflicts):
            d.add(facts.TaskReturned(job.key, record.feedback))
        d.add(facts.TaskBased(job.key, result.base))
        job.prepared, job.obstructed_at = result, 0.0
        job.move("landing" if d.record(job.key).claim else "working")
        tell_moved(lane, result.moved)
        if result.followed:
            d.state.baseline_known = False
        if not job.loss:
            job.push(BaselineStep())


class BaselineStep(Step[Checked]):
    """Checks that fail before any work would otherwise be blamed on the first task."""

    def ready(self, d: Deciding, lane: Lane, job: Job) -> bool:
        return not any(other.running and other.running.step == self for other in d.state.lanes)

    def begin(self, d: Deciding, lane: Lane, job: Job) -> Action | None:
        if d.state.baseline_known:
            return None
        if not d.checks(None):
            self.end(d, lane, job, Checked())
            return None
        base = d.record(job.key).base
        return checks.check(d, d.checks(None), base, base, lane.number)

    def end(self, d: Deciding, lane: Lane, job: Job, result: Checked) -> None:
        d.state.baseline_known = True
        checks.note_run(d, job.key, d.checks(None), result, lane)
        if not result.failed and not result.altered:
            checks.note_pass(d, result.tree, d.checks(None))
        if result.kept:
            d.log("CHECK", f"Changes made during the first checks were put aside on {result.kept}.", lane)
        if result.report != d.ledger.baseline:
            d.add(facts.BaselineChecked(result.report))
        when = "before any work"
        if job.prepared and job.prepared.followed:
            when += f" on {job.id}, with your new commits"
        if result.failed:
            rest = "Workers are told; nothing lands until they pass."
            d.log("CHECK", f"The checks already fail {when}: {result.headline}. {rest}")
        elif d.checks(None):
            d.log("CHECK", f"The checks pass {when}.")


class PutAwayStep(Step[Shelved]):
    binding = True

    def begin(self, d: Deciding, lane: Lane, job: Job) -> Action | None:
        record = d.record(job.key)
        assert record.ending
        if record.base:
            label = "withdrawn" if record.ending.state in ("queued", "done") else record.ending.state
            # In the user's own folder, changes that an earlier run left may be mixed with theirs by now.
            ours = bool(job.prepared) or d.has_lanes
            reset = ours or record.ending.cause in ("limit", "worker")
            return Shelve(job.key, label, record.base, reset, again=not job.prepared)
        self.end(d, lane, job, Shelved())
        return None

    def end(self, d: Deciding, lane: Lane, job: Job, result: Shelved) -> None:
        record = d.record(job.key)
        ending = record.ending
        assert ending
        for ref in result.stashes:
            # Without ~0, git takes a hash that has only digits for a place in the list of stashes.
            text = (
                f"A worker's stash is kept, and `git stash apply {ref.rpartition('-')[2]}~0` brings it back"
            )
            d.add(facts.CarryoverAdded(job.key, (text,)))
            d.add(facts.TaskNoted(job.key, (f"{text} ({ref}).",), ()))
            d.log("GIT", f"In {record.id}, a stash was left. It is kept at {ref}.", lane)
        for ref in result.commits:
            text = f"A worker made commits whose changes its files lacked. `git show {ref.rpartition('-')[2]}` shows the last"
            d.add(facts.CarryoverAdded(job.key, (text,)))
            d.add(facts.TaskNoted(job.key, (f"{text} ({ref}).",), ()))
            d.log("GIT", f"In {record.id}, commits were left aside. They are kept at {ref}.", lane)
        # A held task that changed no file still has its checkpoint to go on from.
        resumes = ending.state == "held" or ending.resumes
        outdated = resumes != record.shelf_resumes or (resumes and job.prepared)
        if result.ref or (record.base and outdated):
            d.add(facts.WorkShelved(job.key, result.ref, result.command, resumes))
        come_to_rest(d, job.key, result.ref, lane)
        lane.previous = None
        vacate(d, lane)


def come_to_rest(d: Deciding, key: str, ref: str, lane: Lane | None) -> None:
    """The task goes where its ending says. `ref` keeps its work."""
    record = d.record(key)
    ending = record.ending
    assert ending
    if ending.state == "queued":
        d.add(facts.TaskReturned(key, ""))
    d.move(key, ending.state, ending.why, ending.cause)
    what = _OUTCOMES.get(ending.state, "does not land")
    kept = f" Its work is kept at {ref}." if ref else ""
    why = ending.why.splitlines()[0].rstrip(".")
    headline = f"{record.id} {what}: {why}{'' if why.endswith(('?', '!')) else '.'}{kept}"
    if ending.state in ("failed", "held"):
        call_owner(d, d.record(key), headline, lane)
    else:
        d.log("TASK", headline, lane, key=key)


class LeaveStep(Step[None]):
    """The run stops. The task stays in its lane, and the next run takes it up there."""

    def begin(self, d: Deciding, lane: Lane, job: Job) -> Action | None:
        text = f"{job.id} is interrupted. Its files stay in the lane, and the next run goes on from there."
        d.log("TASK", text, lane)
        vacate(d, lane)
        return None
