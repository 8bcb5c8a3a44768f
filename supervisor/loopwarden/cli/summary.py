"""The few lines with which a run ends."""

from loopwarden.formats.text import printable
from loopwarden.host.places import RunFolder
from loopwarden.host.view import View

_LISTED = 30


def remedy(task: View) -> str:
    """The command that moves a task on, if it needs a person."""
    if task.get("cause") == "confirm" and task["state"] != "queued":
        return f"loopwarden confirm {task['id']}"
    stuck = task["state"] in ("failed", "held") and task.get("cause") != "dependency"
    return f"loopwarden retry {task['id']}" if stuck else ""


def _landed(task: View, plain: bool) -> list[str]:
    commit = "done   " if plain else task["commit"][:7] or "-      "
    unverified = "" if task.get("checks") else ", unverified"
    head = f"  {commit}  {task['id']}: {task['title'][:70]} (${task.get('usd', 0):.2f}{unverified})"
    return [head, *(f"           flagged: {flag}" for flag in task.get("flags", ()))]


def _left(task: View) -> list[str]:
    state = task["state"] if task["state"] in ("failed", "held", "queued") else "interrupted"
    why = task.get("why", "").partition("\n")[0]
    lines = [f"  {state}  {task['id']}: {why or task['title'][:70]}"]
    if task.get("shelf"):
        lines.append(f"      its work: {task['shelf_command']}")
    return lines + [f"      next: {remedy(task)}"] * bool(remedy(task))


def _section(title: str, entries: list[list[str]]) -> list[str]:
    more = [f"  and {len(entries) - _LISTED} more: see `loopwarden report`"] * (len(entries) > _LISTED)
    return [
        f"{title} ({len(entries)}):",
        *(line for entry in entries[:_LISTED] for line in entry),
        *more,
    ] * bool(entries)


def summary_lines(view: View, run: RunFolder) -> list[str]:
    about, tasks = view["run"], view["tasks"] + view["archived"]
    landed = [task for task in tasks if task["landed"] and task["finished_at"] >= view["started_at"]]
    left = [task for task in tasks if task["state"] not in ("done", "skipped")]
    left.sort(key=lambda task: not remedy(task))
    lines = [
        "",
        *(
            _section("Landed", [_landed(t, about["workspace"] == "plain") for t in landed])
            or ["Nothing landed."]
        ),
    ]
    lines += _section("Not done", [_left(task) for task in left])
    lines.append(f"Cost: ${view['usd']:.2f} for this plan so far. Log: {run.log}")
    if about["merge"] and any(task["commit"] for task in tasks):
        lines.append(f"To take the work: {about['merge']}")
    return [printable(line) for line in lines]
