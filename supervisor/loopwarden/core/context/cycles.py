"""The cycles that relieve a context in mid-task: a clear, a compaction, a hook's clear, and a rewind."""

from dataclasses import replace

from loopwarden.core.context import guardian
from loopwarden.core.context.guardian import CompareStep, ProjectCommandStep, SaveStep, ValidateSaveStep
from loopwarden.core.context.handshake import HandshakeStep
from loopwarden.core.model import actions
from loopwarden.core.model.events import Claim, Failure, HookWish, Rewound
from loopwarden.core.model.facts import ContextActed, TaskClaimed
from loopwarden.core.model.lane import Job, Lane
from loopwarden.core.model.state import CONTEXT, Deciding
from loopwarden.core.model.step import Step, Steps
from loopwarden.core.model.worker import Context, Worker
from loopwarden.core.workers.failures import setback
from loopwarden.core.workers.lifecycle import ClearStep, EndWorkerStep

CHECKPOINT = ".checkpoints/current-task.md"


def clear_steps(d: Deciding, job: Job, save: SaveStep | None) -> Steps:
    """A whole clear, in order. There is no `save` when a compaction has just made one."""
    reason = f"the context is nearly full; the saved checkpoint of {job.id} goes to a fresh one, and the files stay"
    saving = (ProjectCommandStep("sessionwrite"), save, ValidateSaveStep(save)) if save else ()
    return (
        *saving,
        HandshakeStep(reason, (CHECKPOINT,)),
        ClearStep(by_command=d.settings.context.clear_by == "command"),
        SnapshotStep(),
        RestoreStep(),
        ProjectCommandStep("sessionread"),
        CompareStep(),
    )


def compaction_steps(save: SaveStep) -> Steps:
    """A whole compaction, in order. If `CompactStep` fails, the rest of a clear takes its place."""
    return (
        ProjectCommandStep("sessionwrite"),
        save,
        ValidateSaveStep(save),
        CompactStep(),
        CompareStep(),
    )


def due_cycle(d: Deciding, lane: Lane, job: Job, worker: Worker) -> Steps:
    due, worker.context.due = worker.context.due, ""
    may_close, job.may_close = job.may_close and not job.notes, False
    d.log(CONTEXT, f"Context {level(d, worker)}. Initiating autonomous {due} cycle.", lane)
    if due == "compact":
        return compaction_steps(SaveStep("compact", may_close=may_close))
    return clear_steps(d, job, SaveStep("clear", may_close=may_close))


def level(d: Deciding, worker: Worker) -> str:
    return f"estimated at {d.percent(worker)}%" if worker.context.estimated else f"at ~{d.percent(worker)}%"


class SnapshotStep(Step[actions.Shelved]):
    def begin(self, d: Deciding, lane: Lane, job: Job) -> actions.Action | None:
        return actions.Shelve(job.key, "cleared", d.record(job.key).base, reset=False)

    def end(self, d: Deciding, lane: Lane, job: Job, result: actions.Shelved) -> None:
        if result.ref:
            d.log(CONTEXT, f"The files stay as they are, with a snapshot at {result.ref}.", lane)


class RestoreStep(Step[None]):
    """The next request for work tells the fresh context where it is."""

    def begin(self, d: Deciding, lane: Lane, job: Job) -> actions.Action | None:
        job.note("cleared")
        job.on_reply = "Context cleared. Session restored from: session-current.md"
        return None


class CompactStep(Step[Failure | actions.Done]):
    calls_model = uses_worker = True

    def begin(self, d: Deciding, lane: Lane, job: Job) -> actions.Action | None:
        if not lane.worker:
            job.agenda = ()
        elif lane.worker.context.due == "clear":
            d.log(CONTEXT, f"Context at ~{d.percent(lane.worker)}% after the save. Clearing instead.", lane)
            self._clear_instead(d, job)
        else:
            lane.worker.move("compacting")
            return actions.Compact(actions.Prompt("compact", {"id": job.id, "title": job.task.title}))
        return None

    def end(self, d: Deciding, lane: Lane, job: Job, result: Failure | actions.Done) -> None:
        failure = result if isinstance(result, Failure) else None
        if failure and failure.kind in ("other", "too-long") and job.halted_for in ("", "timeout"):
            d.log(CONTEXT, f"The compaction failed: {failure.detail}. Falling back to a clear.", lane)
            self._clear_instead(d, job)
        elif failure and failure.kind == "overload" and d.ledger.setbacks >= 2:
            d.log(CONTEXT, f"The compaction keeps failing: {failure.detail}. Falling back to a clear.", lane)
            self._clear_instead(d, job)
        elif not setback(d, lane, job, failure, self) and lane.worker:
            lane.worker.context.compacted()
            d.add(ContextActed(lane.number, job.key, "compact"))
            d.log(CONTEXT, "Compact complete. Session preserved.", lane)
            if job.prepared:
                job.note("compacted")
            else:
                lane.worker.context.compactions = 0

    def _clear_instead(self, d: Deciding, job: Job) -> None:
        if job.prepared:
            job.agenda = clear_steps(d, job, None)
        else:
            handshake = HandshakeStep("the context is full, and the last task is committed", ())
            job.agenda = handshake, ClearStep(by_command=d.settings.context.clear_by == "command")


class HookClearStep(Step[actions.Inspected]):
    """The hook's point is that the stale context gets no further call, so git stands in for a save."""

    wish: HookWish
    claim: Claim | None

    def begin(self, d: Deciding, lane: Lane, job: Job) -> actions.Action | None:
        return actions.Inspect(d.record(job.key).base, rebuild=True)

    def end(self, d: Deciding, lane: Lane, job: Job, result: actions.Inspected) -> None:
        if not guardian.count_cycle(d, job, result, self.wish.reason):
            job.push(ClearStep(by_command=True), HookClearedStep(self.wish), CompareStep())
        elif self.claim:
            text = f"The {self.wish.event} hook's clears make no progress (limits.idle_cycles). Judging the claim."
            d.log(CONTEXT, text, lane)
            d.add(TaskClaimed(job.key, self.claim))
            job.move("landing")
        else:
            guardian.give_up_cycling(d, job)


class HookClearedStep(Step[None]):
    wish: HookWish

    def begin(self, d: Deciding, lane: Lane, job: Job) -> actions.Action | None:
        d.log(CONTEXT, f"[hook] {self.wish.event} hook cleared context (hook: {self.wish.hook})", lane)
        job.note("cleared")
        return None


class RewindStep(Step[Rewound]):
    uses_worker = True

    def begin(self, d: Deciding, lane: Lane, job: Job) -> actions.Action | None:
        job.push(DiscardStep())
        if not lane.worker:
            return None
        lane.worker.move("rewinding")
        return actions.Rewind()

    def end(self, d: Deciding, lane: Lane, job: Job, result: Rewound) -> None:
        if result.in_place and lane.worker:
            context = lane.worker.context
            lane.worker.context = replace(Context(), floor=context.floor, tokens=context.floor)
        else:
            job.resume = result.resume
            job.push(EndWorkerStep())


class DiscardStep(Step[actions.Shelved]):
    binding = True

    def begin(self, d: Deciding, lane: Lane, job: Job) -> actions.Action | None:
        return actions.Shelve(job.key, "rewound", d.record(job.key).base, reset=True, keep_decisions=True)

    def end(self, d: Deciding, lane: Lane, job: Job, result: actions.Shelved) -> None:
        d.add(ContextActed(lane.number, job.key, "rewind"))
        kept = f" The discarded files are at {result.ref}: {result.command}" if result.ref else ""
        d.log(CONTEXT, f"Rewound {job.id} to its start, with one lesson.{kept}", lane)
        if result.ref:
            lesson = d.record(job.key).feedback.partition("\n")[0][:300].rstrip(".")
            d.note(job.key, f"its earlier work was rewound, and `{result.command}` shows it. {lesson}")
        job.landing.conflicts = ()
