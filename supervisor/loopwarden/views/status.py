"""How a run stands now: the journal, the lock and the daemon's own word, put together."""

import shlex
import time
from collections.abc import Sequence
from itertools import compress
from typing import Literal, NamedTuple

from loopwarden.host.store.lock import Holder, holder
from loopwarden.host.store.places import RunFolder, run_command
from loopwarden.host.store.reader import StoredRun, TaskRow, Wait, last_logged, read_run
from loopwarden.views.account import account_json, billed, list_price_note
from loopwarden.views.wording import remedy

# Spelt out here because core.model.task is slow to import, and `status` must be quick.
UNDER_WAY = ("running", "verifying", "landing")
FINISHED = ("done", "skipped")

RunState = Literal[
    "not started", "ended", "died", "not answering", "stopping", "paused", "waiting", "running"
]

_ANSWER_SECONDS = 1.5
# A tick follows the fact that orders it.
_TICK_SECONDS = 2
_BEFORE_ANY_RUN = {
    "open": TaskRow("", "", "", "queued"),
    "done": TaskRow("", "", "", "done"),
    "skipped": TaskRow("", "", "", "skipped", why="the plan marks it as skipped", cause="plan"),
    "optional": TaskRow("", "", "", "skipped", why="it is optional", cause="plan"),
    "blocked": TaskRow("", "", "", "held", why="the plan marks it as blocked", cause="plan"),
}


class WorkerRow(NamedTuple):
    pid: int
    task: str | None
    state: str
    context_tokens: int
    context_percent: int
    context_window: int
    lane: int
    doing: str
    model: str
    node: str = ""


class QueueRow(NamedTuple):
    task: str
    stage: str
    lane: int | None


class Live(NamedTuple):
    """What only a running daemon knows."""

    workers: Sequence[WorkerRow] = ()
    queue: Sequence[QueueRow] = ()
    answered: bool = False
    paused: bool = False
    stopping: bool = False
    over_budget: bool = False
    config_problem: str = ""
    plan_problem: str = ""
    forge_problem: str = ""
    node_waits: Sequence[str] = ()
    blocked_lanes: Sequence[int] = ()


class Status(NamedTuple):
    folder: RunFolder
    run: StoredRun
    """With each task as a person should read it."""
    daemon: Holder | None
    live: Live
    state: RunState
    cost_usd: float
    wait: Wait | None
    rungs: dict[str, int]
    notes: list[str]
    included_usd: float = 0.0
    """The part of `cost_usd` that a subscription covers."""

    @property
    def billed_usd(self) -> float:
        return billed(self.cost_usd, self.included_usd)

    @property
    def cost_note(self) -> str:
        return list_price_note(self.cost_usd, self.included_usd, self.run.account)


def read_status(folder: RunFolder) -> Status:
    daemon, run = holder(folder), read_run(folder)
    if not daemon and not run.ended:
        # One that started between the two looks has not died.
        daemon = holder(folder)
    listed = run.tasks if run.started_at else _from_plan(folder, run)
    tasks, archived = ([_as_shown(task, run, daemon) for task in each] for each in (listed, run.archived))
    run = run._replace(tasks=with_commands(folder, tasks) if run.started_at else tasks, archived=archived)
    live = _ask(daemon) if daemon else Live()
    wait = run.wait if run.wait and (daemon or run.wait.until > time.time()) else None
    rungs = dict(zip(("watch", "compact", "clear"), run.rungs, strict=False))
    notes = _notes_while_running(folder, live) if daemon else _notes_at_rest(folder, run)
    notes += request_lines(run)
    state = _state(daemon, live, run)
    return Status(folder, run, daemon, live, state, round(run.usd, 6), wait, rungs, notes, run.included_usd)


def request_lines(run: StoredRun) -> list[str]:
    if not run.request:
        return []
    ci = (
        f"; CI's last verdict: {run.request.ci}"
        if run.request.ci and run.request.state in ("draft", "ready")
        else ""
    )
    return [f"Pull request ({run.request.state}{ci}): {run.request.url}"]


def _from_plan(folder: RunFolder, run: StoredRun) -> list[TaskRow]:
    from loopwarden.host.planfile import load_plan

    directed = {(task.id, task.title): task for task in run.tasks if task.cause == "user"}
    planned = load_plan(folder.plan, allow_empty=True).tasks
    rows = (_BEFORE_ANY_RUN[task.state]._replace(id=task.id, title=task.title) for task in planned)
    return [directed.get((row.id, row.title), row) for row in rows]


def _as_shown(task: TaskRow, run: StoredRun, daemon: Holder | None) -> TaskRow:
    """`ending` stays only where it has become the task's state."""
    if run.outside_git:
        task = task._replace(commit="")
    if task.state not in UNDER_WAY:
        return task
    if task.ending and not daemon:
        # All that the next run has left to do is to put its work away.
        state, why, cause = task.ending
        return task._replace(state=state, why=why, cause=cause)
    task = task._replace(ending=None)
    if task.cause == "confirm":
        return task._replace(state="held")
    if daemon:
        return task
    return task._replace(state="queued", interrupted=True, why="it was interrupted; the next run takes it up")


def with_commands(folder: RunFolder, tasks: Sequence[TaskRow]) -> list[TaskRow]:
    choice, rows = folder.plan_flag(), []
    for task in tasks:
        if task.state in ("failed", "held") and (command := remedy(task)):
            answer = f"loopwarden answer {shlex.quote(task.id)} TEXT{choice}" if task.question else ""
            task = task._replace(command=command + choice, answer_command=answer)
        rows.append(task)
    return rows


def _ask(daemon: Holder) -> Live:
    from loopwarden.host.control import ask

    answer = ask(daemon, {"verb": "status"}, _ANSWER_SECONDS) or {}
    workers = [WorkerRow(**worker) for worker in answer.pop("workers", ())]
    queue = [QueueRow(**entry) for entry in answer.pop("queue", ())]
    return Live(
        workers, queue, bool(answer), **{name: answer[name] for name in Live._fields if name in answer}
    )


def _state(daemon: Holder | None, live: Live, run: StoredRun) -> RunState:
    if not daemon:
        if not run.started_at:
            return "not started"
        return "ended" if run.ended else "died"
    if not live.answered:
        return "not answering"
    if live.stopping:
        return "stopping"
    if live.paused:
        return "paused"
    return "waiting" if run.wait or live.over_budget else "running"


def _notes_while_running(folder: RunFolder, live: Live) -> list[str]:
    if not live.answered:
        return ["The supervisor does not answer: it is starting, ending or frozen. This is its journal."]
    choice = folder.plan_flag()
    notes = [f"Paused by you. Next: `loopwarden resume{choice}`."] if live.paused else []
    notes += filter(None, (live.plan_problem, live.config_problem))
    notes += live.node_waits
    if live.forge_problem:
        notes.append(f"Publishing is held up: {live.forge_problem}")
    if live.over_budget:
        notes.append(last_logged(folder, "BUDGET"))
    for lane in live.blocked_lanes:
        notes.append(f"The worker in lane {lane} is at a dialog. Next: `loopwarden attach{choice}`.")
    return notes


def _notes_at_rest(folder: RunFolder, run: StoredRun) -> list[str]:
    if not run.started_at:
        return [f"This plan has not been run. Next: `{run_command(folder)}`."]
    if run.ended:
        note = f"The run ended: {run.ended.why.rstrip('.')}."
    else:
        note = f"The supervisor (pid {run.pid}) died without ending its run. Landed work is safe."
        note += f" Next: `{run_command(folder)}`."
    try:
        edited_at = folder.plan.stat().st_mtime
    except OSError:
        return [note, "The plan file is gone. `loopwarden clean` removes this run's state."]
    if edited_at > (run.ended.at if run.ended else run.written_at) + _TICK_SECONDS:
        return [note, "The plan file was saved since; `loopwarden plan` shows it as it is now."]
    return [note]


def status_json(status: Status) -> dict[str, object]:
    run = status.run
    return {
        "running": bool(status.daemon),
        "pid": (status.daemon.pid or None) if status.daemon else None,
        "state": status.state,
        "plan": str(status.folder.plan),
        "branch": run.branch or None,
        "workspace": run.workspace or None,
        "log": str(status.folder.log),
        "cost_usd": status.cost_usd,
        "billed_usd": status.billed_usd,
        "account": account_json(run.account),
        "started_at": run.started_at or None,
        "ended": run.ended and run.ended._asdict(),
        "paused": status.live.paused,
        "wait": status.wait and status.wait._asdict(),
        "pull_request": run.request and run.request._asdict(),
        "rungs": status.rungs,
        "notes": status.notes,
        "workers": [worker._asdict() for worker in status.live.workers],
        "queue": [entry._asdict() for entry in status.live.queue],
        "tasks": [_task_json(task, run) for task in run.tasks],
    }


def _task_json(task: TaskRow, run: StoredRun) -> dict[str, object]:
    """The details that are empty are left out."""
    fields: dict[str, object] = dict(zip(compress(task._fields, task), filter(None, task), strict=True))
    fields.update(title=task.title, attempts=task.attempts, commit=task.commit or None, landed=task.landed)
    if fields.pop("ending", None):
        fields.update(why=task.why, cause=task.cause)
    if task.denials:
        fields["denials"] = [denial._asdict() for denial in task.denials]
    if task.parts:
        # A part's commit that the user cannot see is null, though only while its task is idle.
        idle = task.state in (*FINISHED, "queued") or (task.state, task.cause) == ("held", "dependency")
        fields["parts"] = parts = [part._asdict() for part in task.parts]
        for part in parts:
            if idle and not (task.interrupted or task.ending) and (run.outside_git or not part["commit"]):
                part["commit"] = None
    return fields
