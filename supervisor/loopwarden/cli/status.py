"""`status`."""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path

import click

from loopwarden.cli.following import rest, until_interrupted
from loopwarden.cli.options import config_option, plan_option
from loopwarden.cli.standing import expected_run, standing
from loopwarden.cli.status_text import status_lines
from loopwarden.host.view import View

_REFRESH_SECONDS = 0.5


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print JSON; with --watch, a line for each change.")
@click.option("--watch", is_flag=True, help="Keep the view up to date until Ctrl-C.")
@plan_option
@config_option
def status(as_json: bool, watch: bool, plan_file: Path | None, config_file: Path | None) -> None:
    """Show the tasks, the workers, the cost and any wait. It needs no supervisor.

    Into a pipe, --watch prints plain text at each change, and ends when no supervisor is running.

    \b
    Example:
      loopwarden status --watch
    """
    run = expected_run(plan_file, config_file)
    with until_interrupted():
        if not watch:
            click.echo((_json if as_json else _plain)(standing(run)))
        elif as_json or not _can_draw():
            _print_changes(lambda: standing(run), _json if as_json else lambda now: f"{_plain(now)}\n")
        else:
            from loopwarden.cli import status_live

            status_live.watch(lambda: standing(run), lambda: rest(_REFRESH_SECONDS))


def _json(now: View) -> str:
    return json.dumps(now, check_circular=False)


def _plain(now: View) -> str:
    return "\n".join(status_lines(now))


def _can_draw() -> bool:
    refused = os.environ.get("NO_COLOR") or os.environ.get("TERM", "dumb") in ("dumb", "unknown")
    return sys.stdout.isatty() and not refused and sys.stdout.encoding.lower().startswith("utf")


def _print_changes(look: Callable[[], View], render: Callable[[View], str]) -> None:
    last = ""
    while True:
        now = look()
        if (text := render(now)) != last:
            click.echo(last := text)
        if not now["running"] and not sys.stdout.isatty():
            return
        rest(_REFRESH_SECONDS)
