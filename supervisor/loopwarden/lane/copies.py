"""Keeps what git.copy brought into a check slot as `setup` left it, whatever a check writes there."""

import filecmp
import json
from collections.abc import Iterator
from pathlib import Path

from loopwarden.host.folders import copy_into, is_tools_own, remove_tree
from loopwarden.host.git.checkout import Checkout
from loopwarden.host.store.places import write_private


def _record(tree: Checkout) -> Path:
    return tree.scratch / "copies.json"


def _saved(tree: Checkout) -> Path:
    return tree.scratch / "copies-after-setup"


def note_set_up(tree: Checkout) -> None:
    """`setup` may change a copy on purpose, as when it migrates a database, so that version is saved."""
    stamps, home = _stamps(tree), tree.space.git.folder
    remove_tree(_saved(tree))
    changed = [tree.top / name for name, stamp in stamps.items() if stamp != _stamp(home / name)]
    if changed:
        _saved(tree).mkdir()
        copy_into(changed, tree.top, _saved(tree))
    write_private(_record(tree), json.dumps(stamps))


def restore(tree: Checkout) -> bool:
    """Returns whether anything had changed."""
    if not _record(tree).exists():
        return False
    before, now = json.loads(_record(tree).read_bytes()), _stamps(tree)
    if before == now:
        return False
    changed = list(now.keys() - before.keys())
    for name in changed:
        remove_tree(tree.top / name)
    for name in (name for name, stamp in before.items() if now.get(name) != stamp):
        home = _saved(tree) if (_saved(tree) / name).exists() else tree.space.git.folder
        if (home / name).is_file() and not (name in now and filecmp.cmp(home / name, tree.top / name, False)):
            copy_into([home / name], home, tree.top)
            changed.append(name)
    write_private(_record(tree), json.dumps(_stamps(tree)))
    return bool(changed)


def _stamps(tree: Checkout) -> dict[str, str]:
    copied = [tree.space.relative(path) for path in tree.copies()]
    files = {
        file.relative_to(tree.top).as_posix() for name in copied for file in _plain_files(tree.top / name)
    }
    tracked = tree.git.names("ls-files", "-z", "--", *copied) if files else []
    return {name: _stamp(tree.top / name) for name in files.difference(tracked)}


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
    return f"{path.stat().st_size} {path.stat().st_mtime_ns}" if path.exists() else ""
