"""What in a task's changes would harm the user on a merge, or would not work in another checkout.

Only the changed paths are looked at, and git is asked only about a suspect.
"""

import filecmp
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from loopwarden.host.git.checkout import Checkout
from loopwarden.host.git.spellings import twins
from loopwarden.host.store.places import content_of

_MOST = 10
_NOT_ELSEWHERE = {".git", ".checkpoints"}
_OPENS, _CLOSES = re.compile(rb"(?m)^<{7} "), re.compile(rb"(?m)^>{7} (.*)")
_GITS_OWN_LABEL = re.compile(rb"Stashed changes|[0-9a-f]{7,}\b")


class Fault(NamedTuple):
    text: str
    """For the worker. Its first line goes into the log too."""
    for_owner: str = ""
    """What the log adds to that line."""


def hazards(tree: Checkout, base: str, changes: Mapping[str, str], task: str) -> list[Fault]:
    """The changes are staged, and `task` is the text that asked for them."""
    present = [path for path, status in changes.items() if status != "D"]
    added = [path for path in present if changes[path] == "A"]
    found = [
        *map(Fault, _links(tree.top, present)),
        *(_replaced(tree, added) if tree.space.has_lanes else ()),
        *map(Fault, _lane_paths(tree, present)),
        *map(Fault, twins(tree.git, added)),
        *map(Fault, _markers(tree, base, present, task)),
        *map(Fault, _unpublished(tree, present)),
    ]
    return found[:_MOST]


def _links(top: Path, paths: list[str]) -> Iterator[str]:
    for path in paths:
        if not os.path.islink(top / path):
            continue
        target = os.readlink(top / path)
        written = PurePosixPath(os.path.normpath(PurePosixPath(path).parent / target))
        reached, home = Path(os.path.realpath(top / path)), Path(os.path.realpath(top))
        if os.path.isabs(target):
            fault = "an absolute path"
        elif written.parts[:1] == ("..",) or not reached.is_relative_to(home):
            fault = "outside the repository"
        elif _NOT_ELSEWHERE.intersection(written.parts):
            fault = "never committed"
        else:
            continue
        yield f"{path} is a link to {target}, which is {fault}.\nRemove it, or link within the repository."


def _content(file: Path) -> bytes:
    return b"" if os.path.islink(file) else content_of(file) or b""


def holding_own_path(tree: Checkout, paths: list[str]) -> list[str]:
    """The text files that name the lane's folder. A check would find the lane's files there, and pass."""
    spellings, found = {os.fsencode(tree.top), os.fsencode(os.path.realpath(tree.top))}, []
    for path in paths if tree.space.has_lanes else ():
        text = _content(tree.top / path)
        if any(spelling in text for spelling in spellings) and b"\0" not in text:
            found.append(path)
    return found


def _lane_paths(tree: Checkout, paths: list[str]) -> Iterator[str]:
    for path in holding_own_path(tree, paths):
        yield (
            f"{path} holds the path of your working folder, which no other checkout has.\n"
            "Use a relative path. If a tool wrote it, remove the file or put it back as it was."
        )


def _replaced(tree: Checkout, added: list[str]) -> Iterator[Fault]:
    """A merge overwrites what the user's git ignores, without a word, and stops at what is untracked."""
    users = tree.space.git
    suspects = {}
    for path in added:
        if (name := _in_the_way(users.folder, path)) and not _alike(users.folder / name, tree.top / name):
            suspects[name] = path
    names = list(suspects)
    for at in range(0, len(names), 500):
        batch = names[at : at + 500]
        untracked = users.names(
            "ls-files", "-z", "--others", "--directory", "--no-empty-directory", "--", *batch
        )
        for name in batch:
            if any(
                f"{each}/".startswith(f"{name}/") or (name.startswith(each) and each[-1] == "/")
                for each in untracked
            ):
                yield Fault(
                    f"{suspects[name]} would replace what the owner keeps at {name}, which git does not track.\n"
                    "Leave it out or give it another name. "
                    "If the task needs that very path, block and ask the owner to move theirs away.",
                    f"move your own {name} away if the task needs that path",
                )


def _in_the_way(checkout: Path, path: str) -> str:
    """The path itself if the user has it, or a file or link of theirs where it needs a folder."""
    for parent in reversed(PurePosixPath(path).parents[:-1]):
        if os.path.islink(checkout / parent) or not os.path.isdir(checkout / parent):
            return str(parent) if os.path.lexists(checkout / parent) else ""
    return path if os.path.lexists(checkout / path) else ""


def _alike(one: Path, other: Path) -> bool:
    if one.is_symlink() or other.is_symlink():
        return one.is_symlink() and other.is_symlink() and one.readlink() == other.readlink()
    # A folder is staged only as a submodule, which a merge does not fill.
    if one.is_dir() and other.is_dir():
        return True
    return one.is_file() and os.access(one, os.R_OK) and filecmp.cmp(one, other, shallow=False)


def _markers(tree: Checkout, base: str, paths: list[str], task: str) -> Iterator[str]:
    for path in paths:
        text = _content(tree.top / path)
        labels = _CLOSES.findall(text) if b"<<<<<<< " in text and _OPENS.search(text) else []
        if not labels or b"\0" in text:
            continue
        for earlier in _CLOSES.findall(tree.git.attempt("cat-file", "blob", f"{base}:{path}").stdout):
            if earlier in labels:
                labels.remove(earlier)
        on_purpose = "conflict" in task.lower() and not any(map(_GITS_OWN_LABEL.match, labels))
        if labels and not on_purpose and not _declares_markers(tree, path):
            yield (
                f"{path} has conflict markers.\nSettle the conflict. "
                "If they are a sample, give that file `conflict-marker-size=32` in .gitattributes."
            )


def _declares_markers(tree: Checkout, path: str) -> bool:
    """Git's own way to say that a file's markers are its content."""
    size = tree.git("check-attr", "conflict-marker-size", "--", path).rpartition(" ")[2]
    return size.isdecimal() and size != "7"


def _unpublished(tree: Checkout, paths: list[str]) -> Iterator[str]:
    for path in paths:
        if not os.path.islink(tree.top / path) and os.path.exists(tree.top / path / ".git"):
            inner = replace(tree.git, folder=tree.top / path)
            if not inner.maybe("for-each-ref", "--count=1", "--contains=HEAD", "refs/remotes", "refs/tags"):
                yield f"The submodule {path} is at a commit that its remote lacks.\nCheck out one that it has."
