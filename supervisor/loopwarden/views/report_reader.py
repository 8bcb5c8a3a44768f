"""Makes the report from the journal and git."""

import contextlib
from collections import Counter, defaultdict
from typing import Any

from loopwarden.core.model import facts as f
from loopwarden.core.model.wording import some
from loopwarden.formats.text import printable
from loopwarden.host.git.command import Git, GitError
from loopwarden.host.git.merges import existing, has_work_of, lacking
from loopwarden.host.git.ownership import source_of
from loopwarden.host.git.rewrites import named, way_out, withdrawn
from loopwarden.host.store.follow_ups import TakenFollowUps
from loopwarden.host.store.places import RunFolder, run_command
from loopwarden.host.store.reader import (
    DenialRow,
    Diffstat,
    PartRow,
    StoredRun,
    TaskRow,
    read_history,
)
from loopwarden.views.changes import patches_of
from loopwarden.views.looks import rank
from loopwarden.views.lookup import id_holders
from loopwarden.views.obstacles import (
    DenialGroup,
    denial_in,
    group_denials,
    without_denial_flags,
)
from loopwarden.views.report import ACTIONS, Baseline, Final, LandedWork, Remark, Report, Revert
from loopwarden.views.status import FINISHED, Status, read_status
from loopwarden.views.wording import remedy, waiting

# By their class, the facts that the rows do not sum up, each after its time.
_History = dict[type, list[tuple[float, Any]]]


def as_reported(task: TaskRow) -> TaskRow:
    verified, in_part = task.landed and task.checks > 0, not task.landed and bool(task.commit)
    command = task.command or remedy(task)
    return without_denial_flags(task)._replace(verified=verified, in_part=in_part, command=command)


def _as_part(task: TaskRow, part: PartRow) -> TaskRow:
    """Work that landed while some of its task was left for the owner. The cost is the task's."""
    task = as_reported(task)._replace(in_part=True, verified=part.checks > 0, finished_at=part.at)
    if task.landed:
        task = task._replace(usd=0.0, seconds=0.0, flags=())
    return task._replace(commit=part.commit, summary=part.summary, checks=part.checks)


def _landings(tasks: list[TaskRow]) -> list[TaskRow]:
    """In the order in which they landed. A task that landed in parts is there for each."""
    whole = [task for task in tasks if task.landed]
    parts = [_as_part(task, part) for task in tasks for part in task.parts if part.commit]
    return sorted(whole + parts, key=lambda task: task.finished_at)


def _measured(status: Status, landed: list[TaskRow], history: _History) -> list[TaskRow]:
    stats: dict[object, Diffstat] = {}
    for at, fact in history[f.CommitMeasured]:
        # Outside git a row has no commit.
        stats[fact.commit] = stats[fact.key, at] = Diffstat(fact.files, fact.added, fact.removed)
    unmeasured = [task.commit for task in landed if task.commit not in stats]
    for commit, patch in patches_of(status.folder, status.run, unmeasured).items():
        stats[commit] = Diffstat(*patch.totals)
    return [task._replace(diffstat=stats.get(task.commit or (task.key, task.finished_at))) for task in landed]


def _with_dialog(task: TaskRow, status: Status) -> TaskRow:
    for worker in status.live.workers:
        if worker.task == task.id and worker.state == "blocked":
            command = f"loopwarden attach --lane {worker.lane}{status.folder.plan_flag()}"
            return task._replace(why=worker.doing, command=command)
    return task


def _baseline(run: StoredRun, history: _History) -> Baseline | None:
    """The ledger forgets the failure at the first landing, and the morning should still hear of it."""
    lately = (fact.failure for at, fact in history[f.BaselineChecked] if at >= run.started_at)
    failure = run.baseline or next(filter(None, lately), "")
    return Baseline(failure, mended=not run.baseline) if failure else None


def find_work(folder: RunFolder, run: StoredRun, landed: list[TaskRow]) -> LandedWork:
    git, commits = Git(folder.project), [task.commit for task in landed if task.commit]
    if not run.started_at or run.outside_git or not commits:
        return LandedWork()
    try:
        tip = run.merge and git.commit_of(f"refs/heads/{run.branch}")
        head = git.commit_of("HEAD")
        # Whoever has the run branch checked out has merged nothing.
        visiting = git.maybe("symbolic-ref", "--quiet", "HEAD") == f"refs/heads/{run.branch}"
        merged = bool(tip) and not visiting and has_work_of(git, head, tip)
        # Git prunes a squashed commit in time, so one that no longer exists proves nothing.
        absent = lacking(git, [each for each in (tip, head) if each], existing(git, commits))
        # The work of an earlier plan may well be on another branch.
        if earlier := absent - {task.commit for task in run.tasks}:
            loose = git("rev-list", "--stdin", "--not", "--branches", stdin="\n".join(earlier) + "\n").split()
            absent -= earlier.difference(loose)
    except GitError:
        return LandedWork(run.merge or None)
    missing = [task.id for task in landed if task.commit in absent]
    return LandedWork(run.merge if tip else None, merged, missing)


def missing_work(work: LandedWork) -> list[str]:
    text = (
        f"The work of {some(list(work.missing))} was not found in your checkout, or on the branch where work now lands. "
        "Unless you have it elsewhere, merge or cherry-pick its commits, or `retry` the tasks."
    )
    return [text] if work.missing else []


def withdrawn_commits(git: Git, run: StoredRun) -> str:
    source, tip = source_of(git, run.branch), git.commit_of(f"refs/heads/{run.branch}")
    if not source or not tip or not (commits := withdrawn(git, source, tip)):
        return ""
    names = named(commits)
    text = f"you rewrote {source}, and a merge of {run.branch} would bring back its earlier commits ({names})"
    return f"{text}. {way_out(git, source, run.branch, commits[-1].hash)}"


def _before_merging(folder: RunFolder, run: StoredRun, work: LandedWork) -> list[str]:
    with contextlib.suppress(GitError):
        if work.merge and not work.merged and (text := withdrawn_commits(Git(folder.project), run)):
            return [f"Warning: {text}."]
    return []


def weaker_checks(run: StoredRun, landed: list[TaskRow]) -> list[str]:
    text = "The checks ran in your own folder, where they also saw files that git ignores. A clean checkout may fail them."
    return [text] if run.in_place and any(task.verified for task in landed) else []


def _read_history(folder: RunFolder, since: float) -> _History:
    kinds: list[type] = [
        f.BaselineChecked,
        f.CommitMeasured,
        f.ContextActed,
        f.Denied,
        f.Flagged,
        f.TaskStarted,
    ]
    if since:
        # Over every run, the rows have these totals.
        kinds += [f.Spent, f.TaskNoted, f.CheckFlaked]
    history: _History = defaultdict(list)
    fact: object
    for at, fact in read_history(folder, *kinds, since=since):
        history[type(fact)].append((at, fact))
    return history


def _of_last_run(tasks: list[TaskRow], history: _History, since: float, planned: set[str]) -> list[TaskRow]:
    """The tasks that it touched or left to do, each with only what was said in it."""
    said: dict[str, dict[str, list[str]]] = defaultdict(lambda: {"notes": [], "follow_ups": [], "flaky": []})
    for _, fact in history[f.TaskNoted]:
        said[fact.key]["notes"] += fact.notes
        said[fact.key]["follow_ups"] += fact.follow_ups
    for _, fact in history[f.CheckFlaked]:
        said[fact.key]["flaky"].append(fact.command)
    started, rows = {fact.key for _, fact in history[f.TaskStarted]}, []
    for task in tasks:
        is_open = task.key in planned and task.state not in FINISHED
        if is_open and task.question:
            # Its notes may be needed for the answer.
            rows.append(task._replace(flaky=list(dict.fromkeys(said[task.key]["flaky"]))))
        elif is_open or task.key in started or task.finished_at >= since:
            lately: dict[str, Any] = {
                name: list(dict.fromkeys(texts)) for name, texts in said[task.key].items()
            }
            rows.append(task._replace(**lately))
    return rows


def _denials(history: _History, tasks: list[TaskRow], plan_flag: str) -> list[DenialGroup]:
    ids = {task.key: task.id for task in tasks}
    own = {(task.key, denial) for task in tasks if task.command for denial in task.denials}
    found = [(fact.key, denial_in(fact.text, plan_flag)) for _, fact in history[f.Flagged]]
    found += [(fact.key, DenialRow(fact.what, fact.remedy)) for _, fact in history[f.Denied]]
    return group_denials(
        (ids[key], each) for key, each in found if each and key in ids and (key, each) not in own
    )


def _not_yet_added(folder: RunFolder, follow_ups: list[Remark]) -> list[Remark]:
    taken = TakenFollowUps(folder)
    return [each for each in follow_ups if printable(" ".join(each.text.split())) not in taken]


def pending_reverts(status: Status) -> list[Revert]:
    by_key = {task.key: task for task in (*status.run.tasks, *status.run.archived, *status.run.dropped)}
    return [
        Revert(task, by_key[task.target], task.command or run_command(status.folder))
        for task in status.run.tasks
        if task.repair == "revert" and task.state not in FINISHED and task.target in by_key
    ]


def read_report(folder: RunFolder, *, last: bool = False) -> Report:
    return report_of(read_status(folder), last=last)


def report_of(status: Status, *, last: bool) -> Report:
    folder, run, plan = status.folder, status.run, status.folder.plan
    since, plan_flag = run.started_at if last else 0.0, folder.plan_flag()
    history, planned = _read_history(folder, since), {task.key for task in run.tasks}
    everything = [as_reported(task) for task in (*run.tasks, *run.archived, *run.dropped)]
    reverts, covered = pending_reverts(status), everything
    if since:
        covered = _of_last_run(everything, history, since, planned)
        spent = [fact for _, fact in history[f.Spent]]
        included = sum(fact.usd for fact in spent if fact.included)
        status = status._replace(cost_usd=round(sum(fact.usd for fact in spent), 6), included_usd=included)
    landed = _measured(status, [task for task in _landings(covered) if task.finished_at >= since], history)
    measured = {task.key: task for task in landed if not task.in_part}
    tasks = [measured.get(task.key, task) for task in covered if task.landed or task.key in planned]
    unfinished = [_with_dialog(task, status) for task in tasks if task.state not in FINISHED]
    rejected = {revert.rejected.key for revert in reverts}
    texts = {fact.key: fact.text for _, fact in history[f.TaskStarted]}
    acts = Counter(fact.action for _, fact in history[f.ContextActed])
    # What there is to take does not depend on the run in which it landed.
    work = find_work(folder, run, _landings(everything))
    wait = [waiting(status.wait, is_over=bool(status.run.ended))] if status.wait else []
    follow_ups = [Remark(task.id, text) for task in covered for text in task.follow_ups]
    cautions = missing_work(work) + _before_merging(folder, run, work) + weaker_checks(run, landed)
    return Report(
        status=status._replace(notes=status.notes + wait + cautions),
        plan=str(plan.relative_to(folder.project) if plan.is_relative_to(folder.project) else plan),
        last=last,
        tasks=tasks,
        landed=landed,
        needs_you=[task for task in unfinished if task.command],
        pending=[task for task in unfinished if not task.command],
        skipped=[task for task in tasks if task.state == "skipped"],
        looks=rank([task for task in tasks if task.key not in rejected], texts),
        reverts=reverts,
        denials=_denials(history, covered, plan_flag),
        flagged=[Remark(task.id, flag) for task in tasks for flag in task.flags],
        flaky=[Remark(task.id, command) for task in tasks for command in task.flaky],
        worker_notes=[Remark(task.id, text) for task in covered for text in task.notes],
        follow_ups=follow_ups,
        new_follow_ups=_not_yet_added(folder, follow_ups),
        baseline=_baseline(run, history),
        final=Final(run.judges, [each for each in run.judgements if each.judge in run.judges]),
        context={action: acts[action] for action in ACTIONS},
        work=work,
        plan_flag=plan_flag,
        holders={name: task.key for name, task in id_holders(run).items()},
    )
