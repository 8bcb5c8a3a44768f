"""Runs a `LaneRunner` on a node, and sends home what it has made ahead of each report that tells of it."""

import contextlib
import math
import queue
import threading
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import IO, Any

import anyio
from anyio.abc import TaskGroup
from anyio.to_thread import run_sync

from loopwarden.agents.claude.install import check_claude, check_sandbox
from loopwarden.agents.protocol import WorkerServices, ignore
from loopwarden.cluster import kit, seats, wire
from loopwarden.core.model import actions
from loopwarden.core.model.inputs import CheckpointWritten
from loopwarden.core.model.settings import Settings
from loopwarden.formats.redaction import Redactor
from loopwarden.host.git import kept, packs
from loopwarden.host.git.command import GitError
from loopwarden.host.git.workspace import Workspace
from loopwarden.host.process.tags import Tag
from loopwarden.host.sandbox.availability import require_sandbox
from loopwarden.host.secrets import variables_of
from loopwarden.host.store.places import SLOTS_AFTER, write_private
from loopwarden.host.watch import Watcher, fingerprint
from loopwarden.lane import messages
from loopwarden.lane.files import LaneFiles
from loopwarden.lane.runner import LaneRunner, broke
from loopwarden.lane.starts import Starts

_CHANGES_FILES = actions.Prepare | actions.Commit | actions.Adopt | actions.Shelve | actions.Revert
_LETS_GO = messages.Open | messages.AfterLanding | actions.Release


class Tenant:
    _seat: wire.Seat
    _space: Workspace
    _files: LaneFiles

    def __init__(self, tag: Tag, inbox: queue.SimpleQueue[str | None], outbox: wire.Outbox) -> None:
        self._tag, self._inbox, self._outbox, self._redact = tag, inbox, outbox, Redactor()
        self._due, self._reports = anyio.create_memory_object_stream[object](math.inf)
        self._settling: deque[anyio.Event] = deque()
        self._under_way: dict[int, messages.Action] = {}
        self._vetted: object = None
        self._base = self._work = ""
        """Of the task whose work the lane holds, and the copy of it that home has."""
        self._refs: dict[str, str] = {}
        self._prints: dict[str, tuple[int, ...]] = {}
        """These two as home knows them."""
        self._exchanging = threading.Lock()

    async def serve(self) -> None:
        if not (seat := await self._next()):
            return
        with seats.take(seat, self._tag) as space, Watcher() as watcher, wire.spool(space.run.path) as spool:
            self._seat, self._space = seat, space
            about = f"loopwarden {wire.our_version()}, {space.git('--version').replace(' version', '')}"
            self._outbox.put(wire.Seated(space.tip(), about))
            self._files = LaneFiles(space, seat.number, seat.settings, self._tag, self._redact)
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._report)
                await self._obey(self._runner(watcher, tasks), spool)
                tasks.cancel_scope.cancel()

    async def _next(self) -> Any:
        text = await run_sync(self._inbox.get, abandon_on_cancel=True)
        return wire.decode(text) if text else None

    def _runner(self, watcher: Watcher, tasks: TaskGroup) -> LaneRunner:
        def record(line: str) -> None:
            self._due.send_nowait(wire.Streamed(line))

        socket = self._space.run.path / "no-terminal"
        services = WorkerServices(ignore, self._tag, watcher, self._redact, record, socket, self._settled)
        return LaneRunner(self._due.send_nowait, self._files, services, Starts(), tasks)

    async def _settled(self) -> None:
        """A worker that is cut off therefore stops at its next tool call."""
        self._settling.append(answered := anyio.Event())
        self._due.send_nowait(wire.Settle())
        await answered.wait()

    def _vet(self, settings: Settings) -> None:
        """What `run` asks of the machine at home. Raises BadInput."""
        project, wanted = self._space.run.project, (settings.sandbox.enabled, settings.sandbox.checks)
        self._redact.learn(variables_of(project, settings))
        if wanted == self._vetted:
            return
        if self._seat.needs_claude:
            self._outbox.put(wire.Vetted(check_claude(project, settings)))
            check_sandbox(project, settings)
        elif all(wanted):
            require_sandbox()
        self._vetted = wanted

    async def _obey(self, runner: LaneRunner, spool: IO[bytes]) -> None:
        while item := await self._next():
            match item:
                case wire.Settle():
                    self._settling.popleft().set()
                case wire.Chunk():
                    wire.add_chunk(spool, item)
                case wire.Kit() | wire.Parcel() | wire.MoveIn() | wire.File():
                    await run_sync(self._take, item, spool)
                case messages.Configure():
                    await run_sync(self._vet, item.settings)
                    runner.handle(item)
                case messages.Perform():
                    self._under_way[item.serial] = item.action
                    self._base = "" if isinstance(item.action, _LETS_GO) else self._base
                    runner.handle(item)
                case _ if isinstance(item, messages.Command):
                    runner.handle(item)

    def _take(self, item: wire.Kit | wire.Parcel | wire.MoveIn | wire.File, spool: IO[bytes]) -> None:
        space = self._space
        with self._exchanging, wire.emptying(spool):
            match item:
                case wire.Kit():
                    kit.unpack(space, spool)
                    self._redact.learn(variables_of(space.run.project, self._files.settings))
                case wire.Parcel(refs, whole):
                    packs.read_pack(space.git, spool, strict=False)
                    if whole:
                        packs.set_refs(
                            space.git, dict.fromkeys(packs.refs_under(space.git) - refs.keys(), "")
                        )
                    packs.set_refs(space.git, refs)
                    self._refs = refs if whole else self._refs | refs
                case wire.MoveIn(base, work):
                    self._move_in(base, work)
                case wire.File(name, text):
                    (path := space.run.path / name).unlink(missing_ok=True)
                    self._prints.pop(name, None)
                    if text is not None:
                        write_private(path, text)
                        self._prints[name] = fingerprint(path)

    def _move_in(self, base: str, work: str) -> None:
        tree, tip = self._files.tree, self._space.tip()
        if work or (not base and tree.exists):
            kept.move_in(tree, base or tip, work or tip)
        else:
            # The runner then finds that the lane must be made anew, and so that no work is in it.
            (tree.scratch / "made").unlink(missing_ok=True)

    async def _report(self) -> None:
        async for report in self._reports:
            if isinstance(report, CheckpointWritten):
                # The worker goes on meanwhile, and the next checkpoint brings another try.
                with contextlib.suppress(GitError, OSError):
                    await run_sync(self._send_home, self._files.tree.is_linked())
            elif isinstance(report, messages.Performed):
                try:
                    await run_sync(self._conclude, self._under_way.pop(report.serial), report.result)
                except (GitError, OSError) as error:
                    report = replace(report, result=broke(error))
            self._outbox.put(report)

    def _conclude(self, action: messages.Action, result: messages.Result) -> None:
        match action, result:
            case _, actions.Broke():
                return
            case _, actions.Prepared(base) | actions.Committed(base):
                self._base = base
            case actions.Adopt(_, candidate), _:
                self._base = candidate.parent
        if isinstance(result, actions.Committed) and result.commit:
            self._send_home(False, work=result.commit)
        elif not isinstance(action, actions.Spawn | messages.Open):
            snapshot = bool(self._base) and self._may_change_files(action)
            # A claim that home hears of must not rest on an older copy, so this may not fail quietly.
            if snapshot and not self._files.tree.is_linked():
                self._files.repair(self._base)
            self._send_home(snapshot, also=self._without_ref(result))

    def _without_ref(self, result: messages.Result) -> Sequence[str]:
        """The commits that home needs with this result, and that no ref would bring."""
        if isinstance(result, actions.Shelved) and result.ref:
            return kept.named_by_markers(self._space.git, f"{result.ref}^", result.ref)
        if isinstance(result, actions.Checked) and result.amended and result.amended.commit:
            return [result.amended.commit]
        return []

    def _may_change_files(self, action: messages.Action) -> bool:
        if isinstance(action, actions.Converse):
            return action.purpose != "handshake"
        return isinstance(action, _CHANGES_FILES) or (
            isinstance(action, actions.EndWorker) and not self._under_way
        )

    def _send_home(self, snapshot: bool, work: str = "", also: Sequence[str] = ()) -> None:
        """The files are read first and sent last, so that a checkpoint never tells of more work than home has."""
        with self._exchanging:
            files = self._changed_files()
            if snapshot and self._base:
                work = kept.snapshot(self._files.tree, self._base, self._work)
            self._send_commits(work, also)
            for file, print_ in files:
                self._outbox.put(file)
                self._prints[file.name] = print_

    def _send_commits(self, work: str, also: Sequence[str]) -> None:
        space = self._space
        refs = packs.refs_under(space.git, f"{space.shelves}/") if self._seat.number < SLOTS_AFTER else {}
        if work and work != self._work:
            refs[kept.ref_of(space, self._seat.number)] = work
        if (refs := dict(refs.items() - self._refs.items())) or also:
            with wire.spool(space.run.path) as pack:
                known = filter(None, (self._refs[space.ref], self._work))
                packs.write_pack(space.git, (*refs.values(), *also), known, pack)
                self._outbox.put_file(pack)
            self._outbox.put(wire.Parcel(refs))
            self._refs, self._work = self._refs | refs, work or self._work

    def _changed_files(self) -> list[tuple[wire.File, tuple[int, ...]]]:
        top = self._space.run.path
        names = {
            path.relative_to(top).as_posix() for pattern in wire.STATE_FILES for path in top.glob(pattern)
        }
        prints = {name: fingerprint(top / name) for name in names | self._prints.keys()}
        return [
            (wire.File(name, (top / name).read_text(encoding="utf-8") if print_ else None), print_)
            for name, print_ in prints.items()
            if print_ != self._prints.get(name)
        ]
