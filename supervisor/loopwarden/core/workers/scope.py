"""Whose a failure is: one that two tasks meet is the run's, and they get back what it cost them."""

import hashlib
import re

from loopwarden.core.model import facts
from loopwarden.core.model.events import Failure
from loopwarden.core.model.lane import Job
from loopwarden.core.model.state import Deciding
from loopwarden.core.model.task import Ending
from loopwarden.core.model.wording import some

# Request ids, times and counts differ from one call to the next.
_VARYING = re.compile(r"[\w-]*\d[\w-]*|\breq_\w+")
_PAUSES = 3


def signature(failure: Failure) -> str:
    """A digest, since the journal would mask a secret in the words, and they would not match again."""
    words = _VARYING.sub("#", failure.detail[:200])
    return hashlib.sha256(words.encode(errors="replace")).hexdigest()[:16]


def is_shared(d: Deciding, job: Job, failure: Failure, *, last: bool, review: bool = False) -> bool:
    """Note the failure, which ends the task if it is the `last` and its own. If it is not its own, make amends."""
    mark = signature(failure)
    d.add(facts.FailureNoted(job.key, mark, d.record(job.key).seconds, last, review))
    same = [strike for strike in d.ledger.strikes if strike.signature == mark]
    keys = dict.fromkeys(strike.key for strike in same)
    known = d.ledger.shared is not None and d.ledger.shared.signature == mark
    if len(keys) < 2 and not known:
        return False
    if mark in d.record(job.key).excused and (not known or _a_third_should_try(d)):
        return False
    if not known:
        ids = some([d.record(key).id for key in keys])
        text = f"Tasks {ids} met the same failure, so it is the run's. They get back their restarts and time."
        d.log("WORKER", text)
    for key in keys:
        d.add(facts.TaskExcused(key, mark))
    for strike in same:
        if strike.last and strike.key != job.key:
            _queue_again(d, strike.key)
    return True


def _a_third_should_try(d: Deciding) -> bool:
    """Two tasks may each cause the failure, and a pause for them would keep every other from showing it."""
    sharers = d.ledger.sharers
    if len(sharers) > 2:
        return False
    if any(lane.key and lane.key not in sharers for lane in d.state.lanes):
        return True
    # To free a lane one of them must fail, so the failure is first given time to pass.
    return d.ledger.setbacks >= _PAUSES and any(key not in sharers for key in d.state.ready)


def disprove(d: Deciding, job: Job) -> None:
    """This job's worker has seen its task through, so what two tasks met is over, or was never the run's."""
    shared, wait = d.ledger.shared, d.ledger.wait
    if shared and not shared.review and (not wait or wait.kind in ("other", "died")):
        d.add(facts.WaitEnded(recovered=True))
        d.log("WAIT", f"The worker on {job.id} has finished without that failure, so the run goes on.")
        d.reschedule = True


def _queue_again(d: Deciding, key: str) -> None:
    """With its work, unless a person or the plan has had a say since."""
    record, why = d.record(key), "its failure was the run's"
    if record.ending and record.ending.cause in ("limit", "worker"):
        d.add(facts.TaskEnding(key, Ending("queued", why, resumes=True)))
    elif record.state in ("failed", "held") and record.cause in ("limit", "worker") and not record.gone_at:
        d.add(facts.WorkShelved(key, record.shelf, record.shelf_command, resumes=True))
        d.move(key, "queued")
        d.log("TASK", f"{record.id} is queued again with its work, since {why}.", key=key)
