"""Keeps what git.copy brought into a check slot as `setup` left it, whatever a check writes there."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from loopwarden.host.folders import copy_into, is_tools_own
from loopwarden.host.store.places import content_of, write_private
from loopwarden.lane.files import LaneFiles


def _record(files: LaneFiles) -> Path:
    return files.tree.scratch / "copies-after-setup.json"


def note_set_up(files: LaneFiles) -> None:
    """`setup` may change a copy on purpose, as when it migrates a database."""
    write_private(_record(files), json.dumps(_differing(files)))


def restore(files: LaneFiles, setup_mark: Path) -> bool:
    """Returns whether a copy had changed. If only `setup` can make it again, that is then due."""
    by_setup, now = json.loads(content_of(_record(files)) or "{}"), _differing(files)
    changed = [name for name, stamp in now.items() if stamp != by_setup.get(name)]
    if any(name in by_setup for name in changed):
        setup_mark.unlink(missing_ok=True)
    home = files.space.git.folder
    copy_into([home / name for name in changed], home, files.tree.top)
    return bool(changed)


def _differing(files: LaneFiles) -> dict[str, str]:
    """The stamp of each copy that is unlike its original."""
    names = (files.space.relative(file) for copied in files.tree.copies() for file in _plain_files(copied))
    stamps = {name: _stamp(files.tree.top / name) for name in names}
    return {name: stamp for name, stamp in stamps.items() if stamp != _stamp(files.space.git.folder / name)}


def _plain_files(path: Path) -> Iterator[Path]:
    """Dependencies and caches are meant to change."""
    if path.is_symlink():
        return
    if path.is_file():
        yield path
    elif path.is_dir() and not is_tools_own(path):
        for child in path.iterdir():
            yield from _plain_files(child)


def _stamp(path: Path) -> str:
    if not os.path.lexists(path):
        return "gone"
    status = path.lstat()
    return f"{status.st_size} {status.st_mtime_ns}"
