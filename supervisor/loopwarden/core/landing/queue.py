"""The merge queue: from a task's commit to a tick.

Each entry is built on the candidate ahead of it, and the candidates are checked side by side. Only the
head lands, and only the head is blamed for a failure, since only then is it known what lies beneath it.
When an entry fails or leaves, those behind it are built again without it.

`_next_action` is a whole landing in order, and `finish` takes in each result.
"""

from loopwarden.core.landing import outcome
from loopwarden.core.landing.release import ReleaseStep, may_release
from loopwarden.core.landing.steps import failure_steps, rebased
from loopwarden.core.model import actions, facts
from loopwarden.core.model.effects import Cancel, Notify
from loopwarden.core.model.inputs import Finished
from loopwarden.core.model.lane import Job, Lane
from loopwarden.core.model.plan import Task
from loopwarden.core.model.queue import QueueEntry
from loopwarden.core.model.state import Deciding
from loopwarden.core.model.task import Ending
from loopwarden.core.model.wording import some, span
from loopwarden.core.tasks.intake import settle
from loopwarden.core.tasks.schedule import following
from loopwarden.core.work import attempts, checks
from loopwarden.core.work.entry import come_to_rest, vacate
from loopwarden.core.workers.failures import drop_worker, end_run


def restore(d: Deciding) -> None:
    """After a restart, those that had left their lanes. The others are committed again in theirs."""
    waiting = sorted((record.released, record.key) for record in d.ledger.tasks.values() if record.released)
    for (_, commit, base, flags), key in waiting:
        record = d.record(key)
        task = d.state.tasks.get(key) or Task(record.id, record.title, "", 0)
        d.state.queue += (QueueEntry(key, task, 0, actions.Committed(base, commit, flags=flags)),)
        d.log("TASK", f"Taking up {record.id} where the last run left it, in the merge queue.", key=key)


def advance(d: Deciding) -> bool:
    """Returns whether anything moved."""
    before, ordered = d.state.queue, d.state.counter
    onto: str | None = ""
    for entry in before:
        if (d.state.stop or d.record(entry.key).ending) and entry.stage != "landing":
            _withdraw(d, entry)
        elif onto is not None:
            _advance(d, entry, onto)
            if entry.stage not in ("failed", "conflicted"):
                onto = entry.candidate.tip if entry.candidate else None
    return len(d.state.queue) != len(before) or d.state.counter != ordered


def _advance(d: Deciding, entry: QueueEntry, onto: str) -> None:
    if entry.onto != onto and entry.stage != "waiting" and not entry.stale:
        d.log(
            "GIT",
            f"{d.record(entry.key).id} is built again, since the work ahead of it in the queue has changed.",
            key=entry.key,
        )
        _start_over(d, entry)
    lane, job = _holder(d, entry)
    # While its lane is being released, there is nobody to land it for or to send it back to.
    at_head = entry is d.state.queue[0] and (not job or job.phase == "queued")
    if at_head and entry.stage in ("failed", "conflicted"):
        _blame(d, entry)
    elif not entry.ticket and (action := _next_action(d, entry, onto, at_head=at_head)):
        entry.ticket = d.order(entry.lane, action)
    waits = entry.stage == "checking" or (entry.stage == "built" and entry is not d.state.queue[0])
    if (
        lane
        and job
        and job.phase == "queued"
        and waits
        and d.checks(entry.task)
        and may_release(d, lane, job, entry)
    ):
        job.move("landing")
        job.agenda, d.reschedule = (ReleaseStep(),), True


def _next_action(d: Deciding, entry: QueueEntry, onto: str, *, at_head: bool) -> actions.Action | None:
    own, candidate = entry.own, entry.candidate
    if entry.stage == "waiting":
        entry.onto = onto
        entry.move("building")
        return actions.Stack(own.commit, own.base, onto, own.tree)
    if entry.stage != "built" or not candidate:
        return None
    if commands := checks.unpassed(d, entry.task, candidate.tree):
        if sum(other.stage == "checking" for other in d.state.queue) >= d.settings.git.slots:
            return None
        entry.checking, entry.plan_read = commands, False
        entry.move("checking")
        keep = bool(candidate.commit) and not entry.formatted
        return checks.check(d, commands, candidate.commit, candidate.parent, entry.lane, keep=keep)
    if not at_head:
        return None
    if not entry.plan_read:
        # The task may have been edited or ticked a moment ago.
        return actions.RereadPlan()
    d.add(facts.LandingIntended(entry.key, candidate.commit, len(d.checks(entry.task)), _flags(d, entry)))
    entry.move("landing")
    return actions.Land(candidate.commit, candidate.parent, own.commit or own.base)


def _flags(d: Deciding, entry: QueueEntry) -> tuple[str, ...]:
    record = d.record(entry.key)
    assert record.claim and entry.candidate
    if record.is_plain_revert:
        # That it removes tests, for one, is what the owner asked for.
        return ()
    if entry.candidate.commit or record.claim.unmet or record.landed_in_part:
        return entry.own.flags
    return (
        *entry.own.flags,
        f"no change was made: {record.claim.no_change or 'other work had already made it'}",
    )


def finish(d: Deciding, done: Finished) -> bool:
    """Returns whether the result was for an entry."""
    entry = next((entry for entry in d.state.queue if entry.ticket == done.ticket), None)
    if not entry:
        return False
    result, stale, (lane, job) = done.result, entry.stale, _holder(d, entry)
    entry.ticket, entry.stale = 0, False
    if isinstance(result, actions.Broke):
        end_run(d, result.code, result.why)
        _remove(d, entry)
        if lane and job and job.phase == "queued":
            drop_worker(d, lane)
            vacate(d, lane)
    elif stale:
        entry.move("waiting")
    elif isinstance(result, actions.Stacked):
        _built(d, entry, result)
    elif isinstance(result, actions.Checked):
        _checked(d, entry, result)
    elif isinstance(result, actions.Landed):
        _landed(d, entry, result)
    elif entry.stage == "obstructed":
        entry.move("built")
    else:
        entry.plan_read = True
    return True


def _built(d: Deciding, entry: QueueEntry, candidate: actions.Stacked) -> None:
    entry.move("built" if candidate.parent else "conflicted")
    entry.candidate = candidate if candidate.parent else None
    if candidate.moved and entry.own.commit:
        name = d.record(entry.key).id
        ahead = [
            d.record(other.key).id for other in d.state.queue[: d.state.queue.index(entry)] if other.candidate
        ]
        queued = f"{name} is built on the work of {some(ahead)}, which is ahead of it in the queue."
        text = queued if entry.onto and ahead else rebased(name, candidate.moved)
        d.log("GIT", text, _holder(d, entry)[0], key=entry.key)


def _checked(d: Deciding, entry: QueueEntry, result: actions.Checked) -> None:
    assert entry.candidate
    lane, tree, names = _holder(d, entry)[0], entry.candidate.tree, some(result.altered)
    if result.seconds:
        d.add(facts.Spent(entry.key, seconds=result.seconds))
    checks.note_kept(d, entry.key, result.kept, lane)
    checks.note_run(d, entry.key, entry.checking, result, lane)
    entry.move("failed" if result.failed else "built")
    if result.failed:
        entry.failure = result
    elif result.amended:
        d.log("CHECK", f"The checks changed {names}, so the new tree is checked too.", lane, key=entry.key)
        entry.candidate, entry.formatted = result.amended, True
        if result.overwritten:
            d.flag(entry.key, f"a check failed, and passed once it had rewritten {some(result.overwritten)}")
    else:
        checks.note_pass(d, tree, entry.checking)
        if result.altered and entry.formatted:
            d.flag(entry.key, f"the checks change {names} each time they run")


def _landed(d: Deciding, entry: QueueEntry, result: actions.Landed) -> None:
    assert entry.candidate
    lane, job = _holder(d, entry)
    if result.obstacle or result.moved:
        d.move(entry.key, "verifying")
        entry.plan_read = False
        entry.move("built")
        if result.moved:
            _start_over(d, entry)
        else:
            _obstructed(d, entry, result.obstacle)
        return
    _remove(d, entry)
    for other in d.state.queue:
        if other.onto == entry.candidate.tip:
            other.onto = ""
    checks.note_kept(d, entry.key, result.kept, lane)
    if result.diffstat:
        d.add(facts.CommitMeasured(entry.key, entry.candidate.commit, *result.diffstat))
    upcoming = following(d, lane) if lane and not d.state.stop else ""
    if lane and job:
        lane.previous = outcome.as_previous(d, job, entry.own, result.checkpoint)
    outcome.landed(d, entry.key, f" Next: {d.state.tasks[upcoming].id}." if upcoming else "", lane)
    if lane:
        vacate(d, lane)


def _obstructed(d: Deciding, entry: QueueEntry, obstacle: str) -> None:
    """The daemon does the waiting, so that hours of it add nothing to the journal."""
    task_id, patience = d.record(entry.key).id, d.settings.limits.person
    if not entry.obstructed_at:
        entry.obstructed_at = d.now
        d.log("WAIT", f"{task_id} waits: {obstacle}.", _holder(d, entry)[0], key=entry.key)
        d.do(Notify("wait", task_id, f"{task_id} waits: {obstacle}."))
    left = entry.obstructed_at + patience - d.now
    if patience and left <= 0:
        settle(d, entry.key, Ending("held", f"it waited {span(patience)}: {obstacle}", "worker"))
    else:
        entry.move("obstructed")
        entry.ticket = d.order(entry.lane, actions.AwaitBranch(left if patience else 0))


def _blame(d: Deciding, entry: QueueEntry) -> None:
    """It is at the head, so it has failed or conflicts on work that has landed."""
    (_, job), record, failure = _holder(d, entry), d.record(entry.key), entry.failure
    _remove(d, entry)
    if job:
        job.move("landing")
        job.landing.unstackable = not failure
        # After a conflict the lane commits again, which leaves the markers for its worker.
        job.agenda = failure_steps(entry.candidate, failure) if failure and entry.candidate else ()
    elif failure and attempts.on_last_attempt(d, entry.key):
        attempts.fail_for_good(d, entry.key, failure.headline, failure.report, None)
        _put_to_rest(d, entry.key)
    else:
        then = " It goes back to the next free worker, with its work."
        if failure:
            attempts.note_failure(d, entry.key, failure.headline, failure.report, None, then)
        else:
            d.log("TASK", f"{record.id} conflicts with newer work.{then}", key=entry.key)
        d.add(facts.TaskReturned(entry.key, failure.report if failure else "", attempt=bool(failure)))
        d.move(entry.key, "queued")


def _withdraw(d: Deciding, entry: QueueEntry) -> None:
    """The run stops, or the task is to end. A lane that waits for it is then wound up as usual."""
    _start_over(d, entry)
    _, job = _holder(d, entry)
    if entry.ticket or (job and job.phase != "queued"):
        return
    _remove(d, entry)
    record = d.record(entry.key)
    if job:
        job.move("landing")
    elif record.released and record.ending:
        _put_to_rest(d, entry.key)
    elif record.released:
        d.log(
            "TASK",
            f"{record.id} is interrupted. Its commit is kept at {record.shelf} for the next run.",
            key=entry.key,
        )


def _put_to_rest(d: Deciding, key: str) -> None:
    record = d.record(key)
    assert record.ending
    resumes = record.ending.state == "held" or record.ending.resumes
    d.add(facts.WorkShelved(key, record.shelf, record.shelf_command, resumes))
    come_to_rest(d, key, record.shelf, None)


def _start_over(d: Deciding, entry: QueueEntry) -> None:
    entry.candidate, entry.failure, entry.formatted, entry.plan_read = None, None, False, False
    if not entry.ticket:
        entry.move("waiting")
    elif not entry.stale:
        # It keeps its stage, and so its slot, until the action has really ended.
        entry.stale = True
        d.do(Cancel(entry.lane, entry.ticket))


def _remove(d: Deciding, entry: QueueEntry) -> None:
    d.state.queue, d.reschedule = tuple(other for other in d.state.queue if other is not entry), True


def stage_of(d: Deciding, entry: QueueEntry) -> str:
    """As `status` gives it."""
    if entry.stage == "built" and entry.candidate:
        return "waiting" if checks.unpassed(d, entry.task, entry.candidate.tree) else "passed"
    return "building" if entry.stale else entry.stage


def _holder(d: Deciding, entry: QueueEntry) -> tuple[Lane | None, Job | None]:
    lane = d.state.lanes[entry.lane - 1] if entry.lane else None
    return (lane, lane.job) if lane and lane.key == entry.key else (None, None)
