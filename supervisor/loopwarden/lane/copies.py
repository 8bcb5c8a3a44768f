"""Keeps what git.copy brought into a check slot as `setup` left it, whatever a check writes there."""

import filecmp
import json
import os
from collections.abc import Iterator
from pathlib import Path

from loopwarden.host.folders import copy_into, is_tools_own, remove_tree
from loopwarden.host.git.checkout import Checkout
from loopwarden.host.store.places import write_if_changed


def _record(tree: Checkout) -> Path:
    return tree.scratch / "copies.json"


def _saved(tree: Checkout) -> Path:
    return tree.scratch / "copies-after-setup"


def note_copied(tree: Checkout) -> bool:
    """The user's files have been copied anew. Returns whether that has undone something of `setup`'s."""
    home = tree.space.git.folder
    theirs = {name: stamp for name, stamp in _stamps(tree).items() if (home / name).exists()}
    write_if_changed(_record(tree), json.dumps(theirs))
    return _saved(tree).exists()


def note_set_up(tree: Checkout) -> None:
    """`setup` may change a copy on purpose, as when it migrates a database, so that version is saved."""
    stamps, home = _stamps(tree), tree.space.git.folder
    remove_tree(_saved(tree))
    changed = [tree.top / name for name, stamp in stamps.items() if stamp != _stamp(home / name)]
    if changed:
        _saved(tree).mkdir()
        copy_into(changed, tree.top, _saved(tree))
    write_if_changed(_record(tree), json.dumps(stamps))


def restore(tree: Checkout) -> bool:
    """Returns whether anything had changed."""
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
    write_if_changed(_record(tree), json.dumps(_stamps(tree)))
    return bool(changed)


def _stamps(tree: Checkout) -> dict[str, str]:
    names = filter(None, map(tree.space.relative, tree.copies()))
    # A check may have put a link in the place of a folder above one, and we are not confined.
    copied = [name for name in names if Path(os.path.realpath(tree.top / name)) == tree.top.resolve() / name]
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
