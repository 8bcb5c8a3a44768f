"""Runs the checks on a commit: in a slot, or in place on the files that it was made from."""

import time
from collections import Counter
from dataclasses import replace

from anyio.to_thread import run_sync

from loopwarden.core.model.actions import Check, Checked
from loopwarden.core.model.events import Refused
from loopwarden.core.model.wording import some
from loopwarden.formats.output import excerpt, gist
from loopwarden.host.git.stacking import remade
from loopwarden.host.process.run import Outcome
from loopwarden.host.store.places import write_private
from loopwarden.lane import copies, native, outputs, slot
from loopwarden.lane.alterations import fit_to_land, needed_new_files
from loopwarden.lane.files import LaneFiles
from loopwarden.lane.manifests import changed_manifests
from loopwarden.lane.setup import SetupFailed, rebuild, run_setup


async def check(files: LaneFiles, order: Check) -> Checked:
    began = time.monotonic()
    await run_sync(files.open)
    await run_sync(slot.move_to, files, order.commit)
    built, set_up = None, False
    try:
        set_up = await _set_up(files, order)
        built = await run_sync(outputs.times, files.tree) if files.space.has_lanes else None
        checked = await _run_all(files, order, built)
    except SetupFailed as error:
        # It worked when the task began, so the task's changes broke it.
        checked = _failure(files, order, error.command, error.outcome)
    checked = await run_sync(_tidy, files, order, checked)
    if checked.failed and built is not None:
        # Or the next attempt could pass on it.
        await run_sync(outputs.remove_written_since, files.tree, built)
    return replace(checked, seconds=time.monotonic() - began, set_up=set_up)


async def _set_up(files: LaneFiles, order: Check) -> bool:
    """Returns whether all of `setup` ran, and not only its builds."""
    if files.space.has_lanes and await run_sync(copies.restore, files.tree):
        # What a check built, such as a stamp of make's, may rest on what it did to a copy.
        await run_sync(outputs.remove_written_since, files.tree, outputs.Times())
    installed = bool(await run_setup(files))
    ran = installed or await rebuild(files, native.commands_due(files))
    native.note_built(files)
    # A lock file that `setup` brings up to date belongs to the task that changed its manifest, and to no other.
    if ran and not await run_sync(changed_manifests, files, order.base, order.commit):
        await run_sync(files.tree.restage, order.commit, order.base)
        await run_sync(files.tree.undo_tracked_changes)
    return installed


async def _run_all(files: LaneFiles, order: Check, built: outputs.Times | None) -> Checked:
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
        if built is not None and await run_sync(_undo_traces, files, order, built):
            # What the earlier checks built has gone too.
            remaining = order.commands
    return Checked(refused=refused, flaky=tuple(failures), times=times)


def _undo_traces(files: LaneFiles, order: Check, built: outputs.Times) -> bool:
    """A rerun must not pass on what the failed run left. Returns whether there was anything."""
    tree = files.tree
    # Changes that are kept make a new tree, which is checked in its turn.
    altered = [] if order.keep_changes else tree.undo_tracked_changes()[0]
    if litter := tree.untracked():
        tree.drop_litter()
    restored = copies.restore(tree)
    return outputs.remove_written_since(tree, built) or bool(altered or litter or restored)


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
    needed = needed_new_files(tree) if order.keep_changes and files.space.has_lanes else []
    if needed:
        checked = _incomplete(order, checked, files.local(needed))
    tree.drop_litter()
    if needed or not order.keep_changes:
        altered, kept = tree.undo_tracked_changes()
    elif altered := fit_to_land(tree, order.commit):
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


def _incomplete(order: Check, checked: Checked, needed: tuple[str, ...]) -> Checked:
    """Such a file cannot be told from litter, so it is for the worker to add."""
    if checked.failed:
        return checked
    how = f"made {some(needed)}, which the commit lacks"
    advice = "Run that yourself, so that all that it makes is part of your work."
    return replace(checked, failed=" && ".join(order.commands), how=how, output=advice)


def _uninstalled(files: LaneFiles, order: Check) -> tuple[str, ...]:
    if files.settings.setup or not files.space.has_lanes:
        return ()
    return files.local(changed_manifests(files, order.base, order.commit))
