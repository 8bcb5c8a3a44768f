"""Asks git which files differ in a folder, for the commands that work without a run."""

import os
import subprocess
from pathlib import Path

from loopwarden.core.errors import BadInput

_DEADLINE = 60


def is_repository(folder: Path) -> bool:
    return folder.is_dir() and _git(folder, "rev-parse", "--is-inside-work-tree").stdout.strip() == b"true"


def changed_files(folder: Path, base: str | None = None) -> tuple[str, ...]:
    """Files under `folder` that are untracked or differ from `base` (HEAD by default), relative to it."""
    if not is_repository(folder):
        raise BadInput(
            "git cannot read a repository here", "Run `git status` there to see why.", file=str(folder)
        )
    commit = _git(
        folder, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{base or 'HEAD'}^{{commit}}"
    )
    if commit.returncode and base is not None:
        raise BadInput(f"git knows no commit {base!r}", "Give --base a commit, a branch or a tag.")
    if commit.returncode:
        tracked = _names(folder, "ls-files", "-z", "--cached")
    else:
        since = commit.stdout.decode().strip()
        tracked = _names(folder, "diff", "-z", "--name-only", "--no-renames", "--relative", since, "--")
    return tuple(sorted({*tracked, *_names(folder, "ls-files", "-z", "--others", "--exclude-standard")}))


def _names(folder: Path, *arguments: str) -> list[str]:
    done = _git(folder, *arguments)
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()
        raise BadInput(f"git {arguments[0]} failed: {said}", "Repair the repository.", file=str(folder))
    return [os.fsdecode(name) for name in done.stdout.split(b"\0") if name]


def _git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
    try:
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_DEADLINE)
    except FileNotFoundError:
        raise BadInput("git is not on the PATH", "Install git.") from None
    except subprocess.TimeoutExpired:
        raise BadInput(f"git gave no answer in {_DEADLINE} s", "Try again.", file=str(folder)) from None
