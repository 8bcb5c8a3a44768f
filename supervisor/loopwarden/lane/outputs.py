"""The ignored files in a check slot that the checks have made, as opposed to `setup`."""

import contextlib
import json
import os
from pathlib import Path

from loopwarden.host.git.checkout import Checkout
from loopwarden.host.git.orphans import built_files, remove_outputs
from loopwarden.host.store.places import write_if_changed

Times = dict[str, int]


def _record(tree: Checkout) -> Path:
    return tree.scratch / "made-by-setup.json"


def _of_setup(tree: Checkout) -> set[str]:
    return set(json.loads(_record(tree).read_bytes())) if _record(tree).exists() else set()


def times(tree: Checkout) -> Times:
    """When each ignored file was last written, but for dependencies and tools' own caches."""
    found = {}
    for name in built_files(tree):
        with contextlib.suppress(OSError):
            found[name] = (tree.top / name).lstat().st_ctime_ns
    return found


def note_set_up(tree: Checkout, before: Times) -> Times:
    """All that has been written since `before` is of `setup`. Returns the times as they are now."""
    now = times(tree)
    made = {name for name, at in now.items() if before.get(name) != at}
    # An empty folder is listed only until a check fills it.
    made |= {name for name in _of_setup(tree) if os.path.lexists(tree.top / name)}
    write_if_changed(_record(tree), json.dumps(sorted(made)))
    return now


def remove_written_since(tree: Checkout, before: Times) -> bool:
    """Returns whether there was anything. A build would take such a file for newer than its sources."""
    kept = {name for name in before if (tree.top / name).is_dir()} | _of_setup(tree)
    written = sorted(name for name, at in times(tree).items() if before.get(name) != at and name not in kept)
    remove_outputs(tree, written, kept)
    return bool(written)
