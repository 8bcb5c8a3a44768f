"""What a run leaves behind, and which of it may go."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from loopwarden.core.model.errors import BadInput
from loopwarden.core.model.facts import TaskListed, WorkShelved
from loopwarden.core.model.task import ACTIVE
from loopwarden.core.model.wording import counted
from loopwarden.host.folders import remove_tree
from loopwarden.host.git.command import Git
from loopwarden.host.store.places import SLOTS_AFTER, RunFolder, lane_name, slug, write_private
from loopwarden.host.store.reader import StoredRun, TaskRow, read_history, read_run

# The labels of snapshots that hold no task's work.
_OWNERLESS = ("leftover", "altered", "stashed", "stray", "deleted")


class Leftover(NamedTuple):
    name: str
    remove: Callable[[], None] | None = None
    why: str = ""
    """Why it stays, if there is no way to remove it."""


def leftovers(run: RunFolder, everything: bool) -> list[Leftover]:
    """Changes nothing. The removals come in an order that can be cut short and repeated."""
    git = Git(run.project)
    repository = git if git.succeeds("rev-parse", "--git-dir") else None
    try:
        stored = read_run(run)
    except BadInput as error:
        if not everything:
            return [*_bulk(run), Leftover("the lanes, the snapshots and the journal", why=error.problem)]
        stored = StoredRun()
    tasks = _tasks(stored)
    work = [*_lanes(run, repository, tasks, everything), *_snapshots(run, repository, tasks, everything)]
    unlanded = any(not item.remove for item in work) or any(task.state in ACTIVE for task in tasks)
    if everything or not (run.plan.exists() or unlanded):
        rest = [Leftover("the journal, the log and all other state", partial(_remove_state, run))]
    else:
        why = "the next run goes on from them" if run.plan.exists() else "there is unlanded work"
        rest = [*_bulk(run), Leftover("the journal and the log", why=f"{why} (--all removes them)")]
    return [*work, *rest, *_branch(stored, repository), *_on_nodes(run)]


def _on_nodes(run: RunFolder) -> Iterator[Leftover]:
    if run.leases.exists():
        folder = f"~/.local/state/loopwarden/cluster/{run.name_on_nodes}"
        why = "`clean` does not reach them. They hold your commits and the files of git.copy, so remove"
        yield Leftover(
            "the copies on the cluster's nodes",
            why=f"{why} {folder} on each (or under XDG_STATE_HOME, if a node sets that)",
        )


def _branch(stored: StoredRun, repository: Git | None) -> Iterator[Leftover]:
    if stored.merge and repository and repository.commit_of(f"refs/heads/{stored.branch}"):
        yield Leftover(f"the branch {stored.branch}", why="it is yours to merge or delete")


def _lanes(
    run: RunFolder, repository: Git | None, tasks: list[TaskRow], everything: bool
) -> Iterator[Leftover]:
    listing = repository("worktree", "list", "--porcelain").split("\n") if repository else []
    registered = [Path(line.removeprefix("worktree ")) for line in listing if line.startswith("worktree ")]
    names = {path.name for path in registered if path.parent in run.lane_homes}
    names |= {path.name for home in run.lane_homes for path in home.glob("*")}
    for number in sorted(int(name) for name in names if name.isdecimal()):
        # A slot holds nothing but a copy of a commit.
        if why := "" if everything or number > SLOTS_AFTER else _lane_holds(run, number, tasks):
            yield Leftover(f"lane {number} ({run.lane(number)})", why=why)
        else:
            yield Leftover(lane_name(number), partial(_remove_lane, run, number, repository))


def _beside_lane(run: RunFolder, number: int, name: str) -> Path:
    return run.path / "lanes" / f"{number}-files" / name


def _lane_holds(run: RunFolder, number: int, tasks: list[TaskRow]) -> str:
    """What would be lost with the lane, if anything."""
    for task in tasks:
        if task.state in ACTIVE and task.lane == number:
            return f"task {task.id} was interrupted in it"
    lane = run.lane(number)
    if not lane.exists() or not _beside_lane(run, number, "made").exists():
        return ""
    git = replace(Git(lane), options=(f"core.excludesFile={_beside_lane(run, number, 'exclude')}",))
    if not (lane / ".git").exists() or not (head := git.commit_of("HEAD")):
        return "git cannot read it, so it may hold unlanded work"
    if git("status", "--porcelain", "--untracked-files=normal"):
        return "it has changes that did not land"
    landed = any(task.commit == head for task in tasks)
    if landed or git("for-each-ref", "--count=1", "--contains", head):
        return ""
    return "it has commits that did not land"


def _remove_lane(run: RunFolder, number: int, repository: Git | None) -> None:
    # The mark goes first, so that a half-removed lane is made anew.
    _remove([_beside_lane(run, number, "made"), _beside_lane(run, number, "index"), run.lane(number)])
    remove_tree(_beside_lane(run, number, "git"))
    if repository:
        for home in run.lane_homes:
            # Not `worktree prune`, which would also forget the user's own worktrees on an unmounted disk.
            repository.succeeds("worktree", "remove", "--force", "--force", str(home / str(number)))


def vacate_old_lanes(run: RunFolder, repository: Git) -> Iterator[str]:
    """Those at a path that needs quoting go, to be made again in the annex. Says which must stay for now."""
    old = [path for home in run.lane_homes[:-1] for path in home.glob("*") if path.name.isdecimal()]
    tasks = _tasks(read_run(run)) if old else []
    for number in sorted(int(path.name) for path in old):
        if why := "" if number > SLOTS_AFTER else _lane_holds(run, number, tasks):
            later = f"A run that finds it free makes it again in {run.annex}"
            yield f"Lane {number} stays at {run.lane(number)}, since {why}. {later}."
        else:
            _remove_lane(run, number, repository)


def _tasks(stored: StoredRun) -> list[TaskRow]:
    return [*stored.tasks, *stored.archived, *stored.dropped]


def _snapshots(
    run: RunFolder, repository: Git | None, tasks: list[TaskRow], everything: bool
) -> Iterator[Leftover]:
    shadow = run.path / "shadow.git"
    private = Git(run.path).using(GIT_DIR=str(shadow)) if (shadow / "HEAD").exists() else None
    for git in filter(None, (repository, private)):
        refs = git("for-each-ref", "--format=%(refname)", f"refs/loopwarden/{run.path.name}/").splitlines()
        spent = refs if everything or not refs else _superseded(run, refs, tasks)
        if spent:
            whose = "" if everything else " of tasks that have landed"
            yield Leftover(counted(len(spent), "snapshot") + whose, partial(_remove_refs, git, spent))
        for ref in sorted(set(refs) - set(spent)):
            yield Leftover(ref, why="it holds work that did not land")


def _superseded(run: RunFolder, refs: list[str], tasks: list[TaskRow]) -> list[str]:
    """A ref is named after an id, and ids move: every task that it may belong to must have landed."""
    landed = {task.key for task in tasks if task.landed}
    bearers: dict[str, set[str]] = defaultdict(set)
    for _, listed in read_history(run, TaskListed):
        bearers[slug(listed.id)].add(listed.key)
    shelved = {fact.ref: {fact.key} for _, fact in read_history(run, WorkShelved)}
    spent = []
    for ref in refs:
        *_, name, label = ref.split("/")
        owners = shelved.get(ref, bearers[name])
        if owners and owners <= landed and not label.startswith(_OWNERLESS):
            spent.append(ref)
    return spent


def _remove_refs(git: Git, refs: list[str]) -> None:
    git("update-ref", "--stdin", stdin="".join(f"delete {ref}\n" for ref in refs))


def _bulk(run: RunFolder) -> Iterator[Leftover]:
    """Files that nothing reads again."""
    sessions = run.path / "sessions"
    dated = sorted(sessions.glob("session-[0-9]*.md"), key=lambda path: (path.stat().st_mtime, path.stem))
    groups: tuple[tuple[str, list[Path], Callable[[Sequence[Path]], None]], ...] = (
        ("raw stream", list(run.stream(1).parent.glob("*")), _remove),
        ("rotated log", list(run.path.glob(f"{run.log.name}.[0-9]*")), _remove),
        ("old session", dated[:-1], _remove_sessions),
    )
    for noun, paths, remove in groups:
        if paths:
            size = sum(path.lstat().st_size for path in paths)
            amount = f"{size / 1e6:,.1f} MB" if size >= 1e6 else f"{max(size / 1e3, 1):.0f} kB"
            yield Leftover(f"{counted(len(paths), noun)} ({amount})", partial(remove, paths))
    if run.cache.exists():
        yield Leftover("the sandbox's package cache", partial(remove_tree, run.cache))


def _remove_sessions(paths: Sequence[Path]) -> None:
    _remove(paths)
    registry = paths[0].with_name("registry.md")
    if registry.exists():
        rows = registry.read_text(encoding="utf-8", errors="replace").splitlines(keepends=True)
        kept = [row for row in rows if not any(f"| {path.name} |" in row for path in paths)]
        write_private(registry, "".join(kept))


def _remove_state(run: RunFolder) -> None:
    about = run.path / "about.json"
    if run.has_annex:
        remove_tree(run.annex)
    # Without about.json a later `clean` would not find the rest.
    _remove([*(path for path in run.path.iterdir() if path not in (about, run.lock)), about])
    # A supervisor may be waiting on this very lock file; with a new one, two could run at once.
    if not run.plan.exists():
        _remove([run.path])


def _remove(paths: Sequence[Path]) -> None:
    for path in paths:
        remove_tree(path)
