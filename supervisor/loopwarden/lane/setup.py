"""Runs the user's `setup` in a lane or a check slot, whenever what it installed is out of date."""

import contextlib
import hashlib
import os
from collections.abc import Sequence

from anyio.to_thread import run_sync

from loopwarden.formats.output import excerpt, gist
from loopwarden.host.git import submodules
from loopwarden.host.git.command import GitError
from loopwarden.host.process.run import Outcome, shell
from loopwarden.host.store.places import content_of
from loopwarden.lane import copies, outputs
from loopwarden.lane.files import LaneFiles
from loopwarden.lane.manifests import MANIFESTS, manifests_among
from loopwarden.lane.sources import builders, building_installs, names_any


class SetupFailed(Exception):
    def __init__(self, files: LaneFiles, command: str, outcome: Outcome) -> None:
        self.command, self.outcome = command, outcome
        said = gist(excerpt(outcome.output)) or "no output"
        super().__init__(f"the setup command `{command}` {files.how(outcome)}: {said}")


def _stamp(files: LaneFiles) -> str:
    digest = hashlib.sha256(ascii((files.settings.setup, submodules.entries(files.tree.git))).encode())
    if files.settings.sandbox.enabled:
        # Packages then come from another cache.
        digest.update(b"sandbox")
    # A task that wrote over such a file, and was undone, took it along.
    digest.update(os.fsencode("".join(files.tree.exclusions.litter.missing_from_setup())))
    for path in sorted(path for pattern in MANIFESTS for path in files.tree.folder.glob(pattern)):
        digest.update(path.read_bytes() if path.is_file() else b"")
    return digest.hexdigest()


async def run_setup(files: LaneFiles) -> list[str] | None:
    """Run `setup` and say so, unless its mark is current. `git clean -fdx` takes the mark with what it installed."""
    commands, mark, tree = files.settings.setup, files.setup_mark, files.tree
    if not (commands or files.settings.git.copied):
        return None
    stamp, _, commit = (content_of(mark) or b"").decode(errors="replace").partition(" ")
    changed = await run_sync(_changed_since, files, commit)
    manifests = manifests_among(changed or ())
    others = {*(changed or ())}.difference(manifests)
    has_new_input = names_any(commands, [os.path.relpath(tree.top / name, tree.folder) for name in others])
    if changed is not None and not (manifests or has_new_input) and stamp == await run_sync(_stamp, files):
        return None
    try:
        # Over its own earlier result, a command such as `cp -r` or `cp -n` would leave that in place.
        await _run_whole(files, afresh=has_new_input)
    except SetupFailed as failure:
        # And one such as `mkdir` or `ln -s` would fail.
        has_ended = failure.outcome.code is not None and not files.cancel.is_set()
        if has_new_input or not (has_ended and files.space.has_lanes):
            raise
        await _run_whole(files, afresh=True)
    listed = ", ".join(f"`{command}`" for command in commands)
    return [f"Set up the lane: {listed}."] if commands else []


async def _run_whole(files: LaneFiles, *, afresh: bool) -> None:
    tree, mark = files.tree, files.setup_mark
    mark.unlink(missing_ok=True)
    if afresh:
        await run_sync(tree.drop_ignored)
    await run_sync(tree.copy_files)
    await _run(files, files.settings.setup)
    if files.space.has_lanes:
        await run_sync(copies.note_set_up, tree)
    files.checkpoints.prepare_folder()
    mark.write_text(f"{_stamp(files)} {tree.git.commit_of('HEAD')}")


async def rebuild(files: LaneFiles, compiling: Sequence[str]) -> list[str]:
    """Repeat the commands whose result depends on the source, or the checks would judge an earlier commit."""
    installs = await run_sync(building_installs, files.settings.setup, files.tree)
    due = {*builders(files.settings.setup), *installs, *compiling}
    commands = [command for command in files.settings.setup if command in due]
    if commands:
        await _run(files, commands)
    return commands


async def _run(files: LaneFiles, commands: Sequence[str]) -> None:
    tree = files.tree
    before = set(await run_sync(tree.untracked))
    built = await run_sync(outputs.times, tree) if files.space.has_lanes else None
    for command in commands:
        relocated = await run_sync(files.launcher.relocation.setup_command, command, files.settings.setup)
        outcome = await files.execute(shell(relocated), "setup")
        await run_sync(lambda: tree.exclusions.add_litter(set(tree.untracked()) - before, "setup"))
        if built is not None:
            built = await run_sync(outputs.note_set_up, tree, built)
        if not outcome.ok:
            raise SetupFailed(files, command, outcome)


def _changed_since(files: LaneFiles, commit: str) -> list[str] | None:
    """None if that is not known. The stamp covers the manifests at the top, even if they are not committed."""
    if not files.space.has_lanes:
        return []
    # Git may no longer have that commit.
    with contextlib.suppress(GitError):
        return list(files.tree.git.changes(commit, "HEAD")) if commit.isalnum() else None
    return None


def missing_copies(files: LaneFiles) -> list[str]:
    missing = [name for name in files.settings.git.copied if not any(files.space.run.project.glob(name))]
    return [f"git.copy names {name}, which the project does not have." for name in missing]
