"""Runs the checks on a commit: in a slot, or in place on the files that it was made from."""

import os
import re
import time
from collections import Counter
from dataclasses import replace
from pathlib import PurePosixPath

from anyio.to_thread import run_sync

from loopwarden.core.model.actions import Check, Checked
from loopwarden.core.model.events import Refused
from loopwarden.core.model.wording import some
from loopwarden.formats.output import excerpt, gist
from loopwarden.host.git.orphans import built_files, remove_built_since
from loopwarden.host.git.stacking import remade
from loopwarden.host.process.run import Outcome
from loopwarden.host.store.places import write_private
from loopwarden.lane import copies, native, slot
from loopwarden.lane.files import LaneFiles
from loopwarden.lane.manifests import changed_manifests
from loopwarden.lane.setup import SetupFailed, mark_of, rebuild, run_setup

_WORD = re.compile(r"\w[\w-]*")


async def check(files: LaneFiles, order: Check) -> Checked:
    began = time.monotonic()
    await run_sync(files.open)
    await run_sync(slot.move_to, files, order.commit)
    built, set_up = None, False
    try:
        set_up = await _set_up(files, order)
        built = await run_sync(built_files, files.tree) if files.space.has_lanes else None
        checked = await _run_all(files, order, built)
    except SetupFailed as error:
        # It worked when the task began, so the task's changes broke it.
        checked = _failure(files, order, error.command, error.outcome)
    checked = await run_sync(_tidy, files, order, checked)
    if checked.failed and built is not None:
        # Or the next attempt could pass on it.
        await run_sync(remove_built_since, files.tree, built)
    return replace(checked, seconds=time.monotonic() - began, set_up=set_up)


async def _set_up(files: LaneFiles, order: Check) -> bool:
    """Returns whether all of `setup` ran, and not only its builds."""
    if files.space.has_lanes and mark_of(files).exists():
        await run_sync(copies.restore, files, mark_of(files))
    installed = bool(await run_setup(files))
    ran = installed or await rebuild(files, native.commands_due(files))
    native.note_built(files)
    # A lock file that `setup` brings up to date belongs to the task that changed its manifest, and to no other.
    if ran and not await run_sync(changed_manifests, files, order.base, order.commit):
        await run_sync(files.tree.restage, order.commit, order.base)
        await run_sync(files.tree.undo_tracked_changes)
    return installed


async def _run_all(files: LaneFiles, order: Check, built: set[str] | None) -> Checked:
    """`built` is what a slot holds of earlier builds. In place it is None, since nothing is removed there."""
    remaining, failures = order.commands, Counter[str]()
    refused: tuple[Refused, ...] = ()
    times: tuple[tuple[str, float], ...] = ()
    while remaining:
        command, began = remaining[0], time.monotonic()
        outcome = await files.execute(await run_sync(files.check_command, command), "check")
        # One that hangs says nothing of how long it needs.
        if outcome.code is not None:
            times += ((command, time.monotonic() - began),)
        if outcome.ok:
            remaining, refused = remaining[1:], refused + outcome.refused
            continue
        failures[command] += 1
        if failures[command] > order.reruns or files.cancel.is_set():
            return replace(_failure(files, order, command, outcome), times=times)
        if built is None:
            continue
        had_traces = await run_sync(_undo_traces, files, order, built)
        if await run_sync(copies.restore, files, mark_of(files)):
            await _set_up(files, order)
            had_traces = True
        if had_traces:
            # What the earlier checks built has gone too.
            remaining = order.commands
    return Checked(refused=refused, flaky=tuple(failures), times=times)


def _undo_traces(files: LaneFiles, order: Check, built: set[str]) -> bool:
    """A rerun must not pass on what the failed run left. Returns whether there was anything."""
    tree = files.tree
    # Changes that are kept make a new tree, which is checked in its turn.
    altered = [] if order.keep_changes else tree.undo_tracked_changes()[0]
    if litter := tree.untracked():
        tree.drop_litter()
    return remove_built_since(tree, built) or bool(altered or litter)


def _failure(files: LaneFiles, order: Check, command: str, outcome: Outcome) -> Checked:
    if not files.cancel.is_set():
        write_private(files.space.run.path / f"last-failed-check-{order.lane}.txt", outcome.output)
    output = excerpt(outcome.output)
    telling = f" ({gist(output)})" if output else ""
    return Checked(command, files.how(outcome), output, telling, refused=outcome.refused)


def _tidy(files: LaneFiles, order: Check, checked: Checked) -> Checked:
    """The commit holds all the task's work, so whatever else differs is the checks' doing."""
    tree, amended, kept = files.tree, None, ""
    tree.restage(order.commit, order.base)
    keeps = order.keep_changes
    if keeps and files.space.has_lanes and (needed := _needed_new_files(files)):
        keeps, checked = False, checked if checked.failed else _incomplete(order, files.local(needed))
    tree.drop_litter()
    if not keeps:
        altered, kept = tree.undo_tracked_changes()
    elif altered := tree.altered():
        amended = remade(files.space, order.commit, tree.capture(order.base, stage=True)[0], order.base)
    # A formatter mends the task's own files. A test that rewrites what it expects does not.
    own = tree.git.changes(order.base, order.commit) if amended and checked.flaky else altered
    return replace(
        checked,
        altered=files.local(altered),
        overwritten=files.local([name for name in altered if name not in own]),
        amended=amended,
        kept=kept,
        # A formatter that fails once, as it mends the files, is not flaky.
        flaky=() if altered else checked.flaky,
        tree=tree.git("rev-parse", f"{order.commit}^{{tree}}"),
        ignored=files.ignored() if checked.failed else (),
        uninstalled=_uninstalled(files, order) if checked.failed else (),
    )


def _needed_new_files(files: LaneFiles) -> list[str]:
    """Those that the checks made and that their own edits lead to, or that may replace a file that they deleted."""
    tree = files.tree
    if not (new := tree.untracked()) or not (edited := tree.modified()):
        return []
    if not all(os.path.lexists(tree.top / name) for name in edited):
        return new
    diff = tree.git("diff-files", "-p", "-U0", "--no-ext-diff").split("\n")
    added, removed = (
        {word for line in diff if line[:1] == sign for word in _WORD.findall(line)} for sign in "+-"
    )
    return [name for name in new if PurePosixPath(name).name.partition(".")[0] in added - removed]


def _incomplete(order: Check, needed: tuple[str, ...]) -> Checked:
    """Such a file cannot be told from litter, so it is for the worker to add."""
    advice = "Run that yourself, so that all that it makes is part of your work."
    return Checked(" && ".join(order.commands), f"made {some(needed)}, which the commit lacks", advice)


def _uninstalled(files: LaneFiles, order: Check) -> tuple[str, ...]:
    if files.settings.setup or not files.space.has_lanes:
        return ()
    return files.local(changed_manifests(files, order.base, order.commit))
