"""What checks have changed in their checkout, and how much of that may join the task's commit."""

import os
import re
from pathlib import Path

from loopwarden.host.git.checkout import Checkout
from loopwarden.host.git.hazards import holding_own_path

_WORD = re.compile(r"\w[\w-]*")


def fit_to_land(tree: Checkout, commit: str) -> list[str]:
    """A file that now holds the slot's own path is put back."""
    altered = tree.altered()
    unfit = holding_own_path(tree, altered)
    tree.restore(commit, unfit)
    return [name for name in altered if name not in unfit]


def needed_new_files(tree: Checkout) -> list[str]:
    """Those that the checks made and that their own edits lead to, or that may replace a file that they deleted."""
    new = tree.untracked()
    edited = tree.modified() if new else []
    if not edited:
        return []
    if not all(os.path.lexists(tree.top / name) for name in edited):
        return new
    diff = tree.git("diff-files", "-p", "-U0", "--no-ext-diff").split("\n")
    added = "\n".join(line for line in diff if line.startswith("+"))
    removed = "\n".join(line for line in diff if line.startswith("-"))
    words = set(_WORD.findall(added)) - set(_WORD.findall(removed))
    suffixes = {Path(name).suffix for name in edited}

    def is_named(file: Path) -> bool:
        """An import leaves out the suffix."""
        return file.name.partition(".")[0] in words and (file.suffix in suffixes or file.name in added)

    return [name for name in new if is_named(Path(name))]
