"""The commands that direct a run."""

import time
from pathlib import Path

import click

from loopwarden.cli.options import config_option, expected_run, known_run, plan_argument, plan_option
from loopwarden.core.model.errors import BadInput
from loopwarden.formats.text import printable_lines
from loopwarden.host.control import ask
from loopwarden.host.store.lock import holder
from loopwarden.host.store.places import RunFolder, project_root, run_command

_ANSWER_SECONDS, _STOP_SECONDS = 30, 180


def tell(run: RunFolder, **request: str | bool) -> str | None:
    """The daemon's answer, or None if there is no daemon."""
    deadline = time.monotonic() + _ANSWER_SECONDS
    while daemon := holder(run):
        if answer := ask(daemon, request, _ANSWER_SECONDS):
            if not answer["ok"]:
                raise BadInput(answer["text"])
            return str(answer["text"])
        if time.monotonic() > deadline:
            remedy = f"`kill -KILL {daemon.pid}` is safe: its workers end with it, and the next run goes on."
            raise BadInput(f"the supervisor (pid {daemon.pid}) does not answer", remedy)
        time.sleep(0.05)
    return None


def direct(plan_file: Path | None, verb: str, task_id: str = "", text: str = "") -> None:
    """With no daemon up, the command goes into the journal for the next run."""
    config = click.get_current_context().find_root().params.get("config_file")
    run = expected_run(plan_file, config)
    said = tell(run, verb=verb, id=task_id, text=text)
    if said is None:
        if verb in ("pause", "resume"):
            raise BadInput("no supervisor is running", "Start one with `loopwarden start`.")
        from loopwarden.core.model.inputs import Commanded
        from loopwarden.daemon.supervise import command_offline

        answer = command_offline(run, Commanded(verb, task_id, text), config)  # type: ignore[arg-type]
        if not answer.ok:
            raise BadInput(answer.text)
        later = f"No supervisor is running: this takes effect with the next `{run_command(run)}`."
        said = f"{answer.text}\n{later}"
    click.echo(printable_lines(said))


@click.command()
@click.option("--now", is_flag=True, help="Do not wait for a checkpoint; the next run rebuilds it from git.")
@plan_argument
def stop(now: bool, plan_file: Path | None) -> None:
    """Save a checkpoint, stop the supervisor, and return when it is gone.

    \b
    Example:
      loopwarden stop
    """
    run = known_run(plan_file)
    # Asked first, since a quick supervisor gives up its lock some time before it is gone.
    daemon = holder(run) if run else None
    if run is None or tell(run, verb="stop", now=now) is None:
        click.echo("No supervisor is running.")
        return
    from loopwarden.host.process.tags import lives

    deadline, daemon = time.monotonic() + _STOP_SECONDS, daemon or holder(run)
    while daemon and lives(daemon.pid):
        if time.monotonic() > deadline:
            problem = f"the supervisor (pid {daemon.pid}) has not stopped"
            raise BadInput(problem, "Try `loopwarden stop --now`.")
        time.sleep(0.02)
    click.echo("Stopped. `loopwarden report` says what was done, and the next run goes on from there.")


@click.command()
@plan_argument
def pause(plan_file: Path | None) -> None:
    """Stop calling the model, at each worker's next tool boundary. Contexts are kept.

    \b
    Example:
      loopwarden pause
    """
    direct(plan_file, "pause")


@click.command()
@plan_argument
def resume(plan_file: Path | None) -> None:
    """Go on after a pause, or cut a wait short.

    \b
    Example:
      claude auth login && loopwarden resume
    """
    direct(plan_file, "resume")


@click.command()
@click.argument("task_id", metavar="ID")
@plan_option
def skip(task_id: str, plan_file: Path | None) -> None:
    """Leave a task out, and free those that wait for it. Work under way is kept on a ref.

    \b
    Example:
      loopwarden skip 2.1
    """
    direct(plan_file, "skip", task_id)


@click.command()
@click.argument("task_id", metavar="ID")
@plan_option
def retry(task_id: str, plan_file: Path | None) -> None:
    """Queue a failed, held, skipped, optional or finished task, with fresh limits.

    \b
    Example:
      loopwarden retry 2.1
    """
    direct(plan_file, "retry", task_id)


@click.command()
@click.argument("task_id", metavar="ID")
@click.argument("text", nargs=-1, required=True)
@plan_option
def answer(task_id: str, text: tuple[str, ...], plan_file: Path | None) -> None:
    """Answer a task's question, and queue it again. No other task sees the text.

    \b
    Example:
      loopwarden answer 2.1 "Keep the old endpoint, and mark it as deprecated"
    """
    direct(plan_file, "answer", task_id, " ".join(text))


@click.command()
@click.option("--checks", is_flag=True, help="Also drop the checks that were kept after a worker's edit.")
@plan_argument
@config_option
def reload(checks: bool, plan_file: Path | None, config_file: Path | None) -> None:
    """Read the configuration again. A running supervisor also does so by itself when you save it.

    \b
    Example:
      loopwarden reload
    """
    run = known_run(plan_file)
    said = tell(run, verb="reload") if run else None
    if said is None:
        from loopwarden.host.config import load_prompts, load_settings

        project = project_root()
        load_prompts(project, load_settings(project, config_file).worker.prompts)
        said = "The configuration is valid. No supervisor is running: the next run reads it."
    click.echo(printable_lines(said))
    if checks and run:
        direct(plan_file, "drop-checks")


@click.command()
@click.argument("text", nargs=-1)
@click.option("--forget", is_flag=True, help="Drop all earlier steering.")
@plan_option
def steer(text: tuple[str, ...], forget: bool, plan_file: Path | None) -> None:
    """Tell the worker something at its next tool boundary, and every later context too.

    \b
    Example:
      loopwarden steer "Use the existing retry helper; add no dependency"
    """
    if forget == bool("".join(text).strip()):
        raise click.UsageError("Give the text to pass on, or --forget.")
    direct(plan_file, "steer", text=" ".join(text))


@click.command()
@click.argument("task_id", metavar="[ID]", default="")
@click.option("--correct", metavar="TEXT", default="", help="Amend the checkpoint, and show it again.")
@plan_option
def confirm(task_id: str, correct: str, plan_file: Path | None) -> None:
    """Agree with a task's verification summary, so that its work goes on.

    \b
    Example:
      loopwarden confirm 2.1 --correct "The migration is not written yet"
    """
    direct(plan_file, "confirm", task_id, correct)
