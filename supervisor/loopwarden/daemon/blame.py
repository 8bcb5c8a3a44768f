"""Which changes to the user's repository a worker may have made, and what to say of them."""

import shlex
from collections import defaultdict
from pathlib import Path

from loopwarden.core.model.inputs import Alerted
from loopwarden.core.model.wording import some
from loopwarden.daemon.calls import Call, Calls
from loopwarden.host.git.picture import Change, Picture
from loopwarden.host.git.reach import Reach
from loopwarden.host.git.reflogs import movers_since, take_back
from loopwarden.host.git.workspace import Workspace

_REF_VERBS = (
    *("branch", "tag", "update-ref", "checkout", "switch", "worktree", "push", "fetch", "pull"),
    *("commit", "merge", "rebase", "reset", "cherry-pick", "revert", "am"),
)
# These name a program for git to run, or change where it connects. Installers set them without being asked.
_POTENT_SETTINGS = (
    *("core.", "alias.", "filter.", "diff.", "merge.", "credential.", "gpg."),
    *("include", "url.", "http."),
)


def judge(space: Workspace, changes: list[Change], calls: list[Call], new: Picture) -> list[Alerted]:
    """A branch that a worker moved is put back, in `new` too."""
    alerts = []
    found: dict[tuple[str, bool], list[str]] = defaultdict(list)
    reaches = _reaches(space, calls) if changes else {}
    for change in changes:
        during, able, naming = _narrow_down(space, change, reaches)
        if change.name.startswith("refs/heads/") and change.kind == "ref" and change.after:
            tip, text = take_back(space, change.name, space.git.commit_of(change.name))
            if text:
                new["ref"][change.name] = tip
                alerts.append(Alerted(text, _tasks(naming or able or during)))
                continue
            movers = movers_since(space.git, change.name, change.before)
            if "worker" in movers:
                naming = naming or able or calls[-1:]
            elif movers == {"person"}:
                # Only a git that has lost the guard's environment writes a reflog as a person's does.
                naming = [call for call in naming if reaches[call].sheds_guard]
        suspects = naming or [call for call in able if _may_hide(call, reaches[call], change)]
        grave = change.kind != "worktree" if naming else _is_potent(change)
        for task in _tasks(suspects):
            found[task, grave].append(_described(change))
    for (task, grave), texts in found.items():
        text = f"while the worker on {task} ran a tool, your repository changed: {some(texts)}"
        alerts.append(Alerted(f"{text}. Unless that was you, look at it", (task,), grave))
    return alerts


def who_moved(space: Workspace, calls: Calls, change: Change) -> tuple[str, ...]:
    """The tasks likeliest to have made a move that is known to be a worker's."""
    during, able, naming = _narrow_down(space, change, _reaches(space, calls.all()))
    return _tasks(naming or able or during)


def _reaches(space: Workspace, calls: list[Call]) -> dict[Call, Reach]:
    return {call: Reach(call.text, _folder(space, call)) for call in calls}


def _narrow_down(
    space: Workspace, change: Change, reaches: dict[Call, Reach]
) -> tuple[list[Call], list[Call], list[Call]]:
    """The calls that were running, those of them that could have made the change, and those that name it."""
    during = [call for call in reaches if _was_running(space, call, change)]
    able = [call for call in during if _is_able(space, call, reaches[call])]
    return during, able, [call for call in able if _points_at(space, call, reaches[call], change)]


def _tasks(calls: list[Call]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(call.task for call in calls))


def _folder(space: Workspace, call: Call) -> Path:
    top = space.run.lane(call.lane) if space.has_lanes else space.git.folder
    return top / space.relative(space.run.project)


def _short(change: Change) -> str:
    return change.name.split("/", 2)[2]


def _was_running(space: Workspace, call: Call, change: Change) -> bool:
    # One that gives the very path may have gone on in the background.
    lasting = change.kind == "file" and str(space.git.folder / change.name) in call.text
    return any(call.start <= at and (lasting or at <= call.end) for at in change.times)


def _is_able(space: Workspace, call: Call, reach: Reach) -> bool:
    if call.kind != "execute":
        return True
    # In place the git data is inside the worker's folder.
    return not reach.only_reads and not (space.has_lanes and reach.stays_in_lane)


def _points_at(space: Workspace, call: Call, reach: Reach, change: Change) -> bool:
    """Whether the call's own words show how it would have made the change."""
    top = space.git.folder
    if change.kind in ("file", "hook"):
        return reach.names(top / change.name, top if change.kind == "file" else space.common)
    if change.kind == "worktree":
        return reach.runs_git("worktree")
    if change.kind == "setting":
        if reach.runs_git("config", "remote") or reach.names(space.common / "config", space.common):
            return True
        return ".gitconfig" in call.text or "git/config" in call.text
    if change.kind == "stash":
        return reach.uses_owners_stash or reach.names(space.common / "logs/refs/stash", space.common)
    if reach.names(space.common / change.name, space.common):
        return True
    spelt = (change.name, _short(change))
    is_named = reach.says(*spelt) or any(f":{name}" in call.text for name in spelt)
    return reach.runs_git(*_REF_VERBS) and (is_named or reach.names(top, top))


def _may_hide(call: Call, reach: Reach, change: Change) -> bool:
    """Whether it runs a program that could have made a change worth a word. People commit and stash all day."""
    if call.kind == "edit" or (call.kind == "execute" and reach.is_plain):
        return False
    return change.kind in ("file", "setting", "hook") or not change.after


def _is_potent(change: Change) -> bool:
    return change.kind == "hook" or (change.kind == "setting" and change.name.startswith(_POTENT_SETTINGS))


def _described(change: Change) -> str:
    """The change may be the user's after all, so no command here overwrites anything."""
    kind, name, before, after, _ = change
    if kind == "stash":
        back = f"`git stash store {before[:12]}` brings it back"
        return "a stash was made" if after else f"a stash was dropped ({back})"
    if kind == "ref":
        verb, short = "tag" if name.startswith("refs/tags/") else "branch", _short(change)
        if not before:
            return f"the {verb} {short} was made"
        if after:
            return (
                f"the {verb} {short} was moved (`git {verb} {short}-before {before[:12]}` keeps where it was)"
            )
        return f"the {verb} {short} was deleted (`git {verb} {short} {before[:12]}` brings it back)"
    if kind == "worktree":
        return f"a worktree was added (`git worktree remove {shlex.quote(after)}` takes it off your list)"
    if kind == "setting":
        return f"git's setting {name} was changed"
    return f"{name} was {'deleted' if after in ('', 'gone') else 'written'}"
