"""Which plan a run branch belongs to, and which of the user's branches it follows."""

import contextlib
import json
from pathlib import Path
from urllib.parse import quote

from loopwarden.host.git.command import Git


def _marker(common: Path, branch: str) -> Path:
    return common / "loopwarden" / quote(branch, safe="")


def claim(common: Path, branch: str, plan: Path, source: str) -> None:
    marker = _marker(common, branch)
    marker.parent.mkdir(exist_ok=True)
    marker.write_text(json.dumps({"plan": str(plan), "source": source}))


def owner_of(common: Path, branch: str) -> dict[str, str]:
    with contextlib.suppress(OSError, ValueError):
        return dict(json.loads(_marker(common, branch).read_bytes()))
    return {}


def source_of(git: Git, branch: str) -> str:
    """The user's branch that a run branch follows, if it is known."""
    return owner_of(git.folder / git("rev-parse", "--git-common-dir"), branch).get("source", "")
