"""Runs the user's `setup` in a lane or a check slot, whenever what it installed is out of date."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from anyio.to_thread import run_sync

from loopwarden.formats.output import excerpt, gist
from loopwarden.host.git import submodules
from loopwarden.host.git.command import GitError
from loopwarden.host.process.run import Outcome, shell
from loopwarden.host.store.places import content_of
from loopwarden.lane import copies
from loopwarden.lane.files import LaneFiles
from loopwarden.lane.manifests import MANIFESTS, manifests_among
from loopwarden.lane.sources import builders, building_installs, names_any


class SetupFailed(Exception):
    def __init__(self, files: LaneFiles, command: str, outcome: Outcome) -> None:
        self.command, self.outcome = command, outcome
        said = gist(excerpt(outcome.output)) or "no output"
        super().__init__(f"the setup command `{command}` {files.how(outcome)}: {said}")


def mark_of(files: LaneFiles) -> Path:
    """Without this file, `setup` runs again."""
    return files.checkpoints.path.with_name(".setup")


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
    commands, copied, tree = files.settings.setup, files.settings.git.copied, files.tree
    mark = mark_of(files)
    if not (commands or copied) or await run_sync(_is_current, files, content_of(mark) or b""):
        return None
    await run_sync(tree.copy_files)
    await _run(files, commands)
    if files.space.has_lanes:
        await run_sync(copies.note_set_up, files)
    files.checkpoints.prepare_folder()
    mark.unlink(missing_ok=True)
    mark.write_text(f"{_stamp(files)} {tree.git.commit_of('HEAD')}")
    listed = ", ".join(f"`{command}`" for command in commands)
    return [f"Set up the lane: {listed}."] if commands else []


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
    for command in commands:
        relocated = await run_sync(files.launcher.relocation.setup_command, command, files.settings.setup)
        outcome = await files.execute(shell(relocated), "setup")
        await run_sync(lambda: tree.exclusions.add_litter(set(tree.untracked()) - before, "setup"))
        if not outcome.ok:
            raise SetupFailed(files, command, outcome)


def _is_current(files: LaneFiles, mark: bytes) -> bool:
    """The stamp covers the manifests at the top, even if they are not committed. Git knows of the others."""
    stamp, _, commit = mark.decode(errors="replace").partition(" ")
    if stamp != _stamp(files):
        return False
    if not files.space.has_lanes:
        return True
    if not commit.isalnum():
        return False
    try:
        changed = list(files.tree.git.changes(commit, "HEAD"))
    except GitError:
        # Git no longer has that commit.
        return False
    return not manifests_among(changed) and not names_any(files.settings.setup, files.local(changed))


def missing_copies(files: LaneFiles) -> list[str]:
    missing = [name for name in files.settings.git.copied if not any(files.space.run.project.glob(name))]
    return [f"git.copy names {name}, which the project does not have." for name in missing]
