"""`run --dry-run`: what a run would do."""

import shlex

import click

from loopwarden.agents.claude.install import check_sandbox
from loopwarden.agents.claude.permissions import shell_is_free
from loopwarden.core.model.wording import counted, span
from loopwarden.daemon.startup import Startup
from loopwarden.formats.text import printable
from loopwarden.host.config import worker_command
from loopwarden.host.git.command import Git
from loopwarden.host.git.workspace import survey
from loopwarden.host.relocation.obstacles import refuse_blind_checks
from loopwarden.host.store.places import shown
from loopwarden.host.store.reader import read_run
from loopwarden.views.forecast import foresee
from loopwarden.views.plan import print_plan
from loopwarden.views.text.forecast import print_forecast


def print_dry_run(startup: Startup) -> None:
    settings, limits, run = startup.settings, startup.settings.limits, startup.run
    check_sandbox(run.project, settings)
    space = survey(run, settings.git, Git(run.project))
    refuse_blind_checks(space, settings, startup.plan)
    print_plan(startup.plan, shown(run.plan))
    print_forecast(
        foresee(startup.plan, run, settings, has_lanes=space.has_lanes, most=startup.options.max_tasks)
    )
    lanes = counted(settings.git.lanes, "lane")
    caps = (
        f"{limits.attempts or 'unlimited'} attempts",
        span(limits.task_time) if limits.task_time else "unlimited time",
        f"${limits.task_usd:g}" if limits.task_usd else "unlimited spend",
    )
    known = [task for task in read_run(run).tasks if task.state in ("failed", "held") or task.landed]
    in_lanes = space.has_lanes
    checks = dict.fromkeys(settings.checks + startup.plan.checks)
    day_cap = f"${limits.day_usd:g}" if limits.day_usd else "unlimited"
    hosts = ", ".join(settings.sandbox.network) or "none"
    worker, context = settings.worker, settings.context
    how = f"{worker.driver}, {worker.model or 'default model'}, {worker.permission_mode}"
    sandbox = f"on; hosts in reach: {hosts}" if settings.sandbox.enabled else "off, so nothing is confined"
    final = [*settings.final_checks, *(["a review of the whole branch"] if settings.review.final else [])]
    rows = {
        "Work": f"in {lanes}, landing on {space.branch}" if in_lanes else f"in place, in {run.project}",
        "Setup": "; ".join(settings.setup) or "none",
        "Checks": "; ".join(checks) or "none, but for a task's own",
        "Final": "; ".join(final) or "nothing",
        "Worker": f"{shlex.join(worker_command(run.project, settings))} ({how})",
        "Allowed": "any command" if shell_is_free(settings) else ", ".join(("the checks", *worker.allow)),
        "Sandbox": sandbox,
        "Context": f"strategy {context.strategy or 'C'}; compact at {context.compact}%, clear at {context.clear}%",
        "Limits": f"per task {', '.join(caps)}; per day {day_cap}",
        "Earlier": ", ".join(f"{task.id} is {task.state}" for task in known[:20]) or "nothing",
        "Log": str(run.log),
    }
    click.echo()
    lines = [f"{name + ':':9}{startup.redact(text)}" for name, text in rows.items()]
    for line in filter(None, [*lines, *space.notes, space.limitation]):
        click.echo(printable(line))
    click.echo("This was a dry run: nothing was started or changed.")
