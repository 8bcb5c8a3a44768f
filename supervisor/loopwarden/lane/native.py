"""Knows when a check slot's native extensions are out of date, and which commands of `setup` build them."""

import contextlib
import os
import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from loopwarden.lane.files import LaneFiles

_SOURCE = re.compile(
    r"\.(c|cc|cpp|cxx|h|hh|hpp|hxx|inc|m|mm|s|asm|cu|cuh|pyx|pxd|pxi|i|f|f77|f90|f95|pyf|rs|zig|cmake|gypi?)(\.in)?$"
    r"|(^|/)(CMakeLists\.txt|meson\.build|meson\.options|meson_options\.txt)$",
    re.IGNORECASE,
)
# A requirements file may hold `-e .`.
_INSTALLS = re.compile(
    r"\bpip3?\b.* install\b.*\s(-[a-zA-Z]*[er]|--editable|--requirement)|\bpip[ -]sync\b"
    r"|\b(uv|poetry|pdm|rye|pipenv|pixi|flit)\b[^;&|]* (sync|install)\b"
)
NODE_INSTALLS = re.compile(r"\b(npm|pnpm|bun) (ci|i|install)\b|\byarn\b")
_SCRIPTS = re.compile(r"(^|[;&|] *)(make|just|task|sh|bash|\./\S+|(scripts?|bin|tools)/\S+)(\s|$)")
_PACKAGING = ("pyproject.toml", "setup.py")


def _flag(files: LaneFiles) -> Path:
    """It outlasts a build that fails, which may have left anything."""
    return files.tree.scratch / "unbuilt"


def note_changes(files: LaneFiles, changed: Iterable[str]) -> None:
    sources = [name for name in changed if _SOURCE.search(name)]
    if not sources:
        return
    _flag(files).touch()
    # uv builds a package again only when one of these files is newer.
    above = {files.tree.top / folder for name in sources for folder in PurePosixPath(name).parents}
    for path in (folder / name for folder in {files.tree.folder, *above} for name in _PACKAGING):
        with contextlib.suppress(OSError):
            os.utime(path, follow_symlinks=False)


def note_built(files: LaneFiles) -> None:
    _flag(files).unlink(missing_ok=True)


def commands_due(files: LaneFiles) -> list[str]:
    return compilers(files.settings.setup, files.tree.folder) if _flag(files).exists() else []


def compilers(commands: Iterable[str], project: Path) -> list[str]:
    """The commands that may build an extension as they install the project."""
    patterns = [_INSTALLS]
    if (project / "binding.gyp").exists():
        patterns += [NODE_INSTALLS, _SCRIPTS]
    if any((project / name).exists() for name in _PACKAGING):
        patterns.append(_SCRIPTS)
    return [command for command in commands if any(pattern.search(command) for pattern in patterns)]
