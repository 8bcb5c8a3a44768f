"""Reconciles a newly read plan with the journal: the user owns its text, and we own the ticks."""

from dataclasses import replace
from graphlib import TopologicalSorter

from loopwarden.core.model.effects import Tick
from loopwarden.core.model.facts import PlanOrdered, TaskDelisted, TaskEnding, TaskListed, TaskRetried
from loopwarden.core.model.plan import Mark, Plan, Task
from loopwarden.core.model.state import Deciding
from loopwarden.core.model.task import ACTIVE, Ending, TaskRecord
from loopwarden.core.tasks import kept_checks, repairs
from loopwarden.core.tasks.identity import assign, title_hash

# Sooner than this after a landing, an open box is only waiting for its tick.
_STALE_AFTER = 0.5
_PARKED = {
    "skipped": Ending("skipped", "the plan marks it as skipped", "plan"),
    "optional": Ending("skipped", "it is optional", "plan"),
    "blocked": Ending("held", "the plan marks it as blocked", "plan"),
}


def take_in(
    d: Deciding, plan: Plan, version: int, age: float = 0.0, lost: frozenset[str] = frozenset()
) -> None:
    state, before = d.state, set(d.ledger.order)
    planned = (record for record in d.ledger.tasks.values() if not record.repair)
    tasks = dict(zip(assign(plan.tasks, planned, d.wall), plan.tasks, strict=True))
    tasks |= repairs.listed(d, {task.id for task in plan.tasks})
    keys = list(tasks)
    by_worker = next((lane.last_key for lane in state.lanes if lane.plan_touched_until > d.now - age), "")
    if by_worker:
        _mind_workers_edit(d, plan, tasks, by_worker)
    state.plan, state.version, state.ticking, state.tasks = plan, version, frozenset(), tasks
    state.keys = {task.id: key for key, task in state.tasks.items()}
    state.by_need = _by_need(d)
    state.unticking &= {key for key, task in state.tasks.items() if task.state == "done"}
    for key, task in state.tasks.items():
        if key in lost and task.state != "done":
            d.log(
                "GIT",
                f"{task.id} is open in the plan and git no longer has its commit, so it runs again.",
                key=key,
            )
            d.move(key, "queued")
        _reconcile(d, key, task, bool(by_worker))
    added = [key for key in keys if key not in before]
    removed = [key for key in d.ledger.order if key not in state.tasks]
    for key in removed:
        d.add(TaskDelisted(key))
        if d.record(key).state in ACTIVE:
            settle(d, key, Ending("skipped", "it was retitled or removed from the plan while it ran", "plan"))
    if tuple(keys) != d.ledger.order:
        d.add(PlanOrdered(tuple(keys)))
        if state.running:
            text = f"The plan changed: {len(added)} added, {len(removed)} removed, {len(keys)} tasks in all."
            d.log("PLAN", text)
    if state.running:
        kept_checks.plan_read(d, added, by_worker=bool(by_worker))
    for lane in state.lanes:
        # A running task keeps the text and the checks that it began with: an edit restarts it.
        if lane.job and lane.key in state.tasks:
            lane.job.task = replace(lane.job.task, id=state.tasks[lane.key].id)
    d.reschedule = True
    write_ticks(d, list(state.tasks))


def _mind_workers_edit(d: Deciding, plan: Plan, tasks: dict[str, Task], culprit: str) -> None:
    """The plan's text is the user's, so we do not put it back."""
    state, digests = d.state, {key: task.digest for key, task in tasks.items()}
    altered = [task.id for key, task in state.tasks.items() if digests.get(key) != task.digest]
    dropped = tuple(check for check in state.plan.checks if check not in plan.checks)
    if altered or dropped:
        text = f"its worker edited your plan, and changed or removed {', '.join([*altered, *dropped][:10])}"
        d.flag(culprit, text)
        d.log("PLAN", f"Warning: {d.record(culprit).id}: {text}.", key=culprit)


def _by_need(d: Deciding) -> tuple[str, ...]:
    tasks, keys = d.state.tasks, d.state.keys
    place = {task.id: index for index, task in enumerate(tasks.values())}
    if all(place.get(need, -1) < place[task.id] for task in tasks.values() for need in task.depends):
        return tuple(tasks)
    graph = {task.id: task.depends + task.after for task in tasks.values()}
    return tuple(keys[id_] for id_ in TopologicalSorter(graph).static_order() if id_ in keys)


def settle(d: Deciding, key: str, ending: Ending) -> None:
    """Put a task in a state of rest: at once, or if it is in a lane, when its work is out of it."""
    record = d.record(key)
    if record.state not in ACTIVE:
        d.move(key, ending.state, ending.why, ending.cause)
    elif record.ending is None:
        d.add(TaskEnding(key, ending))


def _reconcile(d: Deciding, key: str, task: Task, by_worker: bool) -> None:
    old = d.ledger.tasks.get(key)
    if (
        old is None
        or old.gone_at
        or (old.id, old.digest, old.context) != (task.id, task.digest, task.context)
    ):
        d.add(TaskListed(key, task.id, task.title, title_hash(task.title), task.digest, task.context))
    record = d.record(key)
    if record.landed:
        if task.marks and task.state != "done" and old and d.wall - record.finished_at > _STALE_AFTER:
            text = f"{task.id} has landed but its box is open, so it is ticked again. `retry` reruns it."
            d.log("PLAN", text, key=key)
        return
    if record.cause == "rejected" and task.state != "done":
        # Its box is open now, so a tick that comes later is the user's own.
        d.move(key, record.state, record.why, "user")
        record = d.record(key)
    if task.state == "done" and record.state != "done":
        _ticked_by_another(d, record, by_worker and old is not None)
    elif task.state == "done":
        return
    elif task.state in _PARKED and not record.forced:
        if record.state == "done":
            d.move(key, "queued")
        if record.state != "failed" and record.cause != "user":
            settle(d, key, _parking(d, task))
    elif record.state == "done" and record.unwanted:
        d.move(key, "skipped", "you rejected it", "user")
    elif old and old.digest != task.digest and not by_worker:
        _edited(d, record)
    elif record.state == "done" or (record.cause == "plan" and record.state not in ACTIVE):
        d.move(key, "queued")


def _parking(d: Deciding, task: Task) -> Ending:
    if task.state != "blocked" or not task.obstacles:
        return _PARKED[task.state]
    remedy = f"Say what came of that with {d.command('answer', task.id, 'TEXT')}"
    steps = " and ".join(f'"{title}"' for title in task.obstacles)
    return Ending("held", f"it waits for your part, {steps}. {remedy}", "plan")


def _ticked_by_another(d: Deciding, record: TaskRecord, by_worker: bool) -> None:
    retried = record.forced and record.cause == "user" and record.state == "queued"
    if retried or record.cause == "rejected" or record.key in d.state.unticking:
        d.state.unticking |= {record.key}
    elif by_worker:
        d.state.unticking |= {record.key}
        text = f"A worker ticked {record.id} itself. Only passing checks earn a tick, so it is undone."
        d.log("PLAN", text, key=record.key)
    else:
        if record.unwanted:
            text = f"Warning: {record.id} is ticked again, though you rejected it and its work was reverted."
            d.log("PLAN", f"{text} Untick it, unless you have done it yourself.", key=record.key)
        settle(d, record.key, Ending("done", "it was ticked by hand", "plan"))


def _edited(d: Deciding, record: TaskRecord) -> None:
    if record.state in ACTIVE:
        settle(d, record.key, Ending("queued", "it was edited while it ran"))
    elif record.state in ("failed", "held") and record.cause != "dependency":
        d.add(TaskRetried(record.key))
        d.move(record.key, "queued")
        d.log("PLAN", f"{record.id} was edited, so it is queued again.", key=record.key)
    elif record.state == "done" or record.cause == "plan":
        d.move(record.key, "queued")


def write_ticks(d: Deciding, keys: list[str]) -> None:
    """Order the marks that these tasks lack. Each is tried once for a version of the plan."""
    state = d.state
    tick: list[Mark] = []
    untick: list[Mark] = []
    owed = []
    for key in keys:
        task = state.tasks.get(key)
        if task is None or key in state.ticking or not task.marks:
            continue
        if key in state.unticking and not d.record(key).landed:
            untick += task.marks
        elif d.record(key).landed and task.state != "done":
            tick += task.marks
        else:
            continue
        owed.append(key)
    if owed:
        state.ticking |= set(owed)
        d.do(Tick(state.version, tuple(tick), tuple(untick)))
