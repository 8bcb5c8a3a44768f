"""What each kind of failure leads to. None of them uses up an attempt."""

from typing import Any

from loopwarden.core.model.actions import Action, Review
from loopwarden.core.model.effects import Dismiss, Notify
from loopwarden.core.model.events import Failure, FailureKind, TurnEnd
from loopwarden.core.model.facts import ContextActed, Payer, WaitBegan, WorkerCrashed
from loopwarden.core.model.lane import Job, Lane, Loss
from loopwarden.core.model.state import Deciding, Stop
from loopwarden.core.model.step import Step
from loopwarden.core.model.task import Ending
from loopwarden.core.model.wording import clock_time, span
from loopwarden.core.tasks.budget import AFTER_RESET, LOOK_AGAIN, bill, is_reset, overrun
from loopwarden.core.tasks.intake import settle
from loopwarden.core.workers import scope

# Only a person can end these, so the run pauses and looks again now and then.
REMEDIES: dict[FailureKind, str] = {
    "login": "Log in again with `claude auth login`",
    "billing": "Add credit to the account",
    "spend": "Raise the account's spending limit, or have its administrator do so",
    "cloud": "Renew your cloud provider's credentials, for example with `aws sso login`",
    "barred": "Have the account's administrator restore its access, or use another account",
    "model": "Set {} to a model that this account can use, and save the configuration",
    "missing": "Install Claude Code, or mend worker.command",
    "hook": "Mend what the hook objects to, or the hook",
    # These two pause the run only once they are found to be no task's own.
    "other": "Look into the account or its gateway",
    "died": "Look into Claude Code's installation",
}
_UNEXPLAINED = ("other", "died")
_OF_A_TASK = (*_UNEXPLAINED, "too-long", "refusal")
# What has no known cause may pass by itself.
_FIRST_LOOK = 60.0
_LONGEST_BACKOFF = 900.0


def drop_worker(d: Deciding, lane: Lane, *, unsaved: Loss | None = None, replan: bool = False) -> None:
    """`unsaved` is for a worker past saving. `replan` also drops the steps that were meant for it."""
    if lane.worker:
        d.do(Dismiss(lane.number, idle=lane.worker.state == "idle"))
    lane.worker, lane.early, job = None, None, lane.job
    if not unsaved or not job:
        return
    if not job.prepared:
        pass_checkpoint(lane, job)
        return
    job.loss = unsaved
    if replan:
        job.agenda = ()
        d.add(ContextActed(lane.number, job.key, "clear"))


def pass_checkpoint(lane: Lane, job: Job) -> None:
    """If a new worker begins the task, it gets the last task's whole checkpoint."""
    if lane.previous and lane.previous.checkpoint and "previous" not in dict(job.notes):
        job.note("previous", lane.previous.checkpoint)


def end_run(d: Deciding, code: int, why: str) -> None:
    stop = d.state.stop
    d.state.stop = stop._replace(now=True) if stop and stop.code > code else Stop(True, code, why)


def setback(
    d: Deciding, lane: Lane, job: Job, failure: Failure | None, again: Step[Any] | None = None
) -> bool:
    """Deal with a turn that went wrong, if it did. `again` runs after a wait that keeps the worker."""
    if job.halted_for == "login" or (failure and failure.kind not in ("died", "too-long", "refusal")):
        give_back_time(d, lane, job)
    if job.halted_for == "stall":
        drop_worker(d, lane, unsaved=Loss("the worker stalled"), replan=True)
        wait(d, Failure("overload", "the API did not answer"))
        return True
    if job.halted_for == "login":
        failure = Failure("login", "the API refused the credentials")
    if failure is None:
        return False
    if failure.kind == "other" and d.record(job.key).base:
        job.push(ProbeStep(failure, again, CrashStep(failure)))
    elif failure.kind in _UNEXPLAINED:
        _crashed(d, lane, job, failure)
    elif failure.kind == "refusal":
        _refused(d, lane, job, failure)
    elif failure.kind == "too-long":
        _overflowed(d, lane, job)
    elif failure.kind == "model" and d.escalates(job.key):
        settle(
            d,
            job.key,
            Ending("held", f"the model of worker.escalate is not available: {failure.detail}", "worker"),
        )
    elif failure.kind == "model" and job.task.model:
        settle(d, job.key, Ending("held", f"its model is not available: {failure.detail}", "worker"))
    elif failure.kind == "model":
        # A process keeps the model that it began with.
        drop_worker(d, lane, unsaved=Loss("its model was not available"), replan=True)
        wait(d, failure)
    else:
        wait(d, failure)
        if again:
            job.push(again)
    return True


def stops_the_run(failure: Failure) -> bool:
    return failure.kind not in _OF_A_TASK


def give_back_time(d: Deciding, lane: Lane, job: Job) -> None:
    """Time spent on an API that refuses is bounded by limits.outage or by restarts, and is not the task's."""
    if job.running:
        waited = d.now - max(lane.worker.active_at if lane.worker else 0.0, job.running.since)
        job.unbilled -= min(waited, d.record(job.key).seconds + job.unbilled)
        bill(d, job)


class ProbeStep(Step[TurnEnd]):
    """Is a failure of no known kind the task's? A reviewer is asked a question that holds nothing of the task."""

    calls_model = True
    failure: Failure
    again: Step[Any] | None
    """What follows the wait, if the failure is the run's."""
    otherwise: Step[Any]

    def begin(self, d: Deciding, lane: Lane, job: Job) -> Action | None:
        base = d.record(job.key).base
        text = f"A call for {job.id} failed: {self.failure.detail.rstrip('.')}. Trying one without the task."
        d.log("WORKER", text, lane)
        return Review(d.serial(), job.task, base, base, (), "probe")

    def end(self, d: Deciding, lane: Lane, job: Job, result: TurnEnd) -> None:
        give_back_time(d, lane, job)
        failure = result.failure
        if result.halted and not job.halted_for:
            job.push(self)
        elif failure and scope.signature(failure) == scope.signature(self.failure):
            wait(d, self.failure)
            if self.again:
                job.push(self.again)
        else:
            job.push(self.otherwise)


class CrashStep(Step[None]):
    failure: Failure

    def begin(self, d: Deciding, lane: Lane, job: Job) -> Action | None:
        _crashed(d, lane, job, self.failure)
        return None


def _refused(d: Deciding, lane: Lane, job: Job, failure: Failure) -> None:
    if job.prepared:
        why = f"{failure.detail}. Reword the task or give it another model, then retry it"
        settle(d, job.key, Ending("held", why, "worker"))
    else:
        # What it would not answer was about the last task, which has landed.
        d.log("WORKER", f"Before {job.id}, {failure.detail}. A fresh worker takes over.", lane)
        drop_worker(d, lane, unsaved=Loss("the model refused to answer"))


def cut_short(d: Deciding, lane: Lane, job: Job, turn: TurnEnd, again: Step[Any]) -> bool:
    """As `setback`, for a turn with counted tries: one that a pause or a cap stopped is no try."""
    if setback(d, lane, job, turn.failure, again):
        return True
    if turn.halted and (not job.halted_for or overrun(d, job)):
        job.push(again)
        return True
    return False


def _overflowed(d: Deciding, lane: Lane, job: Job) -> None:
    if lane.worker and not lane.worker.context.floor:
        why = (
            "the restore failed: even a fresh context is too large to answer. "
            "Shorten the task, its checkpoint or CLAUDE.md, then retry it"
        )
        settle(d, job.key, Ending("held", why, "worker"))
    drop_worker(d, lane, unsaved=Loss("the context is too large to answer", overflowed=True), replan=True)


def _crashed(d: Deciding, lane: Lane, job: Job, failure: Failure) -> None:
    limits = d.settings.limits
    d.add(WorkerCrashed(job.key))
    window = limits.restart_window or float("inf")
    recent = sum(d.wall - at < window for at in d.record(job.key).crashes)
    last = 0 < limits.restarts < recent
    # A death in mid-work looks the same whatever caused it.
    telling = failure.kind == "other" or not (lane.worker and lane.worker.context.floor)
    drop_worker(d, lane, unsaved=Loss("the worker crashed"), replan=True)
    if telling and scope.is_shared(d, job, failure, last=last):
        wait(d, failure)
        return
    if last:
        why = f"its worker crashed {recent} times within {span(limits.restart_window)}, last with: {failure.detail}"
        settle(d, job.key, Ending("failed", why, "limit"))
        return
    delay = _backoff(d, recent - 2) if recent > 1 else 0.0
    job.not_before = d.now + delay
    when = f"in {span(delay)}" if delay else "now"
    text = f"The worker on {job.id} failed: {failure.detail}. Restart {recent} follows {when}."
    d.log("WORKER", text, lane)


def _backoff(d: Deciding, doublings: int) -> float:
    return float(min(d.settings.limits.backoff * 2 ** min(doublings, 20), _LONGEST_BACKOFF))


def remedy_for(kind: FailureKind, payer: Payer, model_setting: str = "worker.model") -> str:
    if kind == "login" and payer.kind == "cloud":
        return REMEDIES["cloud"]
    if kind == "login" and payer.variable:
        return f"Replace {payer.variable}, or unset it and log in with `claude auth login`"
    return REMEDIES.get(kind, "").format(model_setting)


def wait(d: Deciding, failure: Failure, model_setting: str = "worker.model") -> None:
    """All lanes wait together, since they share the account."""
    ledger, outage = d.ledger, d.settings.limits.outage
    known = is_reset(d, failure.resets_at)
    if ledger.wait and not (known and failure.resets_at > ledger.wait.until):
        return
    if outage and ledger.troubled_since and d.wall - ledger.troubled_since > outage and not known:
        end_run(d, 1, f"the API has not answered for {span(outage)} (limits.outage): {failure.detail}")
        return
    first = not ledger.setbacks
    if remedy := remedy_for(failure.kind, ledger.payer, model_setting):
        until = d.wall + (_FIRST_LOOK if first and failure.kind in _UNEXPLAINED else LOOK_AGAIN)
        then = f"run {d.command('resume')}"
        if failure.kind in ("login", "cloud") and (nodes := {lane.node for lane in d.state.lanes} - {""}):
            remedy += f" on {' or '.join(sorted(nodes))}"
        if failure.kind in ("login", "barred") and ledger.payer.variable:
            then = f"run {d.command('stop')} and start again, since a run keeps its environment"
        scope_is = " That is no one task's doing." if failure.kind in _UNEXPLAINED else ""
        text = f"Paused: {failure.detail.rstrip('.')}.{scope_is} {remedy}, then {then}. No task is failed."
        if failure.kind in _UNEXPLAINED:
            text += f" The run tries again by itself in {span(until - d.wall)}."
    else:
        until = failure.resets_at + AFTER_RESET if known else d.wall + _backoff(d, ledger.setbacks)
        what = "Usage limit" if failure.kind == "limit" else "The API is unavailable"
        how = "Waiting for the reset" if known else f"Backing off for {span(until - d.wall)},"
        text = f"{what}: {failure.detail}. {how} until {clock_time(until)}. No attempt is used."
    d.add(WaitBegan(until, failure.kind, text, known))
    d.log("WAIT", text)
    if known or (first and failure.kind != "overload") or (remedy and ledger.setbacks < 2):
        d.do(Notify("wait", "", text))
