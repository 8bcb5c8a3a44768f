"""The small phrases that the views have in common."""

import shlex
from collections.abc import Sequence
from datetime import date, datetime

from loopwarden.core.model.wording import counted, some
from loopwarden.host.store.reader import Diffstat, Judgement, TaskRow, Wait

# What it means when each judge of the whole branch has found fault.
FAULTS = {"final-checks": "the final checks fail", "review": "the final review has findings"}


def remedy(task: TaskRow) -> str:
    """The command that moves a task on, if it needs a person."""
    if task.cause == "confirm" and task.state != "queued":
        return f"loopwarden confirm {shlex.quote(task.id)}"
    stuck = task.state in ("failed", "held") and task.cause != "dependency"
    return f"loopwarden retry {shlex.quote(task.id)}" if stuck else ""


def shelved_work(task: TaskRow) -> str:
    """The command that shows what did not land."""
    return task.shelf_command if task.shelf else ""


def next_steps(task: TaskRow, with_work: bool = True) -> list[tuple[str, str]]:
    """For a task that needs a person: each command with its label, in the order of use."""
    steps = [("its work", shelved_work(task))] if with_work else []
    steps += [("to permit it", denial.remedy) for denial in task.denials if task.command]
    if task.answer_command:
        steps += [("to answer", task.answer_command), ("or, with no answer", task.command)]
    else:
        steps.append(("next", task.command))
    return [(label, command) for label, command in steps if command]


def effort(task: TaskRow) -> str:
    facts = (
        f"{counted(task.checks, 'check')} passed" if task.verified else "",
        counted(task.attempts, "attempt") if task.attempts > 1 else "",
        duration(task.seconds) if round(task.seconds) else "",
    )
    return ", ".join(filter(None, facts))


def changed(stat: Diffstat | None) -> str:
    return f"{counted(stat.files, 'file')} +{stat.added:,} -{stat.removed:,}" if stat else ""


def fault_heading(judgement: Judgement) -> str:
    if judgement.judge == "review":
        return "The final review found"
    return "The final checks fail" + (
        f", and have since task {judgement.culprit}" if judgement.culprit else ""
    )


def still_there(rejected: TaskRow, revert: TaskRow) -> str:
    return f"You rejected {rejected.id}, but its work is still on the branch until {revert.id} lands."


def in_tasks(ids: Sequence[str]) -> str:
    return f"in {'task' if len(ids) == 1 else 'tasks'} {some(ids)}"


def dollars(usd: float) -> str:
    return f"${usd:,.2f}"


def duration(seconds: float) -> str:
    minutes, seconds = divmod(max(round(seconds), 0), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours}h {minutes:02}m"
    return f"{minutes}m {seconds:02}s" if minutes else f"{seconds}s"


def moment(at: float) -> str:
    """A local time, with its date unless that is today's."""
    when = datetime.fromtimestamp(at)
    return f"{when:%H:%M:%S}" if when.date() == date.today() else f"{when:%Y-%m-%d %H:%M}"


def waiting(wait: Wait, *, is_over: bool) -> str:
    """A wait outlasts the run that met it."""
    return f"{'The next run waits' if is_over else 'Waiting'} until {moment(wait.until)}. {wait.why}"


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 3]}..."
