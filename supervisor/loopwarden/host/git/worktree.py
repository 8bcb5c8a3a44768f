"""A lane in a linked worktree. Everything in it is ours to reset."""

import glob
import shutil
import stat
import tempfile
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from subprocess import CompletedProcess

from loopwarden.host.folders import copy_into, unlock
from loopwarden.host.git import links, operations, submodules
from loopwarden.host.git.checkout import Checkout, Start
from loopwarden.host.git.command import Git, GitError
from loopwarden.host.git.reflogs import before_worker
from loopwarden.host.git.workspace import Workspace
from loopwarden.host.relocation.copies import repoint
from loopwarden.host.store.places import content_of, slug


def _is_executable(path: Path) -> bool:
    return path.is_file() and not path.is_symlink() and bool(path.stat().st_mode & stat.S_IXUSR)


class Worktree(Checkout):
    def __init__(self, space: Workspace, number: int, copied: Sequence[str]) -> None:
        super().__init__(space, number, copied, space.run.lane(number))

    @property
    def exists(self) -> bool:
        return (self.scratch / "made").exists() and self.top.is_dir()

    def open(self) -> bool:
        self._protect()
        made = not self.exists
        if made:
            self._make(self._newest())
        elif not links.is_sound(self.space, self.top):
            self.repair("")
        else:
            links.make_whole(self.space, self.top)
            self._locate()
        self.git.succeeds("merge", "--quit")
        self.tidy()
        self.clean_at = self.git.commit_of("HEAD") if made else ""
        self.copy_files()
        return made

    def _newest(self) -> str:
        """The user may have deleted the run branch, which the daemon is about to begin again."""
        return self.space.tip() or self.space.git.commit_of("HEAD")

    def _make(self, commit: str) -> None:
        self.remove()
        links.add(self.space, self.top, commit)
        (self.scratch / "made").touch()
        self._locate()

    def remove(self) -> None:
        (self.scratch / "made").unlink(missing_ok=True)
        links.remove(self.space, self.top, self.scratch)

    def tidy(self) -> None:
        for lock in self.git_dir.glob("*.lock"):
            lock.unlink()
        super().tidy()

    def straighten(self) -> None:
        operations.forget(self.git_dir)
        # Confined code cannot write to the lane's git data.
        if not self.confined:
            links.straighten(self.space, self.top, self.git_dir)

    def is_linked(self) -> bool:
        return links.data_of(self.space, self.top) == self.git_dir

    def repair(self, base: str) -> None:
        base, self.clean_at = self.space.git.commit_of(base) if base else "", ""
        if not self.exists:
            self._make(base or self._newest())
            self.copy_files()
            return
        unlock(self.top)
        head = base or (self.git.commit_of("HEAD") if links.is_sound(self.space, self.top) else "")
        links.relink(self.space, self.top, head or self._newest(), self.scratch)
        self._locate()

    def copies(self) -> list[Path]:
        return super().copies() + self._personal_instructions

    @cached_property
    def _personal_instructions(self) -> list[Path]:
        """Git is not meant to track this file, and Claude Code reads it only where it works."""
        space = self.space
        paths = {folder / "CLAUDE.local.md" for folder in (space.git.folder, space.run.project)}
        present = (path for path in sorted(paths) if path.is_file())
        return [p for p in present if not space.git.maybe("ls-tree", space.ref, "--", space.relative(p))]

    def copy_files(self) -> None:
        copy_into(copies := self.copies(), self.space.git.folder, self.top)
        repoint(self.space, self.top, copies)

    def start_clean(self, found_clean: str) -> Start:
        if not self.clean_at:
            self.straighten()
        tip, ref = self.space.tip(), "" if self.clean_at else self._keep_leftovers()
        if tip != self.clean_at and not (self.clean_at and self._switch(self.clean_at, tip)):
            self.reset(tip)
        note = f"Changes that no task owns were left in the lane. They are kept at {ref}."
        return Start(tip, (note,) if ref else ())

    def _keep_leftovers(self) -> str:
        # A hook may have committed them.
        head = before_worker(self.git, "HEAD") or self.git.commit_of("HEAD")
        tree, changes = self.capture(head)
        # A run that dies just after a landing leaves that work here, with HEAD behind it.
        landed = self.git.maybe("rev-list", "--format=%T", f"{head}..{self.space.ref}").split()
        return self.shelve(head, f"lane-{self.number}", "leftover") if changes and tree not in landed else ""

    def newest_base(self, base: str) -> str:
        """Never a commit that a worker has put on the run branch, which the daemon will take off again."""
        if (tip := self.space.tip()) == base:
            return base
        return before_worker(self.git, self.space.ref) or tip or base

    def present(self, commit: str) -> None:
        changed = self.git.changes(commit)
        # Python trusts its bytecode if the source has the same size, and the same time to the second.
        for source in (self.top / path for path in changed if path.endswith(".py")):
            for stale in source.parent.glob(f"__pycache__/{glob.escape(source.stem)}.*.pyc"):
                stale.unlink()
        self.reset(commit)
        # Git applies new attributes, such as line ends, only to the files that it writes.
        if any(Path(path).name == ".gitattributes" for path in changed):
            self.git("read-tree", "--empty")
            self._insist("reset", "--quiet", "--hard")

    def follow(self, own: str, commit: str, *, touched: bool) -> str:
        ref = ""
        if touched or not self._switch(own, commit):
            ref = self.shelve(own, "checks", "altered")
            self.reset(commit)
        self.clean_at = commit
        return ref

    def _switch(self, old: str, new: str) -> bool:
        """Touches only the files that differ, with no walk of the tree. Git declines if it would lose a change."""
        if old != new:
            self._disarm(self.git)
            if not self.git.succeeds("read-tree", "-m", "-u", "--no-recurse-submodules", old, new):
                return False
            self._align_submodules()
            self.folder.mkdir(parents=True, exist_ok=True)
        self.point_at(new)
        return True

    def point_at(self, commit: str) -> None:
        if content_of(self.git_dir / "HEAD") != f"{commit}\n".encode():
            self.git("update-ref", "-m", "loopwarden: fold", "--no-deref", "HEAD", commit)

    def reset(self, commit: str) -> None:
        self._add_all(self.git)
        self.point_at(commit)
        try:
            self._insist("reset", "--quiet", "--hard")
            self._insist("clean", "--quiet", "-ffd")
        except GitError:
            self._make(commit)
        self._align_submodules()
        self.folder.mkdir(parents=True, exist_ok=True)

    def drop_litter(self) -> None:
        self._insist("clean", "--quiet", "-ffd")

    def drop_ignored(self) -> None:
        self._insist("clean", "--quiet", "-ffdx", "--exclude=.checkpoints/")

    def _insist(self, *arguments: str) -> None:
        if not self.git.succeeds(*arguments):
            unlock(self.top)
            self.git(*arguments)

    def _add_all(self, git: Git) -> CompletedProcess[bytes]:
        added = super()._add_all(git)
        if not added.returncode and b"Permission denied" not in added.stderr:
            return added
        # Git only warns of a folder that it cannot read, and would leave its files out.
        unlock(self.top)
        return super()._add_all(git)

    def stage(self, base: str) -> dict[str, str]:
        """With core.fileMode off, git would not see that a new script is executable."""
        changes = super().stage(base)
        new = [path for path, status in changes.items() if status == "A" and _is_executable(self.top / path)]
        # On a file system without modes, every file is.
        if new and not _is_executable(self.scratch / "made"):
            self.git("update-index", "--chmod=+x", "-z", "--stdin", stdin="\0".join(new))
        return changes

    def _put_back(self, guarded: set[str]) -> None:
        if (plan := self.space.relative(self.space.run.plan)) in guarded:
            self.git.succeeds("checkout", "--", plan)

    def _align_submodules(self) -> None:
        submodules.align(self.git)

    def shelve(self, base: str, name: str, label: str, *, final: bool = False, again: bool = False) -> str:
        if final:
            self._dissolve_nested(base)
        return super().shelve(base, name, label, again=again)

    def _dissolve_nested(self, base: str) -> None:
        """Before a reset: move their histories aside, so that the snapshot holds their files."""
        staged = [path for path, status in self.capture(base)[1].items() if status == "A"]
        for path in self.nested_repositories({*staged, *(name.rstrip("/") for name in self.untracked())}):
            shutil.move(self.top / path / ".git", tempfile.mkdtemp(prefix=f"{slug(path)}-", dir=self.scratch))
            self.git.succeeds("rm", "--cached", "--force", "--quiet", "--", path)
