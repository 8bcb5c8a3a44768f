"""A lane's files, checkpoint and commands in one place, with the actions that only look or put aside."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import anyio

from loopwarden.core.model import actions
from loopwarden.core.model.settings import Settings
from loopwarden.core.model.wording import some, span
from loopwarden.core.relevance.likely import FileIndex
from loopwarden.formats.checkpoint.writer import with_changed_files, with_decisions
from loopwarden.formats.redaction import Redactor
from loopwarden.host.git import stashes
from loopwarden.host.git.checkout import Checkout
from loopwarden.host.git.in_place import InPlace
from loopwarden.host.git.reach import Reach
from loopwarden.host.git.workspace import Workspace
from loopwarden.host.git.worktree import Worktree
from loopwarden.host.process.launcher import Launcher, Role
from loopwarden.host.process.run import Outcome, shell
from loopwarden.host.process.tags import Tag
from loopwarden.lane import copies
from loopwarden.lane.checkpoints import Checkpoints

_OURS_OR_CACHE = re.compile(r"(^|/)(\.checkpoints|\.claude|__pycache__|\.\w+_cache)/")


def checkout_of(space: Workspace, number: int, copied: Sequence[str]) -> Checkout:
    return Worktree(space, number, copied) if space.has_lanes else InPlace(space, number, copied)


class LaneFiles:
    def __init__(self, space: Workspace, number: int, settings: Settings, tag: Tag, redact: Redactor) -> None:
        self.space, self.redact = space, redact
        self.tree = checkout_of(space, number, settings.git.copied)
        self.configure(settings)
        self.checkpoints = Checkpoints(self.tree.folder, space.run, redact)
        self.cancel = anyio.Event()
        self.resumes = False
        """Whether the files hold the interrupted work of the task that is entering."""
        self.stepped_in = False
        self.users_stashes = stashes.Exposed(self.tree)
        self.seen_at = ""
        self.subjects: tuple[str, ...] | None = None
        self.names = FileIndex()
        self.number, self.launcher = number, Launcher(self.tree, number, tag)
        self.opened = False

    def configure(self, settings: Settings) -> None:
        self.settings = settings
        self.tree.confined = self.tree.confined or settings.sandbox.enabled

    @property
    def setup_mark(self) -> Path:
        """Without this file, `setup` runs again."""
        return self.checkpoints.path.with_name(".setup")

    def local(self, paths: Sequence[str]) -> tuple[str, ...]:
        """Git's paths as a worker writes them, from the project's folder."""
        prefix = self.tree.folder.relative_to(self.tree.top).as_posix()
        return tuple(path.removeprefix(f"{prefix}/") for path in paths)

    async def execute(self, arguments: Sequence[str], role: Role, shared: Path | None = None) -> Outcome:
        done = await self.launcher.run(arguments, role, self.settings, self.cancel, shared)
        self.tree.tidy()
        return replace(done, output=self.redact(done.output))

    def check_command(self, command: str) -> list[str]:
        return shell(self.launcher.relocation.check_command(command, self.settings.setup))

    def how(self, outcome: Outcome) -> str:
        if outcome.code is None:
            return f"did not finish within {span(self.settings.limits.check_time)} (limits.check_time)"
        return f"exited {outcome.code}" if outcome.code > 0 else f"was ended by signal {-outcome.code}"

    def open(self) -> bool:
        """Returns whether the lane had to be made anew."""
        if self.opened and self.tree.exists:
            return False
        made, self.opened = self.tree.open(), True
        if self.space.has_lanes and copies.note_copied(self.tree):
            self.setup_mark.unlink(missing_ok=True)
        return made

    def take_up(self, base: str) -> bool:
        """Open the lane for a task that was interrupted at `base`, if it was. Returns whether its work is there."""
        self.resumes = not self.open() and base != "" and self.tree.git.commit_of(base) != ""
        return self.resumes

    def hear_command(self, command: str) -> None:
        """The worker is about to run this."""
        if "stash" in command and Reach(command, self.tree.folder).uses_owners_stash:
            self.users_stashes.note()

    def repair(self, base: str) -> None:
        self.tree.repair(base)
        self.launcher.private_git.outdate()

    def ignored(self) -> tuple[str, ...]:
        """The files and folders that git ignores, but for ours and the usual caches."""
        listing = self.tree.git.names(
            "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"
        )
        return self.local([name for name in listing if not _OURS_OR_CACHE.search(name)][:500])

    def inspect(self, order: actions.Inspect) -> actions.Inspected:
        store, problem, saved_as = self.checkpoints, "", ""
        # Between tasks there is no base: the last task's work is committed.
        tree_id, changes = self.tree.capture(self.tree.true_base(order.base)) if order.base else ("", {})
        changed = self.local(list(changes))
        if order.keep:
            problem = store.save_problem()
        if not problem:
            before = store.ensure().text
            text = with_decisions(with_changed_files(before, changed[:500]), order.decisions)
            if text != before:
                store.write(text)
            if order.keep or order.rebuild:
                saved_as = store.keep()
        return actions.Inspected(store.ensure(), changed, tree_id, problem, saved_as, str(self.tree.folder))

    def revert(self, order: actions.Revert) -> actions.Reverted:
        """Doing it twice changes no more than doing it once."""
        for commit in order.commits:
            if not self.tree.git.commit_of(commit):
                return actions.Reverted(f"git no longer has the commit {commit[:12]}")
            if conflicts := self.tree.undo(commit):
                return actions.Reverted(f"it conflicts with later work in {some(self.local(conflicts))}")
        subject = self.tree.git("show", "--no-patch", "--no-show-signature", "--format=%s", order.commits[0])
        return actions.Reverted(subject=subject)

    def shelve(self, order: actions.Shelve, name: str) -> actions.Shelved:
        if not self.tree.exists or self.open() or not self.tree.git.commit_of(order.base):
            return actions.Shelved()
        self.tree.claim_litter()
        private = self.launcher.private_git
        # Counted from where the worker had switched to, its changes undo nothing when they are taken up.
        fork, undone = private.switched_back(self.tree.true_base(order.base))
        aside = private.keep_commits(name, order.base) if order.reset else ()
        if order.reset:
            self.tree.tidy()
            self.tree.straighten()
            private.pass_on_tracking()
        base = self.tree.true_base(order.base)
        parent = fork if undone else base
        ref = self.tree.shelve(parent, name, order.label, final=order.reset, again=order.again)
        stashed = private.keep_stashes(name) if order.reset else ()
        if order.reset:
            if ref:
                stashes.reclaim(self.tree, self.users_stashes.seen(), base, ref)
            self.tree.reset(base)
            private.discard()
            if order.keep_decisions:
                self.checkpoints.start_over()
            else:
                self.checkpoints.put_away()
        return actions.Shelved(ref, self.tree.show_command(ref) if ref else "", stashed, aside)
