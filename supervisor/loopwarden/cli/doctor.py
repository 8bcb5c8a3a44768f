"""`doctor`."""

import contextlib
import os
import shlex
import signal
import sys
from collections import Counter
from pathlib import Path

import click

from loopwarden.agents.claude.install import ask_version, version_in
from loopwarden.cli.options import config_option, plan_argument
from loopwarden.core.model.errors import BadInput
from loopwarden.core.model.plan import Plan
from loopwarden.core.model.settings import Settings
from loopwarden.core.model.wording import counted
from loopwarden.doctor import account, cluster, forge, preflight, sandbox
from loopwarden.doctor.findings import Finding, Level
from loopwarden.doctor.trial import trial_lane, try_confinement, try_lane
from loopwarden.formats.redaction import Redactor
from loopwarden.formats.text import printable
from loopwarden.host.config import load_prompts, load_settings, source_names, worker_command
from loopwarden.host.git.command import Git, GitError
from loopwarden.host.git.workspace import survey
from loopwarden.host.planfile import load_plan
from loopwarden.host.secrets import redactor
from loopwarden.host.store.places import RunFolder, find_plan, project_root
from loopwarden.lane.files import LaneFiles
from loopwarden.rehearsal import probe

_COLOURS = {"ok": "green", "warning": "yellow", "failure": "red"}
_OUTPUT_LINES = 8


class _Report:
    """Prints each finding as it comes, since the checks can take minutes."""

    def __init__(self) -> None:
        self.redact = Redactor(os.environ.items())
        self.counts: Counter[Level] = Counter()

    def __call__(self, finding: Finding) -> None:
        self.counts[finding.level] += 1
        level = f"{finding.level:8}"
        level = level if os.environ.get("NO_COLOR") else click.style(level, fg=_COLOURS[finding.level])
        click.echo(f"{level} {finding.topic:10} {printable(self.redact(finding.text))}")
        for line in finding.output.splitlines()[-_OUTPUT_LINES:]:
            click.echo(f"{'':20}| {printable(line.expandtabs(4))}")

    def summary(self, command: str) -> str:
        failures, warnings = self.counts["failure"], self.counts["warning"]
        counts = f"{counted(failures, 'failure')}, {counted(warnings, 'warning')}."
        return f"{counts} {'Mend what failed, and try again.' if failures else f'Next: `{command}`.'}"


@click.command()
@plan_argument
@config_option
@click.option("--no-checks", is_flag=True, help="Do not run `setup` and the checks.")
@click.option("--no-rehearsal", is_flag=True, help="Do not rehearse the CLI's features.")
@click.option("--pr", is_flag=True, help="Also ask GitHub whether the token may publish.")
@click.option("--live", is_flag=True, help="Also make one tiny real call, to prove the login.")
def doctor(
    plan_file: Path | None,
    config_file: Path | None,
    no_checks: bool,
    no_rehearsal: bool,
    pr: bool,
    live: bool,
) -> None:
    """Find what would spoil a run, before it does. Only --live calls a real model.

    Looks at the configuration, the plan, git and Claude Code, times `setup` and the checks in a
    temporary lane, tries to get out of the sandbox, and rehearses the CLI's features against a
    scripted model. Exits 2 on a failure.

    \b
    Example:
      loopwarden doctor && loopwarden start
    """
    # So that the temporary lane is removed, as it is after Ctrl-C.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in (signal.SIGTERM, signal.SIGHUP):
        # An event loop takes SIGINT over and ends in order. An exception in its midst can strand a thread.
        signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))
    project, report = project_root(), _Report()
    try:
        settings = load_settings(project, config_file)
        load_prompts(project, settings.worker.prompts)
    except BadInput as error:
        report(Finding("failure", "config", str(error)))
    else:
        report.redact = redactor(project, settings)
        sources = ", ".join(source_names(project, config_file))
        report(Finding("ok", "config", f"Read {sources}." if sources else "The defaults apply."))
        path, plan = _read_plan(project, plan_file, settings, report)
        run = RunFolder.of(project, path)
        # Nothing leaves the machine unasked. This comes before all that must not inherit the token.
        if pr or "forge" in settings.model_fields_set:
            for finding in forge.examine(project, settings.forge, report.redact, pr=pr):
                report(finding)
        asked = ask_version(project, settings)
        report(available := sandbox.availability(project, settings, version_in(asked[1])))
        with contextlib.ExitStack() as stack:
            confines = settings.sandbox.enabled and available.level == "ok"
            lane = _examine_sandbox(run, settings, report, stack) if confines else None
            _examine_claude(project, settings, asked, report, lane, rehearse=not no_rehearsal, live=live)
        trial = not no_checks and available.level != "failure"
        _examine_project(run, settings, plan, config_file, report, trial=trial)
    command = shlex.join(
        ["loopwarden", "run", *([str(plan_file)] if plan_file else []), *(["--pr"] if pr else [])]
    )
    click.echo(f"\n{printable(report.summary(command))}", err=bool(report.counts["failure"]))
    sys.exit(2 if report.counts["failure"] else 0)


def _read_plan(project: Path, given: Path | None, settings: Settings, report: _Report) -> tuple[Path, Plan]:
    """Without a plan, the rest is still worth a look."""
    path, plan = project / "plan.md", Plan()
    try:
        path = find_plan(project, given, settings.plan)
        plan = load_plan(path, allow_empty=True)
        report(preflight.plan_summary(plan, path))
    except BadInput as error:
        report(Finding("failure", "plan", str(error)))
    return path, plan


def _examine_sandbox(
    run: RunFolder, settings: Settings, report: _Report, stack: contextlib.ExitStack
) -> LaneFiles | None:
    """Returns a lane in which a worker's confinement can be tried too."""
    for finding in sandbox.what_stays_outside(run.project, settings):
        report(finding)
    # Whatever is wrong with the repository is reported with the rest of git.
    with contextlib.suppress(BadInput, GitError):
        space = survey(run, settings.git, Git(run.project))
        if not space.has_commit:
            text = "It was not tried: a lane is made from a commit. Commit first."
            report(Finding("warning", "sandbox", text))
            return None
        lane = stack.enter_context(trial_lane(space, settings, report.redact))
        if settings.sandbox.checks:
            report(try_confinement(lane))
        return lane
    return None


def _examine_claude(
    project: Path,
    settings: Settings,
    asked: tuple[int | None, str],
    report: _Report,
    lane: LaneFiles | None,
    *,
    rehearse: bool,
    live: bool,
) -> None:
    command = worker_command(project, settings)
    wrapped = probe.is_wrapper(command)
    report(version := preflight.claude_version(command, asked))
    if version.level != "failure":
        for finding in account.examine(command, project, settings, live=live):
            report(finding)
    report(preflight.compaction(project, settings))
    report(preflight.leanness(settings))
    for finding in preflight.risky_settings(settings, wrapped=wrapped):
        report(finding)
    if rehearse and version.level != "failure":
        if wrapped:
            report(probe.skipped("worker.command is a script or has arguments, so it may not stay isolated"))
        else:
            probe.rehearse(command, report, lane)


def _examine_project(
    run: RunFolder, settings: Settings, plan: Plan, config: Path | None, report: _Report, *, trial: bool
) -> None:
    report(version := preflight.git_version(run.project))
    if version.level == "failure":
        return
    checks = list(dict.fromkeys(settings.checks + plan.checks))
    try:
        space = survey(run, settings.git, Git(run.project))
        for finding in preflight.repository(space, settings, config):
            report(finding)
        for finding in preflight.blind_checks(space, settings, plan):
            report(finding)
        has_hook = space.hook("pre-commit")
        if trial and (has_hook or checks or settings.final_checks or settings.setup or settings.git.copied):
            for finding in try_lane(space, settings, checks, report.redact):
                report(finding)
        if settings.cluster.address:
            for finding in cluster.examine(space, settings, checks, trial=trial):
                report(finding)
    except BadInput as error:
        report(Finding("failure", "git", str(error)))
    except (GitError, OSError) as error:
        report(Finding("failure", "git", f"{error}. A run would stop at this too, so mend it."))
    if not checks and not (plan.tasks and all(task.checks for task in plan.tasks)):
        text = "No check is configured, so tasks land unverified. Set `checks` in loopwarden.toml."
        report(Finding("warning", "checks", text))
