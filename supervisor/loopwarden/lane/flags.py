"""Finds what a person should know about the work that is staged for a task's commit."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO

from loopwarden.core.model import actions
from loopwarden.core.model.wording import some
from loopwarden.formats.scrutiny import scrutinise
from loopwarden.host.git import submodules
from loopwarden.host.git.command import Git
from loopwarden.host.git.patches import lines_of
from loopwarden.host.git.rewrites import commits_in
from loopwarden.lane.files import LaneFiles

_MIB = 1 << 20
_OVERLAP = 1 << 14


def flags_of(files: LaneFiles, order: actions.Commit, base: str, changes: dict[str, str]) -> tuple[str, ...]:
    tree, paths = files.tree, files.local(list(changes))
    flags = _in_content(files, base, changes, order.checks)
    flags += _undone(files, base, changes)
    if left_out := _left_out(files, order.written, paths):
        flags += (f"it wrote {some(left_out)}, which git ignores: the commit lacks it",)
    if withheld := some(files.local(tree.withheld())):
        flags += (f"it un-ignored or added {withheld}, which you had before the task: the commit lacks it",)
    if nested := submodules.within(tree.git, (tree.folder / path for path in order.written)):
        flags += (f"it wrote {some(nested)}, in a submodule: the commit lacks it",)
    for ref in files.launcher.private_git.keep_stashes(order.task.id):
        flags += (f"its worker left a stash, which the commit lacks. It is kept at {ref}",)
    return flags


def _in_content(
    files: LaneFiles, base: str, changes: dict[str, str], checks: tuple[str, ...]
) -> tuple[str, ...]:
    git, statuses = files.tree.git, dict(zip(files.local(list(changes)), changes.values(), strict=True))
    moves = git.renames(base) if {"A", "D"} <= set(changes.values()) else {}
    local_moves = dict(zip(files.local(list(moves)), files.local(list(moves.values())), strict=True))
    options = ["--find-renames"] if moves else []
    # Without --text, one NUL byte or a line in .gitattributes would hide a file's changes.
    with git.patch(base, None, "-U0", "--text", "--irreversible-delete", *options) as patch:
        flags = scrutinise(statuses, lines_of(patch), checks, local_moves)
        patch.seek(0)
        if any(files.redact(piece) != piece for piece in _pieces(patch)):
            flags += ("its diff holds a key or token from the environment; look before you push",)
    large = [path for path in changes if _grew_large(git, files.tree.top, base, path)]
    if large:
        flags += (f"it adds more than 1 MiB to {some(files.local(large))}, which git then keeps for good",)
    return flags


def _undone(files: LaneFiles, base: str, changes: dict[str, str]) -> tuple[str, ...]:
    """As by `git checkout main -- .`, since the user's branch lacks what has landed."""
    git, theirs = files.tree.git, files.space.users_tip()
    edited = {path for path, status in changes.items() if status == "M"}
    if not edited or theirs in ("", base):
        return ()
    fork = git.maybe("merge-base", theirs, base)
    if not fork or not (restored := sorted(edited - git.changes(fork).keys())):
        return ()
    tasks = dict.fromkeys(each.task for each in commits_in(git, base, [fork], restored) if each.task)
    names = some(files.local(restored))
    return (f"it undoes all the work of {some(list(tasks))} in {names}",) if tasks else ()


def _pieces(patch: IO[bytes]) -> Iterator[str]:
    """They overlap, so that no secret is cut in two."""
    piece = b""
    while more := patch.read(_MIB):
        piece = piece[-_OVERLAP:] + more
        yield piece.decode(errors="replace")


def _grew_large(git: Git, top: Path, base: str, path: str) -> bool:
    if not os.path.isfile(top / path) or os.path.getsize(top / path) <= _MIB:
        return False
    # Git has the last word, since Git LFS stores only a pointer.
    before, after = (int(git.maybe("cat-file", "-s", f"{tree}:{path}") or 0) for tree in (base, ":0"))
    return after - before > _MIB


def _left_out(files: LaneFiles, written: tuple[str, ...], landing: tuple[str, ...]) -> list[str]:
    folder = files.tree.folder
    relative = [path for path in written if path not in landing and not os.path.isabs(path)]
    inside = [path for path in relative if (folder / path).exists()]
    if not inside:
        return []
    found = replace(files.tree.git, folder=folder).ignoring(inside)
    return [path for path in found if not path.startswith(".checkpoints/")]
