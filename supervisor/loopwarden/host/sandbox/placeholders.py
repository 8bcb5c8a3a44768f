"""Claude Code's sandbox guards certain names with empty files, which stay if it is killed."""

import contextlib
import os
import stat
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath

_PLAIN = (
    *(".bashrc", ".bash_profile", ".profile", ".zshrc", ".zprofile", ".gitconfig", ".gitmodules"),
    *(".ripgreprc", ".idea", ".vscode", ".mcp.json"),
)
_IN_CLAUDE = (
    *("agents", "commands", "hooks", "launch.json", "loop.md", "output-styles", "routines", "skills"),
    *("scheduled_tasks.json", "settings.json", "settings.local.json", "workflows"),
)
NAMES = (*_PLAIN, *(f".claude/{name}" for name in _IN_CLAUDE))
# An empty folder that it makes in the lane, and in the checkout that the lane belongs to.
_STAGING = ".claude/.cc-writes"


def make(folder: Path) -> list[Path]:
    """Returns those that were missing.

    Left to the sandbox, each is a device that cannot be read, and a formatter or a copy of the folder fails on it.
    """
    made = []
    with contextlib.suppress(OSError):
        (folder / ".claude").mkdir()
    for path in (folder / name for name in (_PLAIN if (folder / ".claude").is_symlink() else NAMES)):
        with contextlib.suppress(OSError):
            path.touch(0o444, exist_ok=False)
            made.append(path)
    return made


@cache
def names_from(top: Path, folder: Path) -> tuple[str, ...]:
    """Where they can be in a checkout whose project is in `folder`."""
    paths = (each / name for each in dict.fromkeys((top, folder)) for name in NAMES)
    return tuple(path.relative_to(top).as_posix() for path in paths)


def is_placeholder(top: Path, name: str) -> bool:
    """For an untracked path. A file that a task made can be written to, and a placeholder cannot."""
    path = PurePosixPath(name)
    if path.name not in _PLAIN and path.parent.name != ".claude":
        return False
    try:
        status = (top / name).lstat()
    except OSError:
        return False
    return stat.S_ISREG(status.st_mode) and not status.st_size and not status.st_mode & 0o222


@contextlib.contextmanager
def without_staging(folder: Path) -> Iterator[None]:
    """Leaves the user's checkout without the empty folders that it did not have."""
    absent = [path for path in (folder / _STAGING, folder / ".claude") if not os.path.lexists(path)]
    try:
        yield
    finally:
        for path in absent if os.path.isdir(folder / _STAGING) else ():
            with contextlib.suppress(OSError):
                path.rmdir()
