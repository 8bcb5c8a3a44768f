"""New files in a folder that newer work has moved or deleted.

Git merges most of these without a word, and a test that is left in the old folder never runs.
"""

from collections.abc import Mapping

from loopwarden.host.git.command import Git, folders_of


def stranded(git: Git, ours: Mapping[str, str], theirs: Mapping[str, str], tip: str) -> list[str]:
    """`ours` and `theirs` are two sets of changes to one base, and theirs lead to `tip`."""
    added = {path: folders_of(path) for path, status in ours.items() if status == "A"}
    thinned = {folder for path, status in theirs.items() if status == "D" for folder in folders_of(path)}
    shared = thinned & {folder for folders in added.values() for folder in folders}
    gone = {folder for folder in shared if not git.succeeds("cat-file", "-e", f"{tip}:{folder}")}
    return [path for path, folders in added.items() if not gone.isdisjoint(folders)]


def stranded_by(git: Git, commit: str, tip: str) -> list[str]:
    """Those that this commit would leave so, if it were carried over to `tip`."""
    return stranded(git, git.changes(f"{commit}^", commit), git.changes(f"{commit}^", tip), tip)
