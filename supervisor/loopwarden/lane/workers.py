"""A lane's processes: its worker, and those on their way out."""

import itertools
import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from loopwarden.agents.drivers import new_driver, read_at_start
from loopwarden.agents.protocol import Driver, Spec, WorkerServices
from loopwarden.core.model.events import Event, Exited, Failure, ToolStarted
from loopwarden.lane.starts import Starts


@dataclass
class Process:
    spec: Spec
    generation: int
    """0 while it is a spare, of which the rules know nothing."""
    settings_seen: object
    driver: Driver = field(init=False)
    failure: Failure | None = None
    exited: bool = False
    may_start: anyio.Event = field(default_factory=anyio.Event)
    ready: anyio.Event = field(default_factory=anyio.Event)


class Workers:
    def __init__(
        self,
        lane: int,
        services: WorkerServices,
        starts: Starts,
        tasks: TaskGroup,
        report: Callable[[int, Event], None],
    ) -> None:
        """`report` takes a generation, and an event of that worker's."""
        self.current: Process | None = None
        self._lane, self._services, self._tasks, self._report = lane, services, tasks, report
        self._starts = starts
        self._serials = itertools.count(1)
        self._leaving: list[anyio.Event] = []
        self._hurry = anyio.Event()

    @property
    def driver(self) -> Driver | None:
        return self.current.driver if self.current else None

    def new(self, spec: Spec, generation: int) -> Process:
        process = Process(spec, generation, read_at_start(spec))
        tag = self._services.tag.of(f"worker-{self._lane}-{next(self._serials)}")
        services = replace(self._services, tag=tag, emit=lambda event: self._relay(process, event))
        process.driver = new_driver(spec, services)
        return process

    def start(self, spec: Spec, generation: int) -> Process:
        self._tasks.start_soon(self._run, process := self.new(spec, generation))
        return process

    async def _run(self, process: Process) -> None:
        # Nothing waits for a spare, so it lets the workers that are needed go first.
        if process.generation:
            self._tasks.start_soon(self._starts.take_turn, process.may_start, process.ready)
            await process.may_start.wait()
        else:
            await self._starts.wait_for_lull()
        process.failure = await self._tasks.start(process.driver.run)
        if not process.generation and not process.failure and not await process.driver.stand_by():
            process.exited = True
        process.ready.set()

    def _relay(self, process: Process, event: Event) -> None:
        process.exited = process.exited or isinstance(event, Exited)
        if isinstance(event, ToolStarted) and Path(event.path).is_relative_to(process.spec.folder):
            event = replace(event, path=os.path.relpath(event.path, process.spec.folder))
        if process.generation:
            self._report(process.generation, event)

    def release(self, process: Process, after: float = 0) -> None:
        process.may_start.set()
        self._leaving.append(gone := anyio.Event())
        self._tasks.start_soon(self._stop, process, gone, after)

    async def _stop(self, process: Process, gone: anyio.Event, after: float) -> None:
        with anyio.move_on_after(after):
            await self._hurry.wait()
        await process.driver.stop()
        self._leaving.remove(gone)
        gone.set()

    async def all_gone(self) -> None:
        self._hurry.set()
        while self._leaving:
            await self._leaving[0].wait()
        self._hurry = anyio.Event()
