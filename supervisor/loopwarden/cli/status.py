"""`status`."""

import json
from pathlib import Path

import click

from loopwarden.cli.options import find_run, plan_option
from loopwarden.host.control import ask
from loopwarden.host.lock import holder
from loopwarden.host.view import read_view


@click.command()
@plan_option
@click.option("--json", "as_json", is_flag=True)
def status(plan_file: Path | None, as_json: bool) -> None:
    run = find_run(plan_file)
    daemon, view = holder(run), read_view(run)
    live = (ask(daemon, {"verb": "status"}, 2) if daemon else None) or {}
    for task in view["tasks"]:
        if task["state"] in ("running", "verifying", "landing"):
            task["state"] = "held" if task.get("cause") == "confirm" else task["state"] if daemon else "queued"
        task["commit"] = task["commit"] or None
    shown = {"running": bool(daemon), "pid": daemon.pid if daemon else None, "log": str(run.log)}
    shown |= {"branch": view["run"]["branch"], "cost_usd": view["usd"], "tasks": view["tasks"]}
    click.echo(json.dumps(shown | {"workers": live.get("workers", [])}))
