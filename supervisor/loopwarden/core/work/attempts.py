"""Sending a task back to its worker, and when to stop doing so."""

import re

from loopwarden.core.context.advisor import Symptoms, advise
from loopwarden.core.context.cycles import RewindStep
from loopwarden.core.context.pressure import rungs
from loopwarden.core.model.actions import Action, Checked
from loopwarden.core.model.facts import AttemptFailed, TaskReturned
from loopwarden.core.model.lane import Job, Lane
from loopwarden.core.model.state import CONTEXT, Deciding
from loopwarden.core.model.step import Step
from loopwarden.core.model.task import Ending, TaskRecord
from loopwarden.core.model.wording import counted, some
from loopwarden.core.tasks.intake import settle
from loopwarden.core.work import checks

_LESSON_LINES = 6


def send_back(
    d: Deciding, job: Job, section: str, body: str, *, attempt: bool = False, review: bool = False
) -> None:
    d.add(TaskReturned(job.key, body, attempt, review))
    job.move("working")
    job.agenda, job.nudged, job.landing.reviewed = (), False, False
    job.note(section, body)


def note_failure(d: Deciding, key: str, why: str, output: str, lane: Lane | None, then: str = "") -> None:
    record, cap = d.record(key), d.settings.limits.attempts
    count = f"{record.attempts} of {cap}" if cap else record.attempts
    d.add(AttemptFailed(key, record.attempts, why, output))
    d.log("TASK", f"Attempt {count} at {record.id} failed: {why}.{then}", lane, key=key)


def on_last_attempt(d: Deciding, key: str) -> bool:
    record = d.record(key)
    return record.is_plain_revert or 0 < d.settings.limits.attempts <= record.attempts


def _ways_past_revert(d: Deciding, revert: TaskRecord) -> str:
    target = d.record(revert.repair.target).id if revert.repair else ""
    needing = [
        task.id for key, task in d.state.tasks.items() if target in task.depends and d.record(key).landed
    ]
    return (
        f"Before you retry, reject {some(needing) or 'the later tasks that need that work'}.\n"
        f"Or have a worker finish the revert, with {d.command('answer', revert.id, 'TEXT')}.\n"
        f"Or keep the work, with {d.command('skip', revert.id)}."
    )


def fail_for_good(d: Deciding, key: str, why: str, output: str, lane: Lane | None) -> None:
    record = d.record(key)
    if record.is_plain_revert:
        d.add(AttemptFailed(key, record.attempts, why, output))
        why = f"{why}, so the rejected work stays on the branch.\n{_ways_past_revert(d, record)}"
    else:
        note_failure(d, key, why, output, lane)
        why = f"{why}, on the last of {counted(d.settings.limits.attempts, 'attempt')}"
    settle(d, key, Ending("failed", why, "limit"))


def fail_attempt(d: Deciding, lane: Lane, job: Job, why: str, section: str, body: str = "") -> None:
    if on_last_attempt(d, job.key):
        fail_for_good(d, job.key, why, body, lane)
    else:
        note_failure(d, job.key, why, body, lane, " It goes back to the worker.")
        send_back(d, job, section, body or why, attempt=True)


class FailStep(Step[Checked]):
    """A check has failed the task. If it keeps doing so the work is rewound, unless the base fails that check too."""

    failure: Checked

    def begin(self, d: Deciding, lane: Lane, job: Job) -> Action | None:
        failure, base = self.failure, d.record(job.key).base
        if failure.uninstalled and d.once(f"no setup {job.key}"):
            text = f"{job.id} changed {some(failure.uninstalled)}, but nothing installs that for the checks"
            d.log("CHECK", f"{text}. If they lack a dependency, add a `setup` to loopwarden.toml.", lane)
        if on_last_attempt(d, job.key) or not _going_in_circles(d, lane, failure.report):
            fail_attempt(d, lane, job, failure.headline, "checks-failed", failure.report)
        elif d.has_lanes:
            # Even if it passed before: a service that is down fails every tree.
            return checks.check(d, (failure.failed,), base, base, lane.number)
        else:
            self._judge(d, lane, job, base_fails=d.ledger.baseline.startswith(f"`{failure.failed}`"))
        return None

    def end(self, d: Deciding, lane: Lane, job: Job, result: Checked) -> None:
        # A task's own check is meant to fail before the work, so there only the very same failure counts.
        is_own = self.failure.failed not in d.checks(None)
        same = _signature(result.report) == _signature(self.failure.report)
        self._judge(d, lane, job, base_fails=same if is_own else bool(result.failed or result.flaky))

    def _judge(self, d: Deciding, lane: Lane, job: Job, *, base_fails: bool) -> None:
        failure, record = self.failure, d.record(job.key)
        if base_fails:
            text = f"`{failure.failed}` fails without the work on {job.id} too"
            d.log("CHECK", f"{text}, so that work is not rewound.", lane)
            d.note(job.key, f"{text}, so the cause may lie elsewhere")
            job.note("base-fails")
            fail_attempt(d, lane, job, failure.headline, "checks-failed", failure.report)
            return
        summary = record.claim.summary[:200] if record.claim else ""
        tried = f" The last claimed: {summary}" if summary else ""
        lines = [f"Each time, {failure.headline}.{tried}", *failure.output.splitlines()[-_LESSON_LINES:]]
        note_failure(d, job.key, failure.headline, failure.report, lane)
        d.log(CONTEXT, f"Repeated failed attempts clog the context of {job.id}. Initiating a rewind.", lane)
        send_back(d, job, "lesson", "\n".join(lines)[:1000], attempt=True)
        job.push(RewindStep())


def _signature(output: str) -> str:
    varying = r"\d+\.\d+|\d+ ?m?s\b|0x[0-9a-f]+|\d\d:\d\d:\d\d|pytest-\d+|tmp\w{6,}|/lanes/\d+"
    return re.sub(varying, "#", output)


def _going_in_circles(d: Deciding, lane: Lane, output: str) -> bool:
    """Only the same failure again counts: a different one is progress."""
    if not lane.worker or not d.settings.context.autonomy:
        return False
    context, signature = lane.worker.context, _signature(output)
    context.failures += (signature,)
    repeats = context.failures.count(signature) if len(context.failures) < 3 else len(context.failures)
    return advise(d.percent(lane.worker), rungs(d), Symptoms(failed_attempts=repeats)).action == "rewind"
