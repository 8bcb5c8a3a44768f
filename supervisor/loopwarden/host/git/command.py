"""Runs git: never interactive, never for ever, and with the repository's hooks left to the caller."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import field, replace
from pathlib import Path, PurePosixPath
from typing import IO, TypeVar

from loopwarden.core.model.errors import BadInput
from loopwarden.core.model.frozen import Frozen
from loopwarden.host import withheld

_SECONDS = 600
_OPTIONS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.quotePath=false",
    # The journal must never name a commit that a power cut can take back.
    "core.fsync=committed,reference",
    "core.fsyncMethod=batch",
    "gc.auto=0",
    "maintenance.auto=false",
)
_REDIRECTING = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_PREFIX",
    "GIT_REFLOG_ACTION",
)
_First = TypeVar("_First")
_Second = TypeVar("_Second")


class GitError(Exception):
    pass


def require_git() -> None:
    if not shutil.which("git"):
        raise BadInput("git was not found", "Install it: loopwarden tracks every change with it.")


def clean_environment() -> dict[str, str]:
    """Ours, less what a git hook that started us would use to point git elsewhere, and a cluster's keys."""
    return {name: value for name, value in withheld.scrubbed(os.environ).items() if name not in _REDIRECTING}


def together(first: Callable[[], _First], second: Callable[[], _Second]) -> tuple[_First, _Second]:
    """For work between two tasks, where the time goes on starting git and on waiting for the disk."""
    with ThreadPoolExecutor(1) as beside:
        later = beside.submit(second)
        return first(), later.result()


def folders_of(path: str) -> Sequence[PurePosixPath]:
    """Those that hold a path as git names it, but for the top."""
    return PurePosixPath(path).parents[:-1]


def _comparison(old: str, new: str | None, *options: str) -> tuple[str, ...]:
    if new is None:
        return "diff-index", "--cached", "--ignore-submodules=none", *options, old, "--"
    return "diff-tree", "-r", *options, old, new


class Git(Frozen):
    folder: Path
    environment: Mapping[str, str] = field(default_factory=clean_environment)
    options: tuple[str, ...] = ()

    def using(self, **variables: str) -> "Git":
        return replace(self, environment={**self.environment, **variables})

    def __call__(self, *arguments: str, stdin: str | IO[bytes] = "", into: IO[bytes] | None = None) -> str:
        """Its output without the last newline. A failure raises GitError."""
        done = self.attempt(*arguments, stdin=stdin, into=into)
        if done.returncode:
            raise GitError(f"git {arguments[0]} failed: {' '.join(os.fsdecode(done.stderr).split())[:500]}")
        return os.fsdecode(done.stdout or b"").removesuffix("\n")

    def attempt(
        self, *arguments: str, stdin: str | IO[bytes] = "", into: IO[bytes] | None = None
    ) -> subprocess.CompletedProcess[bytes]:
        options = [word for option in _OPTIONS + self.options for word in ("-c", option)]
        try:
            return subprocess.run(
                ["git", "--literal-pathspecs", *options, *arguments],
                cwd=self.folder,
                env={**self.environment, "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"},
                input=stdin.encode(errors="surrogateescape") if isinstance(stdin, str) else None,
                stdin=None if isinstance(stdin, str) else stdin,
                stdout=into or subprocess.PIPE,
                stderr=subprocess.PIPE,
                timeout=_SECONDS,
                start_new_session=True,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise GitError(f"git {arguments[0]} failed: {error}") from None

    def succeeds(self, *arguments: str) -> bool:
        return not self.attempt(*arguments).returncode

    def maybe(self, *arguments: str) -> str:
        """Its output, or nothing if it fails."""
        done = self.attempt(*arguments)
        return "" if done.returncode else os.fsdecode(done.stdout).strip()

    def names(self, *arguments: str) -> list[str]:
        """The entries of a listing made with -z."""
        return [name for name in self(*arguments).split("\0") if name]

    def ignoring(self, paths: list[str]) -> list[str]:
        """Those of the files that are untracked and ignored."""
        listing = self.attempt("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--", *paths)
        return [name for name in os.fsdecode(listing.stdout).split("\0") if name]

    def commit_of(self, revision: str) -> str:
        return self.maybe("rev-parse", "--quiet", "--verify", f"{revision}^{{commit}}")

    def contains(self, tip: str, commit: str) -> bool:
        return self.succeeds("merge-base", "--is-ancestor", commit, tip)

    def changes(self, old: str, new: str | None = None) -> dict[str, str]:
        """The status letter of each path that differs between two trees, or a tree and the index."""
        entries = self.names(*_comparison(old, new, "-z", "--no-renames", "--name-status"))
        return dict(zip(entries[1::2], entries[0::2], strict=True))

    def renames(self, old: str) -> dict[str, str]:
        """The path in the index of each file of this tree that has moved."""
        entries = self.names(
            *_comparison(old, None, "-z", "--find-renames", "--diff-filter=R", "--name-status")
        )
        return dict(zip(entries[1::3], entries[2::3], strict=True))

    @contextlib.contextmanager
    def patch(self, old: str, new: str | None, *options: str) -> Iterator[IO[bytes]]:
        """A whole patch, in a file because it may be of any size. A failure raises GitError."""
        with tempfile.TemporaryFile() as file:
            self(*_comparison(old, new, "-p", "--no-ext-diff", *options), into=file)
            file.seek(0)
            yield file

    def diff(self, old: str, new: str | None, limit: int, *options: str) -> str:
        """The first `limit` bytes of a patch."""
        with self.patch(old, new, *options) as file:
            return file.read(limit).decode(errors="replace")
