"""A lane in the user's own folder, where nothing that might be theirs is deleted."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from subprocess import CompletedProcess

from loopwarden.core.model.wording import some
from loopwarden.host.git import links, operations, submodules
from loopwarden.host.git.checkout import FROM_STDIN, Checkout, Start
from loopwarden.host.git.command import Git, together
from loopwarden.host.git.reflogs import before_worker, last_moved_by_worker
from loopwarden.host.git.workspace import Workspace

_OTHERS = ("ls-files", "-z", "--others")


class InPlace(Checkout):
    def __init__(self, space: Workspace, number: int, copied: Sequence[str]) -> None:
        super().__init__(space, number, copied, space.git.folder)
        self._belongings = self.exclusions.belongings
        self._exposed: set[str] = set()
        """The user's files that git would have committed, when it last looked."""
        self._exposed_at_start: set[str] = set()
        self._users_settings: list[str] = []
        self._contested: dict[str, int] = {}
        """Litter that the task has changed, with its time before the checks."""
        self._rewritten: list[str] = []

    def open(self) -> bool:
        self._protect(self.space.run.project / ".kiro/sessions")
        self._locate()
        self.tidy()
        return False

    def repair(self, base: str) -> None:
        links.drop_stale_lock(self.top, self._index.with_name("index.lock"))

    @cached_property
    def users_repositories(self) -> list[Path]:
        return submodules.embedded(self.git)

    def owners_files(self) -> list[str]:
        plan = self.space.relative(self.space.run.plan)
        return [name for name in (plan, *self.exclusions.configuration()) if name]

    def withheld(self) -> list[str]:
        return sorted(self._exposed - self._exposed_at_start)

    def strayed(self) -> bool:
        branch = self.git.maybe("symbolic-ref", "--short", "--quiet", "HEAD") or "HEAD"
        return self.space.is_repository and branch != self.space.branch

    def straighten(self) -> None:
        if self.space.is_repository and last_moved_by_worker(self.git, "HEAD"):
            operations.forget(self.git_dir)
            if self.space.branch != "HEAD" and self.strayed():
                self.git(
                    "symbolic-ref", "-m", "loopwarden: return", "HEAD", f"refs/heads/{self.space.branch}"
                )

    def record_clean_tree(self) -> str:
        tip = self.space.tip() if self.space.is_repository else ""
        return tip if tip and not self.changes_since(tip) else ""

    def start_clean(self, found_clean: str) -> Start:
        if self.strayed():
            return Start(obstacle=f"your checkout has left {self.space.branch}. Switch back to it")
        start, listing = together(
            lambda: self._clean_start(found_clean), lambda: self.git.names(*_OTHERS, "--directory")
        )
        if start.obstacle:
            return start
        # Files have been undone or committed since the listing began.
        outdated = start.notes or not self.space.has_commit
        untracked = self.git.names(*_OTHERS, "--directory") if outdated else listing
        self._users_settings, self._exposed_at_start = self.exclusions.configuration(), self._exposed
        ours = {*self.exclusions.litter.names(), *self._users_settings}
        checkpoints = self.space.relative(self.folder / ".checkpoints") + "/"
        self._belongings.note((name for name in untracked if name != checkpoints), ours)
        return start

    def _clean_start(self, found_clean: str) -> Start:
        space, tip = self.space, self.space.tip()
        if not space.is_repository or (space.unborn and not tip):
            tree, _ = self.capture(tip, stage=True)
            tip = self.commit(tree, tip, "Add the files that were here before the first task\n", sign=True)
            self.point_at(tip)
            return Start(tip)
        base = self.true_base(found_clean) if found_clean else tip
        if not (dirty := some(list(self.changes_since(base)))):
            return Start(base)
        if not found_clean:
            return Start(obstacle=f"your checkout has uncommitted changes ({dirty}). Commit or stash them")
        ref = self.shelve(base, f"lane-{self.number}", "leftover")
        self.reset(base)
        note = f"Changes that no task owns were made between tasks ({dirty}). They are kept at {ref}."
        return Start(base, (note,))

    def true_base(self, base: str) -> str:
        """A commit that a person made meanwhile stays theirs."""
        # The branch's reflog and not HEAD's, so that switching branches never makes us rewind one.
        found = before_worker(self.git, self.git.maybe("symbolic-ref", "--quiet", "HEAD") or "HEAD", base)
        return found or (self.git.commit_of("HEAD") if self.space.is_repository else base)

    def restage(self, tree: str, base: str) -> None:
        """Unless a person has committed since `base`."""
        if self.git.commit_of("HEAD") == base:
            super().restage(tree, base)

    def point_at(self, commit: str) -> None:
        self.git("update-ref", "-m", "loopwarden: fold", "HEAD", commit)

    def untracked(self) -> list[str]:
        return self._not_theirs(super().untracked())

    def _not_theirs(self, names: list[str]) -> list[str]:
        self._exposed = self._belongings.among(names)
        # A `!` in .gitignore overrules our ignore file.
        kept_out = self._exposed.union(self.exclusions.litter.names())
        return [name for name in names if name not in kept_out]

    def _add_all(self, git: Git) -> CompletedProcess[bytes]:
        """Not `add --all`, which would copy the user's un-ignored data and secrets into the repository."""
        self._disarm(git)
        changed, others = together(
            lambda: git.names("diff-files", "-z", "--name-only", "--ignore-submodules=dirty"),
            lambda: git.names(*_OTHERS, "--exclude-standard"),
        )
        new = [name.rstrip("/") for name in self._not_theirs(others)]
        # The plan's ticks would only have to be taken out again.
        skipped = self.exclusions.protected(changed)
        names = [*(name for name in changed if name not in skipped), *new]
        if not names:
            return CompletedProcess((), 0, b"", b"")
        added = git.attempt("update-index", "--add", "--remove", "-z", "--stdin", stdin="\0".join(names))
        if added.returncode:
            # This is slow with many files, but goes on past one that it cannot add.
            added = git.attempt("add", "--update", "--ignore-errors")
            if new:
                rest = git.attempt("add", "--ignore-errors", *FROM_STDIN, stdin="\0".join(new))
                return max(added, rest, key=lambda done: done.returncode)
        return added

    def _kept_out(self, changes: dict[str, str]) -> set[str]:
        forced = self._belongings.among(path for path, status in changes.items() if status == "A")
        self._exposed = self._exposed | forced
        return super()._kept_out(changes) | forced

    def reset(self, commit: str) -> None:
        self._add_all(self.git)
        self.point_at(commit)
        changed = self.git.changes(commit)
        undone = sorted(changed.keys() - self._kept_out(changed))
        self.restore(commit, undone)
        self.git("reset", "--quiet")
        self._belongings.put_back_empty_folders(undone)
        for name in set(undone).intersection(self._users_settings):
            # The user's version need not be in any commit.
            (self.top / name).parent.mkdir(parents=True, exist_ok=True)
            (self.top / name).write_bytes(self.space.configuration[self.top / name] or b"")
        if any(Path(name).name == ".gitignore" for name in undone):
            # What only the task's own rules ignored is in no snapshot, and must not hold up the next task.
            self._add_litter()

    def restore(self, source: str, paths: Sequence[str]) -> None:
        for path in (self.top / name for name in paths):
            # To make room for a file, git would delete the folder with all that was moved into it.
            if not path.is_symlink() and path.is_dir() and not os.path.lexists(path / ".git"):
                self._set_aside(self.git.names(*_OTHERS, "--", self.space.relative(path)))
        super().restore(source, paths)

    def _set_aside(self, names: Iterable[str]) -> None:
        for name in names:
            shutil.move(self.top / name, tempfile.mkdtemp(prefix="set-aside-", dir=self.scratch))

    def replay(self, commit: str) -> list[str]:
        """Git would overwrite an ignored file that the user has made since the work was put away."""
        added = [path for path, status in self.git.changes(f"{commit}^", commit).items() if status == "A"]
        blocked = [path for path in added if self._is_in_the_way(path)]
        self.claim_litter(str(self.top / path) for path in added)
        if not blocked:
            return super().replay(commit)
        git = self._with_copy_of_index()
        git("read-tree", commit)
        git("update-index", "--force-remove", "-z", "--stdin", stdin="\0".join(blocked))
        return super().replay(self.commit(git("write-tree"), f"{commit}^", "Work that was put away\n"))

    def _is_in_the_way(self, path: str) -> bool:
        above = [parent.as_posix() for parent in Path(path).parents[:-1]]
        inside = self.git.names(*_OTHERS, "--", path) if (self.top / path).is_dir() else []
        return bool(self._belongings.among([path, *above, *inside]))

    def present(self, commit: str) -> None:
        """The commit was made from these files."""
        changed = [name for name in self.exclusions.litter.changed_by_a_task() if self._written_at(name)]
        tracked = self.git.names("ls-tree", "-z", "--name-only", "HEAD", "--", *changed) if changed else []
        self._contested = {name: self._written_at(name) for name in changed if name not in tracked}

    def _written_at(self, name: str) -> int:
        return (self.top / name).lstat().st_mtime_ns if os.path.lexists(self.top / name) else 0

    def drop_litter(self) -> None:
        # What the checks write anew, the worker changed only by running them.
        self._rewritten = [name for name, was in self._contested.items() if self._written_at(name) != was]
        if self._rewritten:
            self.git("update-index", "--force-remove", "-z", "--stdin", stdin="\0".join(self._rewritten))
        self._add_litter()

    def _add_litter(self) -> None:
        self.exclusions.add_litter(set(self.untracked()).difference(self._users_settings), "check")

    def altered(self) -> list[str]:
        return sorted({*self.modified(), *self._rewritten})

    def follow(self, own: str, commit: str, *, touched: bool) -> str:
        """The checks ran here, so the files already hold whatever they made of it."""
        return ""

    def undo_tracked_changes(self) -> tuple[list[str], str]:
        ref = self.shelve(self.git.commit_of("HEAD"), "checks", "altered") if self.modified() else ""
        return super().undo_tracked_changes()[0], ref
