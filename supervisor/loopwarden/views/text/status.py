"""A run's status as plain lines, and which tasks of a long plan are worth showing."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, islice

from loopwarden.core.model.wording import counted
from loopwarden.formats.text import printable
from loopwarden.host.store.places import shown
from loopwarden.host.store.reader import TaskRow
from loopwarden.views.account import account_lines
from loopwarden.views.status import FINISHED, UNDER_WAY, Status, WorkerRow
from loopwarden.views.wording import clipped, dollars, next_steps, waiting

_LISTED = 30
_ORDER = ("done", *UNDER_WAY, "queued", "held", "failed", "skipped")
_WIDEST_ID = 32


def tally(tasks: Sequence[TaskRow]) -> dict[str, int]:
    counts: Counter[str] = Counter(task.state for task in tasks)
    return {state: counts[state] for state in _ORDER if counts[state]}


def window(tasks: Sequence[TaskRow], size: int) -> Sequence[TaskRow]:
    """At most `size` tasks, in the plan's order: those under way or stuck, then those around the work's front."""
    if len(tasks) <= size:
        return tasks
    unfinished = [index for index, task in enumerate(tasks) if task.state not in FINISHED]
    active = [i for i in unfinished if tasks[i].state in UNDER_WAY or tasks[i].interrupted]
    stuck = (i for i in unfinished if tasks[i].command)
    queued = (i for i in unfinished if tasks[i].state == "queued")
    front = next(chain(active, queued, unfinished), len(tasks))
    start = max(min(front - size // 4, len(tasks) - size), 0)
    chosen: set[int] = set()
    for index in chain(active, islice(stuck, (size + 1) // 2), range(start, start + size)):
        if len(chosen) < size:
            chosen.add(index)
    return [tasks[index] for index in sorted(chosen)]


def place(status: Status) -> str:
    plan = shown(status.folder.plan)
    return f"{plan} on {status.run.branch}" if status.run.branch else plan


def id_width(tasks: Sequence[TaskRow]) -> int:
    return min(max((len(printable(task.id)) for task in tasks), default=0), _WIDEST_ID)


def particulars(task: TaskRow) -> list[str]:
    """The short facts that follow a task's title."""
    facts = (
        task.commit[:7],
        "unverified" if task.landed and not task.checks else "",
        f"attempt {task.attempts}" if task.attempts > 1 else "",
        "in part" if task.cause == "unmet" and task.commit else "",
        "interrupted" if task.interrupted else "",
        "flagged" if task.flags else "",
        "flaky check" if task.flaky else "",
        dollars(task.usd) if task.usd else "",
    )
    return [fact for fact in facts if fact]


def _task(task: TaskRow, width: int) -> list[str]:
    facts = ", ".join(particulars(task))
    heading = f"  {task.state:9} {task.id:{width}}  {clipped(task.title, 70)}"
    why = task.why.splitlines() if task.state != "done" else []
    # A verification summary is what the person is asked to confirm, so it is shown whole.
    said = why if task.cause == "confirm" else [clipped(line, 200) for line in why[:1]]
    said += [f"{label}: {command}" for label, command in next_steps(task, with_work=False)]
    return [f"{heading} ({facts})" if facts else heading, *(f"{'':12}{line}" for line in said)]


def fullness(worker: WorkerRow) -> str:
    """A worker's window is not known until it first calls a tool or ends a turn."""
    return f"{worker.context_percent}%" if worker.context_window else "?%"


def _worker(worker: WorkerRow) -> str:
    context = f"context {fullness(worker)} ({counted(worker.context_tokens, 'token')})"
    doing = f": {worker.doing}" if worker.doing else ""
    task = f" on {worker.task}" if worker.task else ""
    node = f" on {worker.node}" if worker.node else ""
    return f"  lane {worker.lane}{node}, pid {worker.pid}, {context}, {worker.state}{task}{doing}"


def queue_line(status: Status) -> str:
    return f"Merge queue: {', '.join(f'{entry.task} ({entry.stage})' for entry in status.live.queue)}"


def status_lines(status: Status) -> list[str]:
    tasks = status.run.tasks
    counts = ", ".join(f"{count:,} {state}" for state, count in tally(tasks).items())
    pid = f" (pid {status.daemon.pid})" if status.daemon and status.daemon.pid else ""
    lines = [f"{place(status)}: {status.state}{pid}", *status.notes]
    if status.wait:
        lines.append(waiting(status.wait, is_over=bool(status.run.ended)))
    if status.live.workers:
        rungs = ", ".join(f"{name} at {percent}%" for name, percent in status.rungs.items())
        lines += ["", f"Workers ({rungs}):", *map(_worker, status.live.workers)]
    if status.live.queue:
        lines += ["", queue_line(status)]
    listed = window(tasks, _LISTED)
    width = id_width(listed)
    lines += ["", f"Tasks ({counts}):" if tasks else "The plan has no tasks."]
    lines += [line for task in listed for line in _task(task, width)]
    if hidden := len(tasks) - len(listed):
        lines.append(f"  and {hidden:,} more; --json lists them all")
    if status.run.started_at:
        lines += ["", *account_lines(status.run.account)]
        lines.append(f"Cost: {dollars(status.cost_usd)}.{status.cost_note} Log: {status.folder.log}")
    return [printable(line) for line in lines]
