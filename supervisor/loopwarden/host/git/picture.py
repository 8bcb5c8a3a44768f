"""A picture of what is the user's in a repository, and how two pictures differ."""

import contextlib
import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from loopwarden.host.git.workspace import Workspace
from loopwarden.host.store.places import content_of

# For each kind of thing, a fingerprint by name.
Picture = dict[str, dict[str, str]]
# Git and its helpers write these by themselves.
_ROUTINE_SETTINGS = ("submodule.", "branch.", "lfs.")
# A lane of this run, of another plan's or of `doctor`.
_OUR_WORKTREE = re.compile(r"/lanes/\d+(-files/relinking)?$")


class Change(NamedTuple):
    kind: str
    name: str
    before: str
    after: str
    times: list[float]
    """It happened at one of these, as far as the file system shows."""


def take(space: Workspace) -> Picture:
    listing = space.git("for-each-ref", "--format=%(refname) %(objectname)", "refs/heads", "refs/tags")
    refs = dict(line.split(" ") for line in listing.splitlines())
    # The run branch has a keeper of its own. In place, a worker's commits on it are folded in.
    refs.pop(f"refs/heads/{space.branch}", None)
    stashes = space.git.maybe("reflog", "--format=%H", "refs/stash", "--").split()
    return {
        "ref": refs,
        "stash": {commit: commit for commit in stashes},
        "setting": _settings(space),
        "hook": _hooks(space),
        "worktree": _worktrees(space),
        "file": _files(space) if space.has_lanes else {},
    }


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _settings(space: Workspace) -> dict[str, str]:
    """Only digests, since a value may hold a password."""
    values: dict[str, str] = defaultdict(str)
    for entry in space.git.names("config", "--list", "-z"):
        if not entry.startswith(_ROUTINE_SETTINGS):
            values[entry.partition("\n")[0]] += entry
    return {name: _digest(os.fsencode(value)) for name, value in values.items()}


def _hooks(space: Workspace) -> dict[str, str]:
    """With the other files in the git data that change what git does."""
    paths = [space.common / "info/exclude", space.common / "info/attributes"]
    paths += [path for path in space.hooks.glob("*") if "." not in path.name] if space.hooks else []
    present = (path for path in paths if path.is_file())
    return {str(path): f"{path.stat().st_mode} {_digest(content_of(path) or b'')}" for path in present}


def _worktrees(space: Workspace) -> dict[str, str]:
    """The folder of each by the name of its git data, but for our own."""
    found = {}
    for link in space.common.glob("worktrees/*/gitdir"):
        folder = (link.parent / os.fsdecode(content_of(link) or b"").strip()).parent
        if not _OUR_WORKTREE.search(folder.as_posix()):
            found[link.parent.name] = os.path.normpath(folder)
    return found


def _files(space: Workspace) -> dict[str, str]:
    """Those that differ from HEAD, and those that git ignores, but not what is inside an ignored folder."""
    options = ("--no-renames", "--untracked-files=all", "--ignored=matching", "--ignore-submodules=all")
    names = {entry[3:] for entry in space.git.names("status", "--porcelain", "-z", *options)}
    return {name: _stamp(space, name) for name in names}


def _stamp(space: Workspace, name: str) -> str:
    with contextlib.suppress(OSError):
        found = (space.git.folder / name).lstat()
        return "folder" if name.endswith("/") else f"{found.st_size} {found.st_ctime_ns}"
    return "gone"


def _changed_at(path: Path) -> float:
    """For one that is gone, when its folder last changed."""
    for each in (path, *path.parents):
        with contextlib.suppress(OSError):
            return each.lstat().st_ctime
    return 0.0


def _traces(space: Workspace, kind: str, name: str) -> list[Path]:
    common = space.common
    if kind == "ref" and (common / name).exists():
        return [common / name]
    if kind == "ref":
        return [common / name, common / "packed-refs", common / "reftable"]
    if kind == "stash":
        return [common / "logs/refs/stash", common / "reftable"]
    if kind == "worktree":
        return [common / "worktrees" / name / "gitdir"]
    if kind == "setting":
        return [common / "config", Path.home() / ".gitconfig", Path.home() / ".config/git/config"]
    return [space.git.folder / name]


def dated(space: Workspace, kind: str, name: str, before: str, after: str) -> Change:
    first, *others = _traces(space, kind, name)
    times = [_changed_at(first), *map(_changed_at, filter(os.path.exists, others))]
    return Change(kind, name, before, after, times)


def changes(space: Workspace, old: Picture, new: Picture) -> Iterator[Change]:
    # A tick, or an edit of the settings, has rules of its own.
    exempt = {space.relative(path) for path in (space.run.plan, *space.configuration)}
    for kind, now in new.items():
        earlier = old.get(kind, {})
        if kind == "worktree":
            # Only a new one is left in the user's way. A picture from an earlier release has none.
            earlier = {name: folder for name, folder in old.get(kind, now).items() if name in now}
        for name in sorted(earlier.keys() | now.keys()):
            before, after = earlier.get(name, ""), now.get(name, "")
            if kind == "file":
                after = after or _stamp(space, name)
                ours = space.run.holds(space.git.folder / name)
                if name in exempt or ours or after == "folder":
                    continue
            if before != after:
                yield dated(space, kind, name, before, after)
