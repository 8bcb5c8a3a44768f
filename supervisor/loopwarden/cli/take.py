"""`take`."""

import os
import shlex
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import click

from loopwarden.cli.options import find_run, plan_argument
from loopwarden.core.model.errors import BadInput
from loopwarden.core.model.plan import Plan, Task
from loopwarden.core.model.wording import counted, some
from loopwarden.core.tasks.identity import title_hash
from loopwarden.formats.plan.ticks import Carried, carry
from loopwarden.formats.text import printable, printable_lines
from loopwarden.host.git.as_user import Said, UsersCheckout
from loopwarden.host.git.command import Git, GitError, require_git
from loopwarden.host.git.merges import existing, has_work_of, lacking
from loopwarden.host.git.operations import under_way
from loopwarden.host.git.ownership import source_of
from loopwarden.host.planfile import load_plan
from loopwarden.host.store.lock import holder
from loopwarden.host.store.places import RunFolder, run_command, shown
from loopwarden.host.store.reader import StoredRun, TaskRow, read_run
from loopwarden.views.report_reader import withdrawn_commits
from loopwarden.views.status import FINISHED, UNDER_WAY
from loopwarden.views.wording import FAULTS

_AGAIN = "and run `loopwarden take` again."


@click.command()
@click.option("--here", is_flag=True, help="Take it into this branch, though the run began from another.")
@click.option("-m", "--message", metavar="TEXT", help="The message for the commit of the ticks.")
@plan_argument
def take(here: bool, message: str | None, plan_file: Path | None) -> None:
    """Merge the run branch into your branch, and commit the plan's ticks.

    Your other changes stay as they are, staged or not, and so do your own edits of the plan.

    \b
    Example:
      loopwarden take
    """
    folder = find_run(plan_file)
    # Read before the branch is, so that all the work that it calls landed is there.
    run = read_run(folder)
    if not run.started_at:
        raise BadInput(f"{shown(folder.plan)} has not been run", f"Start with `{run_command(folder)}`.")
    if run.outside_git:
        _say("There is nothing to take: the run did not use git, so its work is already in your folder.")
        return
    require_git()
    try:
        checkout = UsersCheckout(Git(folder.project))
        _refuse_busy_checkout(checkout)
        _refuse_unfinished_work(folder, run)
        _refuse_wrong_branch(checkout, run, here)
        if run.in_place:
            _say("The run worked in place, so there is nothing to merge.")
        else:
            _merge(checkout, run)
        _warn_of_faults(folder, run)
        _commit_ticks(checkout, folder, run, message)
    except GitError as error:
        raise BadInput(str(error), f"Mend the repository, {_AGAIN}") from None


def _say(line: str) -> None:
    click.echo(printable(line))


def _pass_on(said: Said) -> None:
    if said.output:
        click.echo(printable_lines(said.output), err=True)


def _refuse_busy_checkout(checkout: UsersCheckout) -> None:
    reverting = "revert" if (checkout.git_dir / "REVERT_HEAD").exists() else ""
    if verb := under_way(checkout.git_dir) or reverting:
        ways = (
            "`git bisect reset`" if verb == "bisect" else f"`git {verb} --continue` or `git {verb} --abort`"
        )
        raise BadInput(f"a git {verb} is in progress in your checkout", f"End it with {ways}, {_AGAIN}")
    if unmerged := checkout.git.names("diff-files", "-z", "--name-only", "--diff-filter=U"):
        raise BadInput(f"your checkout has a conflict in {some(unmerged)}", f"Resolve it, {_AGAIN}")
    if (lock := checkout.git_dir / "index.lock").exists():
        remedy = f"Wait for it to end, or remove {shown(lock)} if it has died, {_AGAIN}"
        raise BadInput("another git command is at work in your checkout", remedy)


def _refuse_unfinished_work(folder: RunFolder, run: StoredRun) -> None:
    running, choice = holder(folder), folder.plan_flag()
    for task in run.tasks:
        if task.repair == "revert" and task.state not in FINISHED:
            name = shlex.quote(task.id)
            remedy = (
                "Wait for the supervisor to revert it"
                if running
                else f"`{run_command(folder)}` reverts it. Do that"
            )
            if task.state in ("failed", "held"):
                remedy = f"It is {task.state}: see `loopwarden show {name}{choice}`, use `loopwarden retry {name}{choice}`"
            keep = f"To keep the work after all, use `loopwarden skip {name}{choice}`."
            problem = f"work that you rejected is still on {run.branch}, since {task.id} has not landed"
            raise BadInput(problem, f"{remedy}, {_AGAIN} {keep}")
    # A commit from the side could be folded into the task's, or undo it.
    if run.in_place and running and (busy := [task.id for task in run.tasks if task.state in UNDER_WAY]):
        remedy = f"Wait for it or use `loopwarden stop{choice}`, {_AGAIN}"
        raise BadInput(f"{busy[0]} is being worked on in your folder", remedy)


def _refuse_wrong_branch(checkout: UsersCheckout, run: StoredRun, here: bool) -> None:
    branch = checkout.branch
    source = run.branch if run.in_place else source_of(checkout.git, run.branch)
    if not checkout.git.commit_of(f"refs/heads/{source}"):
        source = ""
    back = f"Go back with `git switch {shlex.quote(source)}`" if source else "Switch to a branch of your own"
    if branch == run.branch and not run.in_place:
        raise BadInput(f"you have the run branch {branch} checked out", f"{back}, {_AGAIN}")
    if source and branch != source and not here:
        place = f"on {branch}" if branch else "on no branch"
        remedy = f"{back}, {_AGAIN} To take the work where you are, add --here."
        raise BadInput(f"you are {place}, and the run began from {source}", remedy)


def _merge(checkout: UsersCheckout, run: StoredRun) -> None:
    git, into = checkout.git, checkout.branch or "your checkout"
    tip = git.commit_of(f"refs/heads/{run.branch}")
    if not tip:
        _say(f"The branch {run.branch} is gone, so there is nothing to merge.")
        return
    if has_work_of(git, "HEAD", tip):
        _say(f"There is nothing to merge: {into} has all the work of {run.branch}.")
        return
    if warning := withdrawn_commits(git, run):
        raise BadInput(warning, f"Nothing was changed. Do that, or keep them with `{run.merge}`, {_AGAIN}")
    if not git.succeeds("merge-base", "HEAD", tip):
        raise BadInput(f"{run.branch} has no history in common with {into}", "Cherry-pick its commits.")
    _refuse_conflicts(checkout.conflicts(tip), run, into)
    if names := checkout.in_the_way(tip):
        problem = f"the merge would overwrite what you have not committed in {some(names)}"
        raise BadInput(problem, f"Nothing was changed. Commit, stash or move that, {_AGAIN}")
    new = set(git("rev-list", tip, "^HEAD", "--").split())
    said = checkout.merge(tip, f"Merge branch '{run.branch}'")
    _refuse_conflicts(said.conflicts, run, into)
    _pass_on(said)
    if not said.ok:
        remedy = f"Nothing was changed. Mend what it says above, or use `{run.merge}`, {_AGAIN}"
        raise BadInput(f"git did not merge {run.branch}", remedy)
    tasks = [task.id for task in _rows(run) if new.intersection(_commits(task))]
    work = (
        f"the work of {counted(len(tasks), 'task')} ({some(tasks)})" if tasks else counted(len(new), "commit")
    )
    how = "a fast-forward" if git.commit_of("HEAD") == tip else "a merge commit"
    _say(f"Merged {run.branch} into {into}, by {how}: {work}.")
    if git("rev-parse", "HEAD^{tree}") != git("rev-parse", f"{tip}^{{tree}}"):
        _say("No check has seen that work together with your newer commits.")


def _refuse_conflicts(names: Sequence[str], run: StoredRun, into: str) -> None:
    if names:
        remedy = f"Nothing was changed. Run `{run.merge}`, resolve and commit, {_AGAIN}"
        raise BadInput(f"{run.branch} conflicts with {into} in {some(names)}", remedy)


def _warn_of_faults(folder: RunFolder, run: StoredRun) -> None:
    if run.baseline:
        text = f"Warning: the checks failed when they last ran on {run.branch}, and nothing has landed since."
        click.echo(printable(f"{text} See `loopwarden report{folder.plan_flag()}`."), err=True)
    for word in run.judgements:
        if word.fault:
            gist = word.fault.strip().partition("\n")[0][:200].rstrip(":.")
            text = f"Warning: {FAULTS.get(word.judge, word.judge)} on {word.commit[:7]}: {gist}."
            click.echo(printable(f"{text} See `loopwarden report{folder.plan_flag()}`."), err=True)


def _rows(run: StoredRun) -> tuple[TaskRow, ...]:
    return (*run.tasks, *run.archived, *run.dropped)


def _commits(task: TaskRow) -> list[str]:
    return [commit for commit in (task.commit, *(part.commit for part in task.parts)) if commit]


def _settled_boxes(git: Git, run: StoredRun, saved: Sequence[Task]) -> tuple[set[str], list[str]]:
    """The ids whose box the supervisor changed for work that HEAD has, and those ticked for work that it lacks."""
    present = existing(git, [commit for task in _rows(run) for commit in _commits(task)])
    merged = present - lacking(git, [git.commit_of("HEAD")], present)
    taken = [task for task in _rows(run) if task.landed and merged.issuperset(_commits(task))]
    done, reverted = {task.key for task in taken}, {task.target for task in taken if task.repair == "revert"}
    by_title: dict[str, list[TaskRow]] = defaultdict(list)
    for listed in run.tasks:
        by_title[listed.key.partition("-")[0]].append(listed)
    settled, unmerged = set(), []
    for task in saved:
        namesakes = by_title[title_hash(task.title)]
        # The plan may have been renumbered since a supervisor read it.
        row = next((each for each in namesakes if each.id == task.id or len(namesakes) == 1), None)
        if not row or not task.marks:
            continue
        if task.state == "done" and row.key in done:
            settled.add(task.id)
        elif task.state == "done" and row.landed:
            unmerged.append(task.id)
        elif task.state != "done" and not row.landed and (row.key in reverted or row.cause == "rejected"):
            settled.add(task.id)
    return settled, unmerged


def _commit_ticks(checkout: UsersCheckout, folder: RunFolder, run: StoredRun, message: str | None) -> None:
    plan = shown(folder.plan)
    if not folder.plan.is_relative_to(checkout.top):
        _say(f"{plan} is outside the repository, so its ticks stay in the file.")
        return
    name = folder.plan.relative_to(checkout.top).as_posix()
    committed = checkout.committed(name)
    if committed is None:
        why = "is ignored by git" if checkout.git.ignoring([name]) else "has never been committed here"
        _say(f"{plan} {why}, so its ticks stay in the file.")
        return
    if not folder.plan.exists():
        _say(f"{plan} is not in your checkout, so there are no ticks to commit.")
        return
    saved = load_plan(folder.plan, allow_empty=True)
    settled, unmerged = _settled_boxes(checkout.git, run, saved.tasks)
    carried = _carry(committed, plan, saved, settled)
    if carried.data != committed:
        subject = _subject(carried, name)
        _pass_on(said := checkout.commit(name, carried.data, message or subject))
        if not said.ok:
            remedy = f"Mend what it says above, {_AGAIN} --message gives the commit another message."
            raise BadInput("the work is taken, but git did not commit the ticks", remedy)
        _say(f"Committed the ticks as {checkout.git.commit_of('HEAD')[:7]}: {message or subject}")
    else:
        _say("There are no new ticks to commit.")
    # Left without the ticks, a staged version would take them out again at the user's next commit.
    staged = checkout.staged(name)
    if staged and (ticked := _carry(staged, plan, saved, settled).data) != staged:
        checkout.stage(name, ticked)
    if not checkout.is_edited(name):
        return
    if unmerged:
        _say(f"The ticks of {some(unmerged)} stay uncommitted, since their work is not in this branch.")
        return
    added = f", among them the ticked tasks {some(carried.absent)}" if carried.absent else ""
    path = shlex.quote(os.path.relpath(folder.plan))
    _say(f"Your own edits of {plan} stay uncommitted{added}. `git commit -- {path}` commits them.")


def _carry(data: bytes, plan: str, saved: Plan, settled: set[str]) -> Carried:
    try:
        return carry(data, plan, saved.tasks, settled, saved.reading.kept)
    except BadInput:
        # The user has mended it since, perhaps from an empty file.
        return Carried(data, [], [], [task.id for task in saved.tasks if task.id in settled])


def _subject(carried: Carried, name: str) -> str:
    if not carried.unticked:
        return f"Tick {counted(len(carried.ticked), 'task')} in {name}"
    if not carried.ticked:
        return f"Untick {counted(len(carried.unticked), 'task')} in {name}"
    return f"Tick {counted(len(carried.ticked), 'task')} and untick {len(carried.unticked)} in {name}"
