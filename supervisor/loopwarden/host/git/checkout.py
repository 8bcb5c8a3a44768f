"""One lane's files, as git sees them: what changed, snapshots, resets and rebases.

`Worktree` and `InPlace` fill in what differs between a folder of ours and the user's own.
"""

import os
import re
import shlex
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from subprocess import CompletedProcess
from typing import NamedTuple

from loopwarden.host.folders import unlock_parents
from loopwarden.host.git import submodules
from loopwarden.host.git.command import Git, GitError
from loopwarden.host.git.exclusions import Exclusions
from loopwarden.host.git.stacking import with_parent
from loopwarden.host.git.stranded import stranded_by
from loopwarden.host.git.workspace import Workspace
from loopwarden.host.sandbox.placeholders import is_placeholder, names_from
from loopwarden.host.store.places import slug

# Git lengthens its markers for a file that both sides renamed.
_MARKER = re.compile(rb"^(<{7,} HEAD|>{7,} [0-9a-f]{7})", re.MULTILINE)
_CLOSING_LABEL = re.compile(rb"^>{7,} (\w+)", re.MULTILINE)
FROM_STDIN = ("--pathspec-from-file=-", "--pathspec-file-nul")


class Start(NamedTuple):
    """The commit that a new task starts from, or else what is in the way."""

    base: str = ""
    notes: tuple[str, ...] = ()
    obstacle: str = ""


class Checkout(ABC):
    def __init__(self, space: Workspace, number: int, copied: Sequence[str], top: Path) -> None:
        self.space, self.number, self.top = space, number, top
        self.folder = top / space.relative(space.run.project)
        self.scratch = space.run.path / "lanes" / f"{number}-files"
        self.exclusions = Exclusions(space, self.scratch, top)
        options = (*space.git.options, f"core.excludesFile={self.exclusions.path}")
        self.git = replace(space.git, folder=top, options=options)
        self._copied = copied
        self._index = Path()
        self.confined = False
        """Confined code writes here, so git must obey nothing that it finds among the files."""
        self.clean_at = ""
        """The commit that the files are known to match, which spares a look between two tasks."""

    @abstractmethod
    def open(self) -> bool:
        """Returns whether the lane had to be made anew."""

    @abstractmethod
    def repair(self, base: str) -> None:
        """Keep the files, and make all else sound again, with HEAD at `base` if that is known."""

    @abstractmethod
    def start_clean(self, found_clean: str) -> Start:
        """Make the files those of the run branch's tip, and lose no change that is in them."""

    @abstractmethod
    def point_at(self, commit: str) -> None:
        """Move HEAD and leave the files. A worker's own commits are thereby folded into the next one."""

    @abstractmethod
    def reset(self, commit: str) -> None:
        """Make the files those of `commit`. Take a snapshot first."""

    @abstractmethod
    def drop_litter(self) -> None:
        """Keep the untracked files that a check has left out of every commit."""

    @abstractmethod
    def present(self, commit: str) -> None:
        """Make the files ready for checks on this commit. What git ignores stays, so caches are warm."""

    @abstractmethod
    def follow(self, own: str, commit: str, *, touched: bool) -> str:
        """The files were committed as `own`, and the queue has made that into `commit`.

        Returns a ref that keeps what was changed in them since, which is looked for if they may be `touched`.
        """

    @property
    def exists(self) -> bool:
        return True

    @property
    def users_repositories(self) -> list[Path]:
        """Nested ones that the sandbox keeps read-only."""
        return []

    @abstractmethod
    def straighten(self) -> None:
        """Keep the files, and drop what else a worker's git has left, such as a rebase in progress."""

    def is_linked(self) -> bool:
        """Whether git, asked in the lane, would still find the lane's own data and no other repository's."""
        return True

    def owners_files(self) -> list[str]:
        """The files that may differ from HEAD though no task has changed them."""
        return []

    def withheld(self) -> list[str]:
        """The user's own files that the task has un-ignored or added, and which stay out of its commit."""
        return []

    def strayed(self) -> bool:
        """The user's checkout is no longer on the branch that the run commits to."""
        return False

    def record_clean_tree(self) -> str:
        """A turn between tasks may change files. Returns their commit, if `start_clean` will need to be told."""
        self.clean_at = ""
        return ""

    def true_base(self, base: str) -> str:
        """The commit that the task's changes are counted from."""
        return base

    def newest_base(self, base: str) -> str:
        """The commit that the task's own must follow, if it is to land."""
        return base

    def copy_files(self) -> None:  # noqa: B027 - in place, they are there already
        """Bring in what git.copy names."""

    def drop_ignored(self) -> None:  # noqa: B027 - in place, they are the user's
        """Leave only what a fresh clone has, and the checkpoints."""

    @property
    def git_dir(self) -> Path:
        return self._index.parent

    def _locate(self) -> None:
        self._index = Path(os.path.realpath(self.top / self.git("rev-parse", "--git-path", "index")))
        self.folder.mkdir(parents=True, exist_ok=True)

    def copies(self) -> list[Path]:
        return [path for pattern in self._copied for path in sorted(self.space.run.project.glob(pattern))]

    def _protect(self, *more: Path) -> None:
        run = self.space.run
        self.exclusions.protect((run.plan, run.project / ".checkpoints", *more, *self.copies()))

    def tidy(self) -> None:
        """Clear away what a killed process leaves. Nothing may be running in the lane."""
        self._remove_placeholders(names_from(self.top, self.folder))
        self._disarm(self.git)

    def _remove_placeholders(self, names: Iterable[str]) -> None:
        if found := [name for name in names if is_placeholder(self.top, name)]:
            tracked = self.git.maybe("ls-tree", "-z", "--name-only", "HEAD", "--", *found).split("\0")
            for name in set(found).difference(tracked):
                (self.top / name).unlink()

    def nested_repositories(self, paths: Iterable[str]) -> list[str]:
        """Git would commit only a pointer to these, and none of their files."""
        # Never through a link, which may lead to the user's own.
        folders = (path for path in paths if not os.path.islink(self.top / path))
        nested = [path for path in folders if os.path.lexists(self.top / path / ".git")]
        declared = nested and self.git.maybe("config", "--file", ".gitmodules", "--get-regexp", r"\.path$")
        return [path for path in nested if f".path {path}\n" not in f"{declared}\n"]

    def untracked(self) -> list[str]:
        return self.git.names("ls-files", "-z", "--others", "--exclude-standard")

    def claim_litter(self, written: Iterable[str] = ()) -> None:
        """Before a task's work is gathered. `written` are the paths that the worker gave its editing tools."""
        self.exclusions.give_up_litter({os.path.relpath(self.folder / path, self.top) for path in written})

    def modified(self) -> list[str]:
        """Tracked files that differ from the index."""
        self._disarm(self.git)
        paths = self.git.names("diff", "-z", "--name-only")
        return sorted(set(paths) - self.exclusions.protected(paths))

    def altered(self) -> list[str]:
        """After `drop_litter`: the files in which the checks would change their commit."""
        return self.modified()

    def undo_tracked_changes(self) -> tuple[list[str], str]:
        """Put back the tracked files that a command changed. Returns them, and any ref that keeps them."""
        if altered := self.modified():
            self.restore(self.git("write-tree"), altered)
        return altered, ""

    def restage(self, tree: str, base: str) -> None:
        """Undo what a command did to the index."""
        self.git("reset", "--quiet", tree, "--", ".")

    def capture(self, base: str, *, stage: bool = False) -> tuple[str, dict[str, str]]:
        """The files as a tree, and how it differs from `base`. Only `stage` touches the lane's own index."""
        git = self.git if stage else self._with_copy_of_index()
        changes = self._add(git, base)
        return git("write-tree"), changes

    def changes_since(self, base: str) -> dict[str, str]:
        """As `capture` gives them, without the time that it takes to write a tree."""
        return self._add(self._with_copy_of_index(), base)

    def stage(self, base: str) -> dict[str, str]:
        """The first half of a `capture` that stages."""
        return self._add(self.git, base)

    def _with_copy_of_index(self) -> Git:
        index = self.scratch / "index"
        for stale in (index, index.with_suffix(".lock")):
            stale.unlink(missing_ok=True)
        if self._index.exists():
            shutil.copy2(self._index, index)
        return self.git.using(GIT_INDEX_FILE=str(index))

    def _disarm(self, git: Git) -> None:
        if self.confined:
            submodules.disarm(git, self.space.common, self.users_repositories, self.scratch)

    def _add_all(self, git: Git) -> CompletedProcess[bytes]:
        self._disarm(git)
        return git.attempt("add", "--all", "--ignore-errors")

    def _add(self, git: Git, base: str) -> dict[str, str]:
        stage = git is self.git
        added = self._add_all(git)
        if added.returncode > 1 or (added.returncode and stage):
            said = os.fsdecode(added.stderr).strip()[:1000] or "git add failed"
            raise GitError(said) if added.returncode > 1 else Unstageable(said)
        changes = git.changes(base) if base else {}
        stray = {path for path, status in changes.items() if status == "A" and is_placeholder(self.top, path)}
        if stage:
            self._remove_placeholders(stray)
        if guarded := self._kept_out(changes) | stray:
            git("reset", "--quiet", base, *FROM_STDIN, stdin="\0".join(guarded))
            if stage:
                self._put_back(guarded)
        return {path: status for path, status in changes.items() if path not in guarded}

    def _kept_out(self, changes: dict[str, str]) -> set[str]:
        return self.exclusions.protected(changes)

    def _put_back(self, guarded: set[str]) -> None:  # noqa: B027 - in place, they are the user's
        """These have changed, and will not land."""

    def _align_submodules(self) -> None:  # noqa: B027 - in place, they are the user's
        """After HEAD's submodules may have moved."""

    def commit(self, tree: str, parent: str, message: str, *, sign: bool = False) -> str:
        signing = "--gpg-sign" if sign and self.space.signs else "--no-gpg-sign"
        return self.git("commit-tree", signing, *(["-p", parent] if parent else []), tree, stdin=message)

    def restore(self, source: str, paths: Sequence[str]) -> None:
        if paths:
            unlock_parents(self.top, paths)
            self.git("restore", "-s", source, "--staged", "--worktree", *FROM_STDIN, stdin="\0".join(paths))

    def shelve(self, base: str, name: str, label: str, *, final: bool = False, again: bool = False) -> str:
        """Keep the changes since `base` on a new ref, and name it. `final` says that a reset follows."""
        tree, changes = self.capture(base)
        stem = f"{self.space.shelves}/{slug(name)}/{label}"
        listing = self.git("for-each-ref", "--format=%(refname) %(tree) %(parent)", f"{stem}-*")
        rows = [line.split(" ") for line in listing.splitlines()]
        shelves = sorted(rows, key=lambda row: (len(row[0]), row[0]))
        # After a crash this runs again, perhaps on files that were already reset.
        if shelves and shelves[-1][2] == base and (shelves[-1][1] == tree or (again and not changes)):
            return shelves[-1][0]
        if not changes:
            return ""
        ref = f"{stem}-{int(shelves[-1][0].rpartition('-')[2]) + 1 if shelves else 1}"
        self.git("update-ref", ref, self.commit(tree, base, f"Keep the {label} work on {name}\n"))
        return ref

    def show_command(self, ref: str) -> str:
        where = "" if self.space.is_repository else f" --git-dir={shlex.quote(str(self.space.common))}"
        return f"git{where} show {shlex.quote(ref)}"

    def replay(self, commit: str) -> list[str]:
        """Apply a commit's changes to the files. Returns the files left with conflicts."""
        picked = self.git.attempt("cherry-pick", "--no-commit", commit)
        return self._with_stranded(self._conflicts(picked.returncode, picked.stderr, "cherry-pick"), commit)

    def undo(self, commit: str) -> list[str]:
        """Take a commit's changes out of the files. Returns the files left with conflicts."""
        reverted = self.git.attempt("revert", "--no-commit", commit)
        return self._conflicts(reverted.returncode, reverted.stderr, "revert")

    def rebase(self, commit: str, tip: str) -> list[str]:
        """Carry the staged work, which `commit` holds, over to `tip`. The files never lack it meanwhile."""
        self.point_at(commit)
        # Counted from the task's own base, so that a commit which the user has dropped does not come back.
        newer = with_parent(self.git, tip, f"{commit}^")
        merged = self.git.attempt(
            "merge", "--no-commit", "--no-ff", "--no-verify-signatures", "--quiet", newer
        )
        conflicts = self._conflicts(merged.returncode, merged.stderr, "merge")
        self.point_at(tip)
        return self._with_stranded(conflicts, commit)

    def _with_stranded(self, conflicts: list[str], commit: str) -> list[str]:
        """But for those that git has moved along with their folder, which are conflicts under their new names."""
        left = (path for path in stranded_by(self.git, commit, "HEAD") if os.path.lexists(self.top / path))
        return sorted({*conflicts, *left})

    def _conflicts(self, code: int, said: bytes, operation: str) -> list[str]:
        conflicts = self.git.names("diff", "-z", "--name-only", "--diff-filter=U") if code else []
        if code and not conflicts:
            raise GitError(f"git {operation} failed: {os.fsdecode(said).strip()[:500]}")
        self._align_submodules()
        self._add_all(self.git)
        self.git.succeeds(operation, "--quit")
        return conflicts

    def marked(self, paths: Iterable[str]) -> list[str]:
        present = [path for path in paths if (self.top / path).is_file()]
        return [path for path in present if _MARKER.search((self.top / path).read_bytes())]

    def left_in_conflict(self, base: str) -> list[str]:
        return [path for path in self.marked(self.capture(base)[1]) if not self._is_fixture(path)]

    def _is_fixture(self, path: str) -> bool:
        """A task may write markers on purpose. Ours close with the name of a commit."""
        labels = _CLOSING_LABEL.findall((self.top / path).read_bytes())[:10]
        hashes = [label.decode() for label in labels if re.fullmatch(rb"[0-9a-f]{7,}", label)]
        return bool(labels) and not any(map(self.git.commit_of, hashes))

    def unmarked(self, paths: Iterable[str]) -> tuple[str, ...]:
        return tuple(path for path in paths if not self.marked([path]))


class Unstageable(GitError):
    """Some file cannot go into a commit, which the worker can mend."""
