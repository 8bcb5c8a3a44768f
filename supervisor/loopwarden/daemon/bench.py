"""The work on a lane's files: making it ready, checking it, and putting work aside."""

import hashlib
import itertools
import shutil
from collections.abc import Sequence
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from loopwarden.core import effects as fx
from loopwarden.core.budget import span
from loopwarden.core.settings import Settings
from loopwarden.formats.checkpoint import with_decisions, with_files
from loopwarden.formats.output import excerpt, gist
from loopwarden.formats.redaction import Redactor
from loopwarden.host.checkpoints import Checkpoints
from loopwarden.host.commands import Outcome, run_command, shell
from loopwarden.host.git import GitError, clean_environment
from loopwarden.host.lanetree import LaneTree
from loopwarden.host.places import write_private
from loopwarden.host.processes import Tag
from loopwarden.host.workspace import Workspace

_PROJECT_COMMANDS = ("sessionwrite", "sessionread")


class SetupFailed(Exception):
    pass


class Bench:
    def __init__(self, space: Workspace, number: int, settings: Settings, tag: Tag, redact: Redactor) -> None:
        self.space, self.settings, self.redact = space, settings, redact
        self.tree = LaneTree(space, number, settings.git.copied)
        self.checkpoints = Checkpoints(self.tree.folder, space.run, redact)
        self.cancel = anyio.Event()
        self.clean_at = ""
        """The commit that the files are known to match, which spares a look between two tasks."""
        self.seen_at = ""
        self._number, self._tag, self._serials = number, tag, itertools.count(1)
        self._opened = False

    def local(self, paths: Sequence[str]) -> tuple[str, ...]:
        """Git's paths as a worker writes them, from the project's folder."""
        prefix = self.tree.folder.relative_to(self.tree.top).as_posix()
        return tuple(path.removeprefix(f"{prefix}/") for path in paths)

    async def execute(self, arguments: Sequence[str], folder: Path | None = None) -> Outcome:
        tag = self._tag.of(f"command-{self._number}-{next(self._serials)}")
        seconds = self.settings.limits.check_time
        done = await run_command(
            arguments, folder or self.tree.folder, clean_environment(), tag, seconds, self.cancel
        )
        return Outcome(done.code, self.redact(done.output))

    def how(self, outcome: Outcome) -> str:
        if outcome.code is None:
            return f"did not finish within {span(self.settings.limits.check_time)} (limits.check_time)"
        return f"exited {outcome.code}" if outcome.code > 0 else f"was ended by signal {-outcome.code}"

    def open(self) -> bool:
        """Returns whether the lane had to be made anew."""
        if self._opened and self.tree.exists:
            return False
        made, self._opened, self.clean_at = self.tree.open(), True, ""
        self._copy_files()
        return made

    def _copy_files(self) -> None:
        for source in self.tree.copies() if self.space.kind == "worktree" else ():
            target = self.tree.top / self.space.relative(source)
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.is_dir():
                shutil.copytree(source, target, dirs_exist_ok=True, ignore_dangling_symlinks=True)
            else:
                target.unlink(missing_ok=True)
                shutil.copy2(source, target)

    async def furnish(self) -> list[str]:
        """Run `setup`, unless its mark is there. `git clean -fdx` takes the mark with what it installed."""
        commands, mark = self.settings.setup, self.checkpoints.path.with_name(".setup")
        stamp = hashlib.sha256(repr(commands).encode()).hexdigest()
        if not (commands or self.settings.git.copied) or (mark.is_file() and mark.read_text() == stamp):
            return []
        await run_sync(self._copy_files)
        before = set(await run_sync(self.tree.untracked))
        for command in commands:
            outcome = await self.execute(shell(command))
            if not outcome.ok:
                raise SetupFailed(
                    f"the setup command `{command}` {self.how(outcome)}: {gist(excerpt(outcome.output))}"
                )
        await run_sync(lambda: self.tree.exclude(set(self.tree.untracked()) - before))
        self.checkpoints.prepare_folder()
        mark.write_text(stamp)
        self.clean_at = ""
        missing = [name for name in self.settings.git.copied if not any(self.space.run.project.glob(name))]
        notes = [f"Warning: git.copy names {name}, which the project does not have." for name in missing]
        return notes + [f"Set up the lane: {', '.join(f'`{command}`' for command in commands)}."] * bool(
            commands
        )

    async def prepare(self, order: fx.Prepare, syncing: anyio.Lock) -> fx.Prepared:
        async with syncing:
            afresh = await run_sync(self.open)
            resuming = (
                bool(order.base) and not afresh and bool(await run_sync(self.tree.git.commit_of, order.base))
            )
            base, notes = (order.base, []) if resuming else await run_sync(self._start_clean)
        if not base:
            return fx.Prepared(obstacle=notes[0])
        if set_up := await self.furnish():
            notes += set_up
            if not resuming:
                await run_sync(self._undo_tracked_changes)
        conflicts = (
            await run_sync(self.tree.replay, order.restore)
            if order.restore and not resuming and self.tree.git.commit_of(order.restore)
            else []
        )
        self.checkpoints.take_up(
            order.key, order.task.title, order.task.text, resume=bool(order.base or order.restore)
        )
        moved = (
            await run_sync(self.tree.git.changes, self.seen_at, base)
            if self.seen_at not in ("", base)
            else {}
        )
        self.clean_at, self.seen_at = "", base
        homes = (self.tree.folder / ".claude/commands", self.tree.folder / ".claude/skills")
        commands = [
            n for n in _PROJECT_COMMANDS if (homes[0] / f"{n}.md").is_file() or (homes[1] / n).is_dir()
        ]
        return fx.Prepared(
            base,
            self.local(list(moved)),
            tuple(notes),
            tuple(commands),
            afresh=bool(order.base) and not resuming,
            conflicts=tuple(conflicts),
        )

    def _start_clean(self) -> tuple[str, list[str]]:
        """The commit that a new task starts from; or none, and why."""
        tree, tip = self.tree, self.tree.git.commit_of(self.space.ref)
        if self.space.kind == "plain" or (self.space.unborn and not tip):
            files, _ = tree.capture(tip, stage=True)
            tree.point_at(
                tip := tree.commit(
                    files, tip, "Add the files that were here before the first task\n", sign=True
                )
            )
            return tip, []
        if self.space.kind == "in-place":
            dirty = ", ".join(list(tree.capture(tip)[1])[:5])
            return (
                ("", [f"your checkout has uncommitted changes ({dirty}). Commit or stash them"])
                if dirty
                else (tip, [])
            )
        if not tip:
            raise GitError(f"the run branch {self.space.branch} is gone")
        notes = []
        if not self.clean_at and (ref := self._keep_leftovers()):
            notes.append(f"Changes that no task owns were left in the lane. They are kept at {ref}.")
        tip, remark = tree.follow_user(tip)
        if tip != self.clean_at:
            tree.reset(tip)
        return tip, notes + [remark] * bool(remark)

    def _keep_leftovers(self) -> str:
        head = self.tree.git.commit_of("HEAD")
        files, changes = self.tree.capture(head)
        landed = files == self.tree.git.maybe("rev-parse", f"{self.space.ref}^{{tree}}")
        return self.tree.shelve(head, f"lane-{self._number}", "leftover") if changes and not landed else ""

    def inspect(self, order: fx.Inspect) -> fx.Inspected:
        store, problem, saved_as = self.checkpoints, "", ""
        # Between tasks there is no base: the last task's work is committed.
        files, changes = self.tree.capture(self.tree.true_base(order.base)) if order.base else ("", {})
        changed = self.local(list(changes))
        if order.keep and not (problem := store.save_problem()):
            saved_as = store.keep()
        if order.rebuild:
            text = with_files(store.ensure().text, changed[:500], "found in git; not verified")
            store.write(with_decisions(text, order.decisions))
            saved_as = store.keep()
        return fx.Inspected(store.ensure(), changed, files, problem, saved_as, str(self.tree.folder))

    def shelve(self, order: fx.Shelve, name: str) -> fx.Shelved:
        if not self.tree.exists or self.open() or not self.tree.git.commit_of(order.base):
            return fx.Shelved()
        base = self.tree.true_base(order.base)
        ref = self.tree.shelve(base, name, order.label)
        if order.reset:
            self.tree.reset(base)
            self.checkpoints.start_over() if order.keep_decisions else self.checkpoints.put_away()
        return fx.Shelved(ref, self.tree.show_command(ref) if ref else "")

    async def check(self, order: fx.Check) -> fx.Checked:
        await self.furnish()
        failed, outcome = "", Outcome(0, "")
        for command in order.commands:
            outcome = await self.execute(shell(command))
            if not outcome.ok:
                failed = command
                write_private(self.space.run.path / f"last-failed-check-{self._number}.txt", outcome.output)
                break
        altered = self.local(await run_sync(self._tidy, order.keep_changes))
        if not failed:
            return fx.Checked(altered=altered)
        output = excerpt(outcome.output)
        return fx.Checked(failed, self.how(outcome), output, f" ({gist(output)})" * bool(output), altered)

    def _tidy(self, keep_changes: bool) -> list[str]:
        """All the task's work is staged, so whatever else differs is the checks' doing."""
        if litter := self.tree.untracked():
            # In the user's own folder we delete nothing that might be theirs.
            self.tree.git("clean", "--quiet", "-fd") if self.space.kind == "worktree" else self.tree.exclude(
                litter
            )
        return self.tree.modified() if keep_changes else self._undo_tracked_changes()

    def _undo_tracked_changes(self) -> list[str]:
        if altered := self.tree.modified():
            staged = self.tree.git("write-tree")
            if self.space.kind != "worktree":
                self.tree.shelve(self.tree.git.commit_of("HEAD"), "checks", "altered")
            self.tree.restore(staged, altered)
        return altered
