"""Moves a check slot to a commit, and drops what earlier commits left that a fresh clone would lack."""

import contextlib

from loopwarden.host.folders import remove_tree
from loopwarden.host.git.command import GitError
from loopwarden.host.git.orphans import ignored_entries, remove_orphans
from loopwarden.host.relocation.pythons import is_virtual
from loopwarden.host.store.places import content_of
from loopwarden.lane import native
from loopwarden.lane.files import LaneFiles
from loopwarden.lane.manifests import python_manifest_lost_lines


def move_to(files: LaneFiles, commit: str) -> None:
    tree = files.tree
    if not files.space.has_lanes:
        tree.present(commit)
        return
    # HEAD cannot serve as this record: a hook or a check moves it too, and a crash may follow the move.
    record = tree.scratch / "last-checked"
    last, changes = _changes(files, (content_of(record) or b"").decode(errors="replace"), commit)
    tree.present(commit)
    native.note_changes(files, changes)
    if python_manifest_lost_lines(files, last, commit, changes):
        _drop_environments(files)
    if deleted := [name for name, status in changes.items() if status == "D"]:
        mark = files.setup_mark
        if remove_orphans(tree, deleted, mark.stat().st_mtime if mark.exists() else 0):
            mark.unlink(missing_ok=True)
    record.write_text(commit)


def _changes(files: LaneFiles, last: str, commit: str) -> tuple[str, dict[str, str]]:
    """The commit that the slot comes from, and how this one differs."""
    git = files.tree.git
    if last == commit:
        return last, {}
    if last.isalnum():
        with contextlib.suppress(GitError):
            return last, git.changes(last, commit)
    head = git.commit_of("HEAD") or commit
    return head, git.changes(head, commit)


def _drop_environments(files: LaneFiles) -> None:
    """Pip never removes a package that is no longer asked for."""
    files.setup_mark.unlink(missing_ok=True)
    files.launcher.relocation.drop_overlays()
    for entry in ignored_entries(files.tree):
        folder = files.tree.top / entry
        if entry.endswith("/") and is_virtual(folder):
            remove_tree(folder)
