"""Keeps a worker's git from changing the user's branches, tags, stash and checkout.

It is configuration, passed in the environment, so it binds every git program however that is called.
It applies to the user's repository alone, and not to those that a project's tests make.
"""

import os
import re
import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path

from loopwarden.host.config import template
from loopwarden.host.git.workspace import Workspace
from loopwarden.host.store.places import write_if_changed

# What a worker's own moves say in a reflog, which tells them from a person's.
WORKER_ACTION = "loopwarden-worker"
# No hook runs before these commands. But each first reads such a setting, and dies quoting a value that is invalid.
_NO_STASH = """\
[stash]
showStat = loopwarden: this stash belongs to the owner. For one of your own, run plain git in your working folder
"""
_NO_PUSH = """\
[push]
recurseSubmodules = loopwarden: no check has seen this work, so you may not push it. Leave it in the files
"""
_NO_WRITES = """\
[loopwarden]
usersCheckout = true
[submodule]
recurse = {why}
[add]
ignoreErrors = {why}
[clean]
requireForce = {why}
[commit]
gpgSign = {why}
[merge]
stat = {why}
[rebase]
stat = {why}
""".format(why="loopwarden: this checkout belongs to the owner. Work in your own folder")
_HOOKED = """\
[core]
hooksPath = {hooks}
[gc]
auto = 0
reflogExpire = loopwarden: these logs hold what the owner has stashed
[maintenance]
auto = false
"""


def filled(name: str, values: Mapping[str, object]) -> str:
    """A shell script from the templates, with each `=@name` given its value."""
    return re.sub(r"=@(\w+)", lambda at: f"={shlex.quote(str(values[at[1]]))}", template(name))


def _quoted(text: object) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", str(text)) + '"'


def _pattern(folder: Path) -> str:
    return re.sub(r"([*?\[\\])", r"\\\1", os.path.realpath(folder))


def _included(patterns: Iterable[str], path: Path) -> str:
    return "".join(f"[includeIf {_quoted(f'gitdir:{each}')}]\npath = {_quoted(path)}\n" for each in patterns)


def _first_free() -> int:
    """The user may pass settings of their own in the same way."""
    count = os.environ.get("GIT_CONFIG_COUNT", "")
    return int(count) if count.isdecimal() else 0


def stash_variable() -> str:
    """Set to /dev/null, this lifts the bar on the stash."""
    return f"GIT_CONFIG_VALUE_{_first_free() + 1}"


def environment(space: Workspace, folder: Path) -> dict[str, str]:
    """For a worker. `folder` is where `install` writes."""
    variables = {"GIT_REFLOG_ACTION": WORKER_ACTION}
    if space.is_repository:
        for number, name in enumerate(("guard-refs", "guard-stash"), _first_free()):
            variables[f"GIT_CONFIG_KEY_{number}"] = "include.path"
            variables[f"GIT_CONFIG_VALUE_{number}"] = str(folder / name)
            variables["GIT_CONFIG_COUNT"] = str(number + 1)
    return variables


def install(space: Workspace, folder: Path) -> None:
    everywhere = (_pattern(space.common), f"{_pattern(space.common)}/worktrees/*")
    checkouts = {_pattern(space.common), _pattern(space.git_dir)} if space.has_lanes else set()
    files = {
        "guard-hooked": _HOOKED.format(hooks=_quoted(folder / "hooks")) + _NO_PUSH,
        "guard-no-push": _NO_PUSH,
        "guard-no-writes": _NO_WRITES,
        "guard-no-stash": _NO_STASH,
        "guard-refs": _included(everywhere, folder / "guard-hooked")
        + _included(sorted(checkouts), folder / "guard-no-writes"),
        "guard-stash": _included(everywhere, folder / "guard-no-stash"),
    }
    for name, text in files.items():
        write_if_changed(folder / name, text)
    # In place, a worker's commits on the user's branch are folded into the task's own.
    own = "" if space.has_lanes else f"refs/heads/{space.branch}"
    values = {"hooks": space.hooks, "own": own}
    script = filled("guard-hook.sh", values)
    users = [path.name for path in space.hooks.glob("*") if "." not in path.name] if space.hooks else []
    for name in {"reference-transaction", *users}:
        write_if_changed(folder / "hooks" / name, script, 0o700)
