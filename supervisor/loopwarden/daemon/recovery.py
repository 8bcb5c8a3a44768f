"""What a run finds when it starts: leftover processes, and what git says of the journal's commits."""

import contextlib
import time
from pathlib import Path

from loopwarden.agents.claude.permissions import shell_is_free
from loopwarden.core.model.errors import BadInput
from loopwarden.core.model.facts import RunStarted
from loopwarden.core.model.inputs import Began
from loopwarden.core.model.ledger import Ledger
from loopwarden.core.model.plan import Plan, left_out_note
from loopwarden.core.model.task import ACTIVE
from loopwarden.core.model.wording import paid_by, some
from loopwarden.core.tasks.identity import assign
from loopwarden.daemon.startup import Startup
from loopwarden.host.git.command import Git, GitError
from loopwarden.host.git.in_place import InPlace
from loopwarden.host.git.merges import existing, lacking
from loopwarden.host.git.workspace import Workspace, survey
from loopwarden.host.new_plan import later_plan_notes
from loopwarden.host.process.tags import Tag, sweep
from loopwarden.host.process.temporary import remove_temporary
from loopwarden.host.relocation.obstacles import refuse_blind_checks
from loopwarden.host.store.places import shown, write_private


def find_workspace(startup: Startup, ledger: Ledger, git: Git) -> Workspace:
    """Refuses what cannot work, before anything in the project has changed."""
    interrupted = any(
        record.state in ACTIVE and (record.base or record.released) for record in ledger.tasks.values()
    )
    kept_to = ledger.run.workspace if ledger.run and interrupted else ""
    space = survey(startup.run, startup.settings.git, git, kept_to)
    if (
        space.could_follow
        and _is_new(startup.plan, ledger)
        and not interrupted
        and not space.checked_out_at()
    ):
        space.start_over()
    refuse_blind_checks(space, startup.settings, startup.plan)
    if space.limitation:
        space.notes.append(space.limitation)
    space.configuration = dict(startup.configuration)
    if ledger.run and not ledger.ended:
        swept = sweep(Tag(ledger.run.tag))
        remove_temporary(Tag(ledger.run.tag))
        ended = f" Ended {swept} {'process' if swept == 1 else 'processes'} that it left." if swept else ""
        text = f"The last run (pid {ledger.run.pid}) did not stop cleanly.{ended} Reconciling plan, git and journal."
        space.notes.append(text)
    if space.has_commit and not space.has_lanes:
        _refuse_strange_changes(startup, space, interrupted=interrupted, crashed=not ledger.ended)
    return space


def _is_new(plan: Plan, ledger: Ledger) -> bool:
    """It has none of the tasks that the journal knows."""
    records = (record for record in ledger.tasks.values() if not record.repair)
    return not any(key in ledger.tasks for key in assign(plan.tasks, records, time.time()))


def _checkout(startup: Startup, space: Workspace) -> tuple[Path, str, list[str]]:
    """Where a stop records the checkout's tree, that tree now, and its uncommitted files."""
    tree = InPlace(space, 1, startup.settings.git.copied)
    tree.open()
    files, changes = tree.capture(space.git.commit_of("HEAD"))
    return tree.scratch / "stopped-at", files, list(changes)


def note_stop(startup: Startup, space: Workspace) -> None:
    """So that the next run can tell an interrupted task's changes from what the user does meanwhile."""
    if space.is_repository and not space.has_lanes:
        with contextlib.suppress(GitError, OSError):
            record, files, _ = _checkout(startup, space)
            write_private(record, files)


def _refuse_strange_changes(startup: Startup, space: Workspace, *, interrupted: bool, crashed: bool) -> None:
    record, files, dirty = _checkout(startup, space)
    if not dirty or (interrupted and (crashed or not record.exists() or record.read_text() == files)):
        return
    names = some(dirty)
    if interrupted:
        changed = "a task was interrupted in place, and the checkout has changed since"
        problem = f"{changed}; uncommitted now: {names}"
        raise BadInput(problem, "Commit or stash them, and the task goes on from there.")
    problem = f"--in-place needs a clean checkout, and there are uncommitted changes: {names}"
    raise BadInput(problem, "Commit or stash them, or drop --in-place.")


def beginning(startup: Startup, ledger: Ledger, space: Workspace, pid: int, tag: Tag) -> Began:
    """Call this before the run branch is made: a branch that the user deleted means a wish to start over."""
    context, git = startup.settings.context, space.git
    rungs = (context.watch, context.compact, context.clear)
    run = RunStarted(
        pid, tag.run, str(space.run.plan), space.branch, space.kind, space.merge_command, rungs, startup.payer
    )
    landing = (record for record in ledger.tasks.values() if record.state == "landing")
    landed = frozenset(r.key for r in landing if not r.candidate or git.contains(space.ref, r.candidate))
    lines = tuple(_opening_lines(startup, ledger, space))
    return Began(run, startup.plan, lines, landed, _lost(startup, ledger, space))


def _lost(startup: Startup, ledger: Ledger, space: Workspace) -> frozenset[str]:
    """Tasks that the journal has as landed, the plan as open, and git not at all."""
    unticked = {task.digest: task for task in startup.plan.tasks if task.state != "done"}
    suspects = [record for record in ledger.tasks.values() if record.commit and record.digest in unticked]
    if not suspects or not space.is_repository or (ledger.run and not ledger.run.is_repository):
        return frozenset()
    git = space.git
    branches = (space.ref, "HEAD", ledger.run and ledger.run.branch)
    tips = [tip for tip in branches if tip and git.commit_of(tip)]
    known = existing(git, [record.commit for record in ledger.tasks.values() if record.commit])
    missing = lacking(git, tips, known)
    # Not every squash can be recognised, and a task without a box cannot say that it is wanted again.
    unmerged = {
        record.key
        for record in suspects
        if record.commit in missing and startup.plan.can_reopen(unticked[record.digest])
    }
    return frozenset(unmerged | {record.key for record in suspects if record.commit not in known})


def _opening_lines(startup: Startup, ledger: Ledger, space: Workspace) -> list[str]:
    settings, sandbox, tasks = startup.settings, startup.settings.sandbox, startup.plan.tasks
    count = sum(task.state == "open" for task in tasks)
    lines = [f"Supervising {shown(space.run.plan)}: {count} of {len(tasks)} tasks open. Log: {space.run.log}"]
    lines += [] if count else later_plan_notes(space.run.plan)
    if (payer := startup.payer).name:
        lines.append(paid_by(payer.name, payer.gateway, payer.unused_subscription))
    if space.has_lanes:
        seen = "Workers see your commits, not your uncommitted edits."
        lines.append(f"Work lands on the branch {space.branch}. {seen}")
    elif space.has_commit:
        lines.append(f"Working in place, and committing on {space.branch}. Leave the files alone meanwhile.")
    if not space.has_lanes and space.git.maybe("config", "--bool", "core.sparseCheckout") == "true":
        unseen = "workers and checks miss the files that it leaves out. A lane would have them all"
        lines.append(f"Warning: your checkout is sparse, so in place {unseen}.")
    if not space.has_lanes and settings.git.lanes > 1:
        lines.append("There is one lane in the project's folder, whatever git.lanes says.")
    if sandbox.enabled:
        confined = "Workers, checks and commit hooks" if sandbox.checks else "Workers, but not checks,"
        lines.append(f"{confined} run in a sandbox. Hosts in reach: {some(sandbox.network) or 'none'}.")
    elif shell_is_free(settings):
        lines.append("There is no sandbox, and workers may run any command: nothing is confined.")
    has_checks = settings.checks or startup.plan.checks or ledger.kept_checks
    if not has_checks and not all(task.checks for task in tasks):
        lines.append("No check is configured, so tasks land unverified. Set `checks` in loopwarden.toml.")
    if not settings.context.strategy:
        text = "No context strategy is set, so it is C: a fresh worker for an unrelated task, or where that is cheaper."
        lines.append(text)
    if startup.plan.left_out:
        lines.append(left_out_note(startup.plan))
    return [*lines, *startup.plan.reading.notes, *space.notes]
