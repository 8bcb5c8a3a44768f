"""What differs between Linux and macOS. No other module asks which of the two this is."""

import os
import resource
import sys
import unicodedata
from pathlib import Path

# macOS shows each folder of the user's a second time below this one, and no link says so.
_DATA_VOLUME = ("system", "volumes", "data")
_RLIMIT_LOCKS = 10


def is_macos() -> bool:
    """Asked at each use, so that a test on Linux can play a Mac."""
    return sys.platform == "darwin"


def sees_into_processes() -> bool:
    """Only Linux has /proc, and shows one process the limits of another."""
    return sys.platform == "linux"


def unused_limit(pid: int, new: int | None = None) -> int:
    """Gives, or sets, a resource limit that Linux no longer enforces and that children inherit."""
    soft = 0
    if sys.platform == "linux":
        soft, hard = resource.prlimit(pid, _RLIMIT_LOCKS)
        if new is not None:
            resource.prlimit(pid, _RLIMIT_LOCKS, (new, hard))
    return soft


def usable_cores() -> int:
    cores = os.cpu_count() or 1
    if sys.platform == "linux":
        cores = len(os.sched_getaffinity(0))
    return cores


def sleep_inhibitors(why: str) -> list[list[str]]:
    """Commands that keep the machine awake while the program that follows them runs, the best first."""
    if is_macos():
        return [["caffeinate", "-i", "-s"]]
    # A remote login or a service is often allowed only the second.
    kinds = ("idle:sleep", "idle")
    return [["systemd-inhibit", f"--what={kind}", "--who=loopwarden", f"--why={why}"] for kind in kinds]


def utf8_locale() -> str:
    return "en_US.UTF-8" if is_macos() else "C.UTF-8"


def folded(name: str) -> str:
    """On a Mac's usual disk, names that fold alike are one file."""
    return unicodedata.normalize("NFC", name).casefold()


def is_within(path: Path, folder: Path) -> bool:
    """For paths without links, however they are spelt."""
    if not is_macos():
        return path.is_relative_to(folder)
    inner, outer = _folded_parts(path), _folded_parts(folder)
    return inner[: len(outer)] == outer


def _folded_parts(path: Path) -> tuple[str, ...]:
    parts = tuple(map(folded, path.parts[1:]))
    return parts[len(_DATA_VOLUME) :] if parts[: len(_DATA_VOLUME)] == _DATA_VOLUME else parts


def as_on_disk(path: Path) -> Path:
    """An existing path without links, spelt as its folders list it. Git and our state know it by that name."""
    if not is_macos() or not path.name:
        return path
    parent = as_on_disk(path.parent)
    try:
        names = os.listdir(parent)
    except OSError:
        names = []
    alike = [name for name in names if folded(name) == folded(path.name)]
    return parent / (alike[0] if len(alike) == 1 else path.name)
