"""The files that declare a project's dependencies, and how two commits differ in them."""

from collections.abc import Iterable
from pathlib import PurePosixPath

from loopwarden.lane.files import LaneFiles

# When one of these changes, what `setup` installed is out of date.
_OF_PYTHON = (
    *("pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "environment.y*ml"),
    *("*requirements*.txt", "requirements/*.txt", "constraints*.txt"),
)
MANIFESTS = (
    *("*.lock", "*-lock.*", "package.json", "go.mod", "go.sum", "Cargo.toml", "Gemfile", "composer.json"),
    *_OF_PYTHON,
)
_PYTHON_LOCKS = ("uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock", "requirements*.lock")


def _matching(names: Iterable[str], patterns: tuple[str, ...]) -> list[str]:
    return [name for name in names if any(map(PurePosixPath(name).match, patterns))]


def manifests_among(names: Iterable[str]) -> list[str]:
    return _matching(names, MANIFESTS)


def changed_manifests(files: LaneFiles, base: str, commit: str) -> list[str]:
    return manifests_among(files.tree.git.changes(base, commit))


def python_manifest_lost_lines(files: LaneFiles, old: str, new: str, changed: Iterable[str]) -> bool:
    names = _matching(changed, (*_OF_PYTHON, *_PYTHON_LOCKS))
    if not names:
        return False
    counts = files.tree.git.names(
        "diff-tree", "-r", "-z", "--no-renames", "--numstat", old, new, "--", *names
    )
    # For a file that git takes as binary the count is `-`, and lines may well be lost.
    return any(count.split("\t")[1] != "0" for count in counts)
