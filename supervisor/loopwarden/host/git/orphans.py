"""Removes from a check slot the ignored outputs that a fresh clone would lack: of deleted sources, and of failed runs."""

import contextlib
import os
from collections.abc import Container, Iterator, Sequence
from pathlib import Path

from loopwarden.host.folders import is_tools_own, remove_tree, unlock_parents
from loopwarden.host.git.checkout import Checkout
from loopwarden.host.git.namesakes import Namesakes

_DEPENDENCIES = {
    *("vendor", "site-packages", "__pypackages__", "bower_components", "Pods", "deps", "_deps"),
    *(".yarn", ".pnpm-store", ".bundle", ".gradle", ".terraform", ".eggs", "vcpkg_installed"),
}


def ignored_entries(tree: Checkout) -> list[str]:
    """A folder that is ignored as a whole is one entry, and ends with a slash."""
    return tree.git.names("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")


def remove_orphans(tree: Checkout, deleted: Sequence[str], set_up_at: float) -> bool:
    """Returns whether `setup`, which ended at that time, may have made something that is now gone."""
    entries = ignored_entries(tree)
    # Whatever its name, a folder from which git has deleted a file holds the project's own source.
    own = {folder for name in deleted for folder in _above(tree, name)}
    outputs = _all_outputs(tree, entries, own)
    if not outputs:
        return False
    names = Namesakes(deleted, tree.git.names("ls-files", "-z"))
    orphans = [name for name, is_folder in outputs.items() if names.is_orphan(name, is_folder=is_folder)]
    built = [name for name in orphans if "__pycache__" not in name]
    was_set_up = any((tree.top / name).lstat().st_ctime <= set_up_at for name in built)
    if built:
        # TypeScript trusts this record, and would not write an output again if its source came back.
        orphans += [name for name in outputs if name.endswith(".tsbuildinfo")]
    remove_outputs(tree, orphans)
    # Nothing says when a folder was made.
    folders = (entry for entry in entries if entry.endswith("/") and "__pycache__" not in entry)
    return was_set_up or (bool(built) and not all((tree.top / entry).exists() for entry in folders))


def built_files(tree: Checkout) -> set[str]:
    """The ignored ones, but for dependencies and tools' own caches."""
    return {name for name in _all_outputs(tree, ignored_entries(tree), set()) if "__pycache__" not in name}


def remove_outputs(tree: Checkout, names: Sequence[str], keep: Container[str] = ()) -> None:
    """With the folders that are then empty, but for those to `keep`."""
    unlock_parents(tree.top, names)
    for name in names:
        _remove(tree, name, keep)


def _all_outputs(tree: Checkout, entries: list[str], own: set[Path]) -> dict[str, bool]:
    # Git may list what is inside a dependency folder, as when that has a .gitignore of its own.
    ours = (name for name in entries if not any(_is_left_alone(each, own) for each in _above(tree, name)))
    return dict(output for entry in ours for output in _outputs(tree, entry.rstrip("/"), own))


def _above(tree: Checkout, name: str) -> list[Path]:
    return [tree.top / parent for parent in Path(name).parents[:-1]]


def _outputs(tree: Checkout, name: str, own: set[Path]) -> Iterator[tuple[str, bool]]:
    """The files, links and empty folders at `name`, each with whether it is a folder."""
    path = tree.top / name
    if tree.exclusions.protected([name]):
        return
    if path.is_symlink() or not path.is_dir():
        yield name, False
    elif not _is_left_alone(path, own):
        with contextlib.suppress(OSError):
            inside = os.listdir(path)
            if not inside:
                yield name, True
            for child in inside:
                yield from _outputs(tree, f"{name}/{child}", own)


def _is_left_alone(folder: Path, own: set[Path]) -> bool:
    if folder.name == "__pycache__":
        return False
    if is_tools_own(folder) or os.path.lexists(folder / ".git"):
        return True
    return folder.name in _DEPENDENCIES and folder not in own


def _remove(tree: Checkout, name: str, keep: Container[str]) -> None:
    # It ends at the first folder that is not empty.
    with contextlib.suppress(OSError):
        remove_tree(tree.top / name)
        for parent in Path(name).parents[:-1]:
            if tree.top / parent == tree.folder or parent.as_posix() in keep:
                break
            (tree.top / parent).rmdir()
