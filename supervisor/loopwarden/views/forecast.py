"""What `plan`, `draft` and `run --dry-run` say of the night to come: weak tasks, parallel work, time and cost."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from loopwarden.core.model.errors import BadInput
from loopwarden.core.model.frozen import Frozen
from loopwarden.core.model.plan import Plan, PlanState, Task
from loopwarden.core.model.settings import Settings
from loopwarden.core.tasks.forecast import Range, usual, waves
from loopwarden.core.tasks.vagueness import has_idle_check, is_vague
from loopwarden.host.store.places import RunFolder
from loopwarden.host.store.reader import StoredRun, TaskRow, read_run

_MOST_LANES = 16
# The scheduler looks at every task once for each wave.
_MOST_LOOKS = 100_000


class Weakness(NamedTuple):
    kind: Literal["vague", "unchecked", "idle-check"]
    task: Task


class Estimate(NamedTuple):
    earlier_tasks: int
    seconds: Range
    usd: Range


class Forecast(Frozen):
    tasks: int
    """How many would run."""
    lanes: int
    weaknesses: Sequence[Weakness]
    waves: Sequence[tuple[str, ...]] | None
    """With as many lanes as help. None if the plan is too long to work that out."""
    estimate: Estimate | None
    day_usd: float
    unordered: bool
    """Some tasks run side by side only because nothing in the plan orders them."""


def foresee(
    plan: Plan, run: RunFolder, settings: Settings, *, has_lanes: bool = True, most: int = 0
) -> Forecast:
    plan = _as_journalled(plan, _stored(run).tasks)
    to_do = [task for task in plan.tasks if task.state == "open"]
    weaknesses = [Weakness("vague", task) for task in to_do if is_vague(task)]
    weaknesses += [Weakness("idle-check", task) for task in to_do if has_idle_check(task)]
    if not settings.checks and not plan.checks:
        weaknesses += [Weakness("unchecked", task) for task in to_do if not task.checks]
    lanes = settings.git.lanes if has_lanes and settings.git.workspace == "worktree" else 1
    widest = waves(plan, _MOST_LANES) if len(to_do) * len(plan.tasks) <= _MOST_LOOKS else None
    count = len(to_do) if widest is None else sum(map(len, widest))
    in_a_row = Range(math.ceil(count / lanes), count)
    if widest and lanes > 1:
        in_a_row = Range(length := len(waves(plan, lanes)), length)
    if 0 < most < count:
        count, widest, in_a_row = most, [], Range(math.ceil(most / lanes), most)
    free = {task.id for task in to_do if not (task.parallel or task.depends or task.after)}
    unordered = any(len(free.intersection(wave)) > 1 for wave in widest or ())
    estimate = _estimate(run, count, in_a_row)
    return Forecast(count, lanes, weaknesses, widest, estimate, settings.limits.day_usd, unordered)


def _stored(run: RunFolder) -> StoredRun:
    """A damaged journal is for `run` to refuse, and must not keep a plan from being shown."""
    with contextlib.suppress(BadInput):
        return read_run(run)
    return StoredRun()


def _as_journalled(plan: Plan, rows: Sequence[TaskRow]) -> Plan:
    """The file may lack a landed task's mark, and shows no task as failed, skipped or retried."""
    known = {(row.id, row.title): row for row in rows}
    tasks = (
        replace(task, state=_state(task, row)) if (row := known.get((task.id, task.title))) else task
        for task in plan.tasks
    )
    return replace(plan, tasks=tuple(tasks))


def _state(task: Task, row: TaskRow) -> PlanState:
    if row.landed:
        return "done"
    if task.state == "done" or row.cause in ("plan", "dependency"):
        return task.state
    if row.state in ("failed", "held"):
        return "blocked"
    if row.state == "skipped":
        return "skipped"
    return "open" if row.cause == "user" else task.state


def _estimate(run: RunFolder, count: int, in_a_row: Range) -> Estimate | None:
    runs = map(_stored, RunFolder.all(run.project))
    rows = (row for each in runs for row in (*each.tasks, *each.archived, *each.dropped) if not row.repair)
    earlier = [row for row in rows if row.seconds and (row.landed or row.state == "failed")]
    if not earlier or not count:
        return None
    seconds, usd = usual([row.seconds for row in earlier]), usual([row.usd for row in earlier])
    time = Range(seconds.low * in_a_row.low, seconds.high * in_a_row.high)
    return Estimate(len(earlier), time, Range(usd.low * count, usd.high * count))


def forecast_json(forecast: Forecast) -> dict[str, object]:
    estimate = forecast.estimate
    return {
        "tasks": forecast.tasks,
        "lanes": forecast.lanes,
        "warnings": [
            {"kind": kind, "task": task.id, "line": task.line} for kind, task in forecast.weaknesses
        ],
        "waves": forecast.waves,
        "earlier_tasks": estimate.earlier_tasks if estimate else 0,
        "seconds": estimate and {name: round(value) for name, value in estimate.seconds._asdict().items()},
        "usd": estimate and {name: round(value, 2) for name, value in estimate.usd._asdict().items()},
    }
