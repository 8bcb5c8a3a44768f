"""Wires a run's parts together, hands each effect to the one that does it, and shuts them down."""

import contextlib
import math
import signal
from collections.abc import AsyncIterator, Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, assert_never

import anyio
from anyio.abc import TaskGroup
from anyio.to_thread import run_sync

from loopwarden.agents.protocol import WorkerServices, ignore
from loopwarden.core.model import actions, inputs
from loopwarden.core.model import effects as fx
from loopwarden.daemon.awake import KeepAwake
from loopwarden.daemon.blame import who_moved
from loopwarden.daemon.branch import RunBranch
from loopwarden.daemon.calls import Calls
from loopwarden.daemon.configwatch import ConfigWatch
from loopwarden.daemon.dispatch import Dispatcher
from loopwarden.daemon.link import LaneLink, Runner
from loopwarden.daemon.loop import Loop
from loopwarden.daemon.notifier import Notifier
from loopwarden.daemon.oversight import Oversight
from loopwarden.daemon.planwatch import PlanWatch
from loopwarden.daemon.server import Server
from loopwarden.daemon.startup import Startup
from loopwarden.daemon.tender import Tender
from loopwarden.host.clock import until_next
from loopwarden.host.control import CONTROL, terminal_socket
from loopwarden.host.git.workspace import Workspace
from loopwarden.host.process.guard import Guard
from loopwarden.host.process.tags import Tag, sweep
from loopwarden.host.store.drafts import draft_spending
from loopwarden.host.store.logfile import STREAM_BYTES, STREAM_FILES, RotatingFile
from loopwarden.host.store.places import SLOTS_AFTER
from loopwarden.host.watch import Watcher
from loopwarden.lane.files import LaneFiles
from loopwarden.lane.messages import DropSpare, Report
from loopwarden.lane.runner import LaneRunner
from loopwarden.lane.starts import Starts

if TYPE_CHECKING:
    from loopwarden.cluster.places import Places
    from loopwarden.cluster.remote import RemoteLane

# The loop's own clock stands still while the machine sleeps, so long waits look at the wall this often.
_GLANCE = 5.0
_WRITE_WITHIN = 0.05
_DRAFTS_POLL = 1.0


class Shell:
    _tasks: TaskGroup
    _notices: TaskGroup

    def __init__(
        self,
        loop: Loop,
        startup: Startup,
        space: Workspace,
        tag: Tag,
        sockets: Path,
        watcher: Watcher,
        places: "Places | None",
    ) -> None:
        self._loop, self._startup, self._space, self._tag = loop, startup, space, tag
        self._sockets, self._watcher, self._places = sockets, watcher, places
        self._remote: dict[int, RemoteLane] = {}
        self._plan = PlanWatch(space, startup.plan_bytes, startup.plan, loop.submit)
        self._configuration = ConfigWatch(loop, startup, space)
        self._server = Server(loop, startup, self._configuration, self._plan)
        self._notifier = Notifier(loop, startup, tag)
        calls = Calls(space.run.path / "calls.jsonl")
        branch = RunBranch(space, partial(who_moved, space, calls))
        self._oversight = Oversight(loop, space, branch, calls, startup.redact)
        tender = Tender(space, branch, startup.publishing, startup.redact) if startup.publishing else None
        self._dispatcher = Dispatcher(loop, space, branch, self._plan, self._link, self._on_nodes, tender)
        self._links: dict[int, LaneLink] = {}
        self._starts = Starts()
        self._alarm, self._sleep = math.inf, anyio.CancelScope()
        self._exit = fx.Exit(1, "an error stopped it")
        self._over = anyio.Event()

    async def run(self, began: inputs.Began, guard: Guard, on_ready: Callable[[], None]) -> int:
        loop = self._loop
        loop.act, loop.on_failure = self.act, self._over.set
        loop.write_soon = lambda: self._wake(loop.clock() + _WRITE_WITHIN)
        with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals:
            async with anyio.create_task_group() as self._notices:
                listener = await anyio.create_unix_listener(self._sockets / CONTROL, mode=0o600)
                async with listener, anyio.create_task_group() as self._tasks:
                    loop.submit(began)
                    self._tasks.start_soon(listener.serve, self._server.handle)
                    self._tasks.start_soon(self._plan.follow, self._watcher)
                    self._tasks.start_soon(self._plan.await_return)
                    self._tasks.start_soon(self._configuration.follow)
                    self._tasks.start_soon(self._oversight.follow)
                    self._tasks.start_soon(self._dispatcher.pins.follow)
                    self._tasks.start_soon(KeepAwake(loop, self._tag).follow)
                    self._tasks.start_soon(self._count_drafts)
                    self._tasks.start_soon(self._keep_time, guard)
                    self._tasks.start_soon(self._hear, signals)
                    on_ready()
                    await self._over.wait()
                    await self._dismiss_everyone()
                    await self._oversight.finish()
                    await self._dispatcher.pins.finish()
                    self._tasks.cancel_scope.cancel()
                unread = self._plan.is_unread() or self._configuration.is_unread()
                loop.submit(inputs.Ended(self._exit.code, self._exit.why, unread))
        return self._exit.code

    async def _count_drafts(self) -> None:
        while True:
            await anyio.sleep(until_next(_DRAFTS_POLL))
            if (spending := draft_spending(self._startup.run)) != self._loop.state.draft_spending:
                self._loop.submit(inputs.DraftsRead(spending))

    async def _dismiss_everyone(self) -> None:
        for link in self._links.values():
            link.dismiss_everyone()
        if self._loop.failure:
            await run_sync(sweep, self._tag)
        for link in self._links.values():
            await link.ask(actions.EndWorker())
        async with anyio.create_task_group() as leaving:
            for lane in self._remote.values():
                leaving.start_soon(lane.close)

    def _link(self, number: int) -> LaneLink:
        if number not in self._links:
            make_runner = partial(self._runner, number)
            self._links[number] = LaneLink(
                number, self._loop, self._configuration, self._oversight, make_runner
            )
        return self._links[number]

    def _runner(self, number: int, send: Callable[[Report], None]) -> Runner:
        startup, loop, redact = self._startup, self._loop, self._startup.redact
        record = partial(_record, RotatingFile(startup.run.stream(number), STREAM_BYTES, STREAM_FILES))
        if self._places and (number > SLOTS_AFTER or startup.settings.cluster.lanes):
            from loopwarden.cluster.remote import Home, RemoteLane

            home = Home(self._places, self._space, redact, lambda: loop.state.ledger.epoch, self._has_task)
            self._remote[number] = RemoteLane(send, home, number, record, self._tasks)
            return self._remote[number]
        socket = terminal_socket(self._sockets, number)
        services = WorkerServices(ignore, self._tag, self._watcher, redact, record, socket)
        files = LaneFiles(self._space, number, loop.state.settings, self._tag, redact)
        return LaneRunner(send, files, services, self._starts, self._tasks)

    def _on_nodes(self) -> set[int]:
        return {number for number, lane in self._remote.items() if lane.node}

    def _has_task(self, number: int) -> bool:
        return any(lane.key for lane in self._loop.state.lanes if lane.number == number)

    def act(self, effect: fx.Effect) -> None:
        match effect:
            case fx.Do():
                self._dispatcher.start(effect, self._tasks)
            case fx.Cancel():
                self._dispatcher.cancel(effect)
            case fx.Halt() | fx.Whisper() | fx.Dismiss() | fx.Prestart():
                self._link(effect.lane).tell(effect)
            case fx.Discard():
                self._dispatcher.discard(effect)
            case fx.Tick():
                self._tasks.start_soon(self._plan.tick, effect)
            case fx.RereadBeforeExit():
                self._tasks.start_soon(self._reread_before_exit)
            case fx.Wake(at):
                self._wake(at)
            case fx.Notify():
                self._notices.start_soon(self._notifier.send, effect)
            case fx.Answer():
                self._server.answered(effect)
            case fx.Exit():
                self._exit = effect
                self._tasks.start_soon(self._leave)
            case _:
                assert_never(effect)

    def _wake(self, at: float) -> None:
        """The soonest wins: on waking, the rules set their own alarm again."""
        self._alarm = min(self._alarm, at)
        self._sleep.cancel()

    async def _reread_before_exit(self) -> None:
        await self._plan.reread(last=not self._loop.state.watch)
        await self._plan.ticked()
        for link in self._links.values():
            link.tell(DropSpare())
        self._loop.submit(inputs.RereadDone())

    async def _leave(self) -> None:
        with anyio.move_on_after(5):
            await self._plan.ticked()
        self._over.set()

    async def _keep_time(self, guard: Guard) -> None:
        while True:
            with anyio.CancelScope() as self._sleep:
                await anyio.sleep(min(max(self._alarm - self._loop.clock(), 0), _GLANCE))
            guard.revive()
            if self._loop.clock() >= self._alarm or self._loop.clock_moved():
                self._alarm = math.inf
                self._loop.submit(inputs.Woke())

    async def _hear(self, signals: AsyncIterator[signal.Signals]) -> None:
        async for number in signals:
            if number == signal.SIGHUP:
                self._configuration.reload()
            else:
                # A second Ctrl-C does not wait for the saves.
                again = bool(self._loop.state.stop)
                self._loop.submit(inputs.Commanded("stop", text=f"stopped by {number.name}", now=again))


def _record(stream: RotatingFile, line: str) -> None:
    # The raw stream is a convenience. If the disk is full, the journal will say so.
    with contextlib.suppress(OSError):
        stream.append(line)
