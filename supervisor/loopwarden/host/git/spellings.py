"""Names that differ only by case or by the encoding of an accent. On macOS, two such are one file."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from loopwarden.host.git.command import Git, folders_of
from loopwarden.host.system import folded


def clash_by_case(ours: Mapping[str, str], theirs: Mapping[str, str]) -> bool:
    """Whether two sets of changes add one file or folder under two spellings."""
    mine, other = _added(ours), _added(theirs)
    return not set(map(folded, mine - other)).isdisjoint(map(folded, other - mine))


def _added(changes: Mapping[str, str]) -> set[str]:
    return {str(part) for path, status in changes.items() if status == "A" for part in _with_folders(path)}


def _with_folders(path: str) -> tuple[PurePosixPath, ...]:
    return PurePosixPath(path), *folders_of(path)


def twins(git: Git, added: list[str]) -> Iterator[str]:
    """A sentence for each of these staged paths that has one."""
    new: dict[PurePosixPath, set[str]] = defaultdict(set)
    for path in added:
        for part in _with_folders(path):
            new[part.parent].add(folded(part.name))
    for folder, wanted in new.items():
        spellings: dict[str, list[str]] = defaultdict(list)
        for name in sorted(os.listdir(git.folder / folder)) if (git.folder / folder).is_dir() else ():
            if folded(name) in wanted:
                spellings[folded(name)].append(str(folder / name))
        for names in (names for names in spellings.values() if len(names) > 1):
            held = {name: set(git.names("ls-files", "-z", "--", name)) for name in names}
            tracked = [name for name in names if held[name]]
            if len(tracked) > 1 and any(held[name].issubset(added) for name in tracked):
                yield f"{' and '.join(tracked)} differ only by case or by how an accent is encoded. Keep one."
