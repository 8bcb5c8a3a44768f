"""Works out the confinement of one lane from the settings and the machine."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from loopwarden.core.settings import Settings
from loopwarden.host.config import STRATEGY_FILE, user_file
from loopwarden.host.lanetree import LaneTree
from loopwarden.host.lock import last_holder
from loopwarden.host.places import state_home
from loopwarden.host.sandbox.credentials import credential_files, listening_sockets, secret_variables
from loopwarden.host.sandbox.policy import Access, Confinement, Rule

_OURS = "it is the supervisor's own"
_GIT = "it is your git data, which only the supervisor changes"
_UNCONFINED = "Claude Code would run what is written there outside the sandbox"
_OWNERS = "it is your plan or configuration"
LANES_OWN = "it is kept for the lane by the supervisor"
_TMP = Path("/tmp")


def _rules(paths: Iterable[Path], access: Access, fixed: str = "") -> list[Rule]:
    return [Rule(Path(os.path.realpath(path)), access, fixed) for path in paths]


def _given(entries: Iterable[str], project: Path) -> list[Path]:
    return [project / os.path.expanduser(entry) for entry in entries]


def _shared_folders(tree: LaneTree, environment: Mapping[str, str]) -> list[Rule]:
    """On Linux these are replaced by empty ones, for the sockets that others keep in them."""
    if sys.platform != "linux":
        return []
    search = [Path(entry) for entry in environment.get("PATH", "").split(os.pathsep) if os.path.isabs(entry)]
    needed = [Path.home(), tree.space.git.folder, tree.space.common, *search]
    # A repository or a toolchain that lives under /tmp is put back, with its neighbours.
    real = (Path(os.path.realpath(path)) for path in needed)
    kept = [_TMP / path.parts[2] for path in real if path.is_relative_to(_TMP) and path != _TMP]
    return _rules([_TMP, Path("/run")], "none") + _rules(kept, "read")


def _env_files(tree: LaneTree) -> Iterator[Path]:
    """Those of the user's checkout. A lane has its own of any that is tracked or in git.copy."""
    if tree.space.kind == "worktree":
        for folder in dict.fromkeys((tree.space.git.folder, tree.space.run.project)):
            yield from (path for path in folder.glob(".env*") if path.is_file())


def confinement_of(
    tree: LaneTree, settings: Settings, environment: Mapping[str, str], temporary: Path, own: Iterable[Rule]
) -> Confinement:
    """`own` are the rules for the folders that the caller gives its commands."""
    space, sandbox, project = tree.space, settings.sandbox, tree.space.run.project
    runtime = [Path(environment["XDG_RUNTIME_DIR"])] if environment.get("XDG_RUNTIME_DIR") else []
    exposed = [path for path in _given(sandbox.expose, project) if os.path.exists(path)]
    hidden = _given(sandbox.hide, project)
    relative = [entry for entry in sandbox.hide if not entry.startswith(("/", "~"))]
    ours = [
        state_home(),
        space.run.path,
        user_file().parent,
        *map(Path, filter(None, [last_holder(space.run).sockets])),
    ]
    owners = [space.run.plan, project / STRATEGY_FILE, *space.configuration]
    rules = [
        *_shared_folders(tree, environment),
        *_rules([*runtime, *credential_files(environment), *_env_files(tree)], "none"),
        *_rules(exposed, "read"),
        *_rules([tree.top, space.run.cache, *_given(sandbox.write, project)], "write"),
        *_rules([*hidden, *_given(relative, tree.folder)], "none"),
        *_rules(ours, "none", _OURS),
        *own,
    ]
    if space.kind != "plain":
        rules += _rules([space.common, tree.top / ".git"], "read", _GIT)
    rules += _rules([tree.folder / ".claude", tree.folder / ".mcp.json"], "read", _UNCONFINED)
    secrets = {*secret_variables(environment), *filter(str.isidentifier, sandbox.hide)} - set(sandbox.expose)
    draft = Confinement(tuple(rules), sandbox.network, tuple(sorted(secrets)), temporary)
    rules += _rules([path for path in owners if draft.rule_for(path).access == "write"], "read", _OWNERS)
    sockets = (path for path in sorted(set(listening_sockets())) if os.path.exists(path))
    rules += _rules([path for path in sockets if _is_foreign(draft.rule_for(path), exposed)], "none")
    return Confinement(tuple(_needed(rules)), draft.hosts, draft.secrets, temporary)


def _is_foreign(rule: Rule, exposed: list[Path]) -> bool:
    """Whether a socket under this rule could be reached, and is neither the lane's own nor meant to be."""
    chosen = [Path(os.path.realpath(path)) for path in exposed]
    return rule.access == "read" and rule.path not in chosen and rule.fixed != LANES_OWN


def _needed(rules: list[Rule]) -> Iterator[Rule]:
    """Claude Code tells the model every rule, so those that change nothing are left out."""
    kept: list[Rule] = []
    for rule in Confinement(tuple(rules), (), (), Path()).layers():
        around = Confinement(tuple(kept), (), (), Path()).rule_for(rule.path)
        changes_nothing = rule.access == around.access and not rule.fixed
        absent = rule.access == "none" and not os.path.exists(rule.path)
        if not changes_nothing and not absent:
            kept.append(rule)
            yield rule
