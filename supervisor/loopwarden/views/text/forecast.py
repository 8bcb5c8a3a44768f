"""A forecast, for a person."""

import click

from loopwarden.core.model.wording import counted, some, span
from loopwarden.views.forecast import Forecast
from loopwarden.views.text.blocks import paragraphs

_LISTED = 10


def print_forecast(forecast: Forecast) -> None:
    if lines := paragraphs([_warnings(forecast), _parallel(forecast), _estimate(forecast)]):
        click.echo("\n".join(["", *lines]))


def _warnings(forecast: Forecast) -> list[str]:
    vague = [task for kind, task in forecast.weaknesses if kind == "vague"]
    unchecked = [task.id for kind, task in forecast.weaknesses if kind == "unchecked"]
    lines = []
    if vague:
        lines.append(
            f"Warning: {counted(len(vague), 'task')} may be too vague. Say what must change, and where."
        )
        lines += _cut([f"  line {task.line}: {task.title}" for task in vague])
    if idle := [task.id for kind, task in forecast.weaknesses if kind == "idle-check"]:
        lines.append(
            f"Warning: a Check or Verify line is only shown to the worker, and not run, in {some(idle)}."
        )
        lines.append("  To have it run, give one command in backticks, and no other words.")
    if unchecked:
        lines.append(f"Warning: nothing checks {counted(len(unchecked), 'task')}: {some(unchecked)}.")
        lines.append(
            "  Such a task lands on its worker's word. Set `checks`, or give it a line ``Check: `command` ``."
        )
    return lines


def _parallel(forecast: Forecast) -> list[str]:
    if forecast.waves is None:
        return ["The plan is too long to work out which tasks can run in parallel."]
    if forecast.tasks < 2 or not forecast.waves:
        return []
    widest = max(map(len, forecast.waves))
    if widest == 1:
        return ["No tasks can run in parallel: each waits for the one before it, or shares a file with it."]
    advice = f" `loopwarden run --lanes {widest}` would use that." if forecast.lanes < widest else ""
    lines = [f"  wave {number}: {some(ids, 8)}" for number, ids in enumerate(forecast.waves, 1) if ids[1:]]
    shape = f"{counted(forecast.tasks, 'task')} in {counted(len(forecast.waves), 'wave')}"
    lines = [f"Up to {widest} tasks can run in parallel ({shape}).{advice}", *_cut(lines)]
    if forecast.unordered:
        lines.append(
            "  Tasks with no number or dependency count as independent. Number those that must go in order."
        )
    return lines


def _estimate(forecast: Forecast) -> list[str]:
    if not forecast.estimate:
        return (
            ["Time and cost: no estimate until a task has been run in this project."]
            if forecast.tasks
            else []
        )
    earlier, seconds, usd = forecast.estimate
    what = f"{counted(forecast.tasks, 'task')} in {counted(forecast.lanes, 'lane')}"
    ranges = f"{_roughly(seconds.low)} to {_roughly(seconds.high)}, and ${usd.low:,.2f} to ${usd.high:,.2f}"
    lines = [
        f"Time and cost of {what}: {ranges}, judged by {counted(earlier, 'earlier task')} of this project."
    ]
    if 0 < forecast.day_usd < usd.high:
        lines.append(
            f"  limits.day_usd is ${forecast.day_usd:g}, so the run may stop before the plan is done."
        )
    return lines


def _roughly(seconds: float) -> str:
    return span(max(round(seconds), 1) if seconds < 60 else round(seconds / 60) * 60)


def _cut(lines: list[str]) -> list[str]:
    return lines[:_LISTED] + ([f"  and {len(lines) - _LISTED:,} more"] if lines[_LISTED:] else [])
