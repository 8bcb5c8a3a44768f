"""Builds a task's commit. Plumbing skips hooks and signing, so both are honoured here."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from anyio.to_thread import run_sync

from loopwarden.core.model import actions
from loopwarden.core.model.events import Refused
from loopwarden.core.model.wording import counted, some
from loopwarden.core.relevance.symbols import defined_symbols
from loopwarden.formats.commits import commit_message
from loopwarden.formats.output import excerpt, gist
from loopwarden.host.git.checkout import Unstageable
from loopwarden.host.git.command import together
from loopwarden.host.git.hazards import Fault, hazards
from loopwarden.host.git.rewrites import commits_in
from loopwarden.host.git.stashes import reclaim
from loopwarden.host.store.places import write_private
from loopwarden.lane.files import LaneFiles
from loopwarden.lane.flags import flags_of

DIFF_BYTES = 2 << 20
_STASHED_LINES = 20
# A shell ends with these when it cannot find or start a program.
_CANNOT_RUN = (126, 127)
_LANE_REMEDY = (
    "a lane has only what git tracks, so have `setup` make what the hook needs, or list it in git.copy"
)


class HookRefused(Exception):
    def __init__(self, text: str, by_sandbox: tuple[Refused, ...] = (), for_owner: str = "") -> None:
        super().__init__(text)
        self.by_sandbox, self.for_owner = by_sandbox, for_owner


async def commit_work(
    files: LaneFiles, order: actions.Commit, report: Callable[[actions.Committed], None]
) -> actions.Committed:
    """`report` hears what the commit will hold, as soon as that is settled."""
    tree, staged = files.tree, actions.Committed(order.base)
    try:
        if marked := tree.marked(order.conflicts):
            return replace(staged, conflicts=tuple(marked))
        if not order.told_of_stash and files.launcher.private_git.has_stash:
            return replace(staged, stashed=True)
        staged, changes = await run_sync(_gather, files, order)
        if staged.conflicts or not changes:
            return replace(staged, tree=await run_sync(tree.git, "write-tree"))
        if await _pre_commit(files, staged.base):
            changes = await run_sync(tree.stage, staged.base)
        if found := await run_sync(_faults, files, order, staged.base, changes):
            return replace(
                staged, refusal="\n".join(each.text for each in found), for_owner=found[0].for_owner
            )
        outline, tree_id = await run_sync(
            together, lambda: _outline(files, staged, changes), lambda: tree.git("write-tree")
        )
        report(outline)
        files.names.add(outline.files + outline.moved)
        message = await _message(files, order)
    except HookRefused as refusal:
        return replace(staged, refusal=str(refusal), refused=refusal.by_sandbox, for_owner=refusal.for_owner)
    except Unstageable as refusal:
        return replace(staged, refusal=str(refusal))
    flags, commit = await run_sync(
        together,
        lambda: flags_of(files, order, staged.base, changes),
        lambda: tree.commit(tree_id, staged.base, message, sign=True),
    )
    return replace(outline, commit=commit, tree=tree_id, flags=flags)


def _gather(files: LaneFiles, order: actions.Commit) -> tuple[actions.Committed, dict[str, str]]:
    """Stage the work, and rebase it if need be. Returns all that is known short of a commit, and the changes."""
    tree = files.tree
    if half_done := files.launcher.private_git.unfinished():
        raise Unstageable(half_done)
    if tree.strayed():
        raise Unstageable(f"The checkout has left the branch {files.space.branch}. Switch back to it.")
    tree.tidy()
    files.checkpoints.empty_scratch()
    base, private = tree.true_base(order.base), files.launcher.private_git
    if undone := private.switched_back(base)[1]:
        fault = f"The folder is on an older commit, so it would undo landed work in {some(undone)}."
        back = "checkout --merge --detach" if files.space.has_lanes else "merge"
        raise Unstageable(f"{fault}\nCarry your changes back with `git {back} {base}`.")
    tree.straighten()
    private.pass_on_tracking()
    private.outdate()
    tip = tree.newest_base(base) if order.rebase else base
    tree.point_at(base)
    tree.claim_litter(order.written)
    changes = tree.stage(base)
    if nested := tree.nested_repositories(path for path, status in changes.items() if status == "A"):
        tree.git("rm", "--cached", "--force", "--quiet", "--", *nested)
        text = f"{nested[0]} is a repository of its own, so its files cannot land. Remove {nested[0]}/.git."
        raise Unstageable(text)
    if tip == base:
        return actions.Committed(base), changes
    newer = tree.git.changes(base, tip)
    if _queue_can_rebase(files, order) and changes.keys().isdisjoint(newer):
        return actions.Committed(base), changes
    moved = files.local(list(newer))
    conflicts = tree.rebase(tree.commit(tree.git("write-tree"), base, "Work in progress\n"), tip)
    files.seen_at = tip
    left = tree.stage(tip)
    staged = actions.Committed(tip, moved=moved, redundant=bool(changes and not left))
    rivals = _rivals(files, base, tip, conflicts) if conflicts else ()
    return replace(staged, conflicts=tuple(conflicts), unmarked=tree.unmarked(conflicts), rivals=rivals), left


def _rivals(files: LaneFiles, base: str, tip: str, paths: list[str]) -> tuple[str, ...]:
    newer = commits_in(files.tree.git, tip, [base], paths)
    return tuple(dict.fromkeys(commit.task or commit.hash[:7] for commit in newer))


def _queue_can_rebase(files: LaneFiles, order: actions.Commit) -> bool:
    """It builds each commit on the newest work in any case. But a hook may rewrite any file, so it must see that work."""
    return files.space.has_lanes and not order.unstackable and not files.space.hook("pre-commit")


def _faults(files: LaneFiles, order: actions.Commit, base: str, changes: dict[str, str]) -> list[Fault]:
    tree, seen = files.tree, files.users_stashes.seen()
    taken = reclaim(tree, seen, base, tree.git("write-tree")) if seen else {}
    stashed = [_from_stash(files, path, lines) for path, lines in taken.items()]
    return stashed + hazards(tree, base, changes, order.task.text)


def _from_stash(files: LaneFiles, path: str, lines: list[str]) -> Fault:
    listed = excerpt(files.redact("\n".join(lines[:_STASHED_LINES])))
    first = listed.partition("\n")[0].strip()[:80]
    which = "these lines" if len(lines) <= _STASHED_LINES else f"{len(lines)} lines, which begin with these"
    text = f"{path} holds changes from the owner's stash, which may not land.\nTake out {which}:\n{listed}"
    return Fault(text, f"`{first}`" + (f" and {counted(len(lines) - 1, 'more line')}" if lines[1:] else ""))


async def _pre_commit(files: LaneFiles, base: str) -> bool:
    """A formatter's hook fails when it has changed a file, and passes once that is staged."""
    if not files.space.hook("pre-commit"):
        return False
    before = await run_sync(files.tree.git, "write-tree")
    try:
        return await run_hook(files, "pre-commit")
    except HookRefused:
        await run_sync(files.tree.stage, base)
        if await run_sync(files.tree.git, "write-tree") == before:
            raise
    return await run_hook(files, "pre-commit")


async def run_hook(files: LaneFiles, name: str, *arguments: str, shared: Path | None = None) -> bool:
    """Run one of the repository's hooks, from the user's own copy. Returns whether it has that one."""
    if not (path := files.space.hook(name)):
        return False
    # Through a shell, as git does, so that a hook needs no #! line.
    command = ["/bin/sh", "-c", 'exec "$0" "$@"', str(path), *arguments]
    outcome = await files.execute(command, "hook", shared)
    if not outcome.ok and name != "post-commit":
        output = excerpt(outcome.output)
        # The hook's folder would crowd out its words.
        said = gist(output.replace(str(path), name))
        if outcome.code in _CANNOT_RUN and files.space.has_lanes:
            said = f"{said.rstrip('.')}; {_LANE_REMEDY}" if said else _LANE_REMEDY
        raise HookRefused(f"The {name} hook {files.how(outcome)}:\n{output}", outcome.refused, said)
    return True


async def _message(files: LaneFiles, order: actions.Commit) -> str:
    """If commit-msg refuses a title that stands in for a subject, the worker's summary is tried."""
    task, claim, redact = order.task, order.claim, files.redact
    title, summary, subject = redact(task.title), redact(claim.summary), redact(claim.subject)
    checks, unmet = list(map(redact, order.checks)), list(map(redact, claim.unmet))
    messages = [commit_message(task.id, title, summary, checks, subject, unmet)]
    hooks = files.space.hooks
    if not hooks or not any((hooks / name).exists() for name in ("prepare-commit-msg", "commit-msg")):
        return messages[0]
    if not subject:
        messages.append(commit_message(task.id, summary or task.id, title, checks, unmet=unmet))
    refusals = []
    for message in messages:
        try:
            return await _through_hooks(files, message)
        except HookRefused as refusal:
            refusals.append(refusal)
    advice = "Close with a `subject:` line that this hook accepts: it becomes the commit's subject."
    raise HookRefused(f"{refusals[0]}\n{advice}", refusals[0].by_sandbox, refusals[0].for_owner)


async def _through_hooks(files: LaneFiles, message: str) -> str:
    with files.launcher.scratch() as folder:
        path = folder / "COMMIT_EDITMSG"
        write_private(path, message)
        await run_hook(files, "prepare-commit-msg", str(path), "message", shared=folder)
        await run_hook(files, "commit-msg", str(path), shared=folder)
        # A link could lead us, who are not confined, to a file that the hook may not read.
        if path.is_symlink() or not path.is_file():
            raise HookRefused("A hook removed the commit's message.")
        return files.redact(path.read_text(encoding="utf-8", errors="replace"))


def _outline(files: LaneFiles, staged: actions.Committed, changes: dict[str, str]) -> actions.Committed:
    diff = files.tree.git.diff(staged.base, None, DIFF_BYTES, "-U0")
    paths = [files.tree.top / path for path in changes]
    sizes = tuple(path.lstat().st_size if os.path.lexists(path) else 0 for path in paths)
    return replace(staged, files=files.local(list(changes)), sizes=sizes, symbols=defined_symbols(diff))
