"""A confinement as a command line for bubblewrap, on Linux."""

import os
from collections.abc import Sequence
from pathlib import Path

from loopwarden.host.sandbox.policy import Confinement

# Root would otherwise keep its capabilities, and with them could undo the mounts.
_APART = (
    *("--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-net", "--cap-drop", "ALL"),
    *("--die-with-parent", "--new-session", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
)


def wrap(arguments: Sequence[str], confinement: Confinement, folder: Path) -> list[str]:
    mounts: list[str] = []
    for rule in confinement.layers():
        path = str(rule.path)
        if not os.path.exists(path):
            continue
        if rule.access == "write":
            mounts += ["--bind", str(rule.source or path), path]
        elif rule.access == "read":
            mounts += ["--ro-bind", str(rule.source or path), path]
        elif os.path.isdir(path):
            mounts += ["--tmpfs", path]
        else:
            mounts += ["--ro-bind", os.devnull, path]
    return ["bwrap", *_APART, *mounts, "--chdir", str(folder), "--", *arguments]
