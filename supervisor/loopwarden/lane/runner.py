"""Carries out one lane's commands, and reports what comes of them."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import assert_never

import anyio
from anyio.abc import TaskGroup
from anyio.to_thread import run_sync

from loopwarden.agents.ask_once import AskOnce
from loopwarden.agents.protocol import Spec, Turn, WorkerServices
from loopwarden.core.model import actions, effects
from loopwarden.core.model.actions import Broke, Done, Prompt
from loopwarden.core.model.errors import BadInput
from loopwarden.core.model.events import Event, Failure, Rewound, ToolStarted, TurnEnd
from loopwarden.core.model.inputs import CheckpointWritten, Observed, Staged, Told
from loopwarden.formats.prompts import Prompts
from loopwarden.host.config import worker_command
from loopwarden.host.git.command import GitError
from loopwarden.host.sandbox.availability import SandboxBroken
from loopwarden.host.store.places import lane_name, write_private
from loopwarden.lane import messages
from loopwarden.lane.check import check
from loopwarden.lane.commit import commit_work
from loopwarden.lane.files import LaneFiles
from loopwarden.lane.handback import adopt, after_landing, release
from loopwarden.lane.messages import Configure, Perform, Performed, Report, Result
from loopwarden.lane.prepare import prepare
from loopwarden.lane.review import review_prompt
from loopwarden.lane.setup import SetupFailed
from loopwarden.lane.spare import Spare
from loopwarden.lane.starts import Starts
from loopwarden.lane.workers import Process, Workers

_GONE = Failure("died", "the worker is gone")
_ON_FILES = actions.FileAction | actions.Converse | messages.Open | messages.AfterLanding


def broke(error: Exception) -> Broke:
    return Broke(f"{error}. Mend that, and the next run goes on from here")


class LaneRunner:
    _config: Configure
    _prompts: Prompts
    _spawned: Process

    def __init__(
        self,
        send: Callable[[Report], None],
        files: LaneFiles,
        services: WorkerServices,
        starts: Starts,
        tasks: TaskGroup,
    ) -> None:
        self._send, self._files, self._tasks, self._watcher = send, files, tasks, services.watcher
        self._workers = Workers(files.number, services, starts, tasks, self._observed)
        self._spare = Spare(self._workers, tasks)
        self._review: AskOnce | None = None
        self._driver = ""
        self._opened, self._working = anyio.Event(), False
        tasks.start_soon(self._follow_checkpoint)

    def handle(self, command: messages.Command) -> None:
        """Never waits, so that commands take effect in their order."""
        workers = self._workers
        match command:
            case Configure():
                self._config, self._prompts = command, Prompts(command.prompts)
            case Perform():
                self._begin(command)
            case effects.Halt(_, urgency):
                if busy := self._review or workers.driver:
                    busy.halt(urgency)
            case effects.Whisper(_, prompt):
                if workers.driver:
                    workers.driver.whisper(self._prompts.render(prompt))
            case effects.Cancel():
                self._files.cancel.set()
            case effects.Dismiss(_, idle):
                if workers.current:
                    workers.release(workers.current, after=self._spare.head_start if idle else 0)
                workers.current = None
            case effects.Prestart(_, model, command_time, long_cache):
                self._spare.want(partial(self._spec, model, command_time, long_cache), self._config.lanes)
            case messages.DropSpare():
                self._spare.drop()
            case messages.SteppedIn():
                self._files.stepped_in = True
            case _:
                assert_never(command)

    def _spec(self, model: str, command_time: int = 0, long_cache: bool = False) -> Spec:
        settings, folder = self._config.settings, self._files.tree.folder
        confinement, prelude = self._files.launcher.for_worker(settings)
        return Spec(
            worker_command(self._files.space.run.project, settings),
            folder,
            self._files.launcher.worker_environment(),
            self._prompts.render(Prompt("system", {"folder": str(folder)})),
            driver=settings.worker.driver,
            permission_mode=settings.worker.permission_mode,
            allow=settings.worker.allow,
            deny=settings.worker.deny,
            commands=settings.checks + self._config.plan_checks,
            model=model,
            hook_clears=settings.context.hook_clears,
            patience=settings.limits.reply_time or float("inf"),
            confinement=confinement,
            prelude=prelude,
            command_time=command_time,
            long_cache=long_cache,
            lean=settings.worker.lean,
            main_checkout=self._files.space.common.parent,
        )

    def _begin(self, order: Perform) -> None:
        """What must be in place before the next command is done now; the rest is for a task to await."""
        action = order.action
        self._files.configure(self._config.settings)
        self._review = AskOnce() if isinstance(action, actions.Review) else None
        # A handshake can begin beside a check, which must stay within reach of a `Cancel`.
        if not isinstance(action, actions.Converse):
            self._files.cancel = anyio.Event()
        if isinstance(action, actions.Commit | messages.Open):
            self._files.stepped_in = False
        if order.cancelled:
            self._files.cancel.set()
        try:
            if isinstance(action, actions.Spawn):
                self._spawn(action)
        except OSError as error:
            self._send(Performed(order.serial, broke(error)))
        else:
            self._tasks.start_soon(self._report, order)

    def _spawn(self, order: actions.Spawn) -> None:
        """The lane has its worker at once, so that a dismissal can reach one that is still starting."""
        # Only the driver that wrote down a conversation can take it up.
        self._driver = self._driver if order.resume else self._config.settings.worker.driver
        spec = self._spec(order.model, order.command_time, order.long_cache)
        spec = replace(spec, driver=self._driver, resume=order.resume)
        spare = self._spare.take(spec, order.generation)
        self._workers.current = self._spawned = spare or self._workers.start(spec, order.generation)

    async def _report(self, order: Perform) -> None:
        try:
            result = await self._persist(order)
        except SetupFailed as error:
            failed = Broke(f"{error}. Mend `setup` in the configuration", 2)
            result = actions.Prepared() if self._files.cancel.is_set() else failed
        except SandboxBroken as error:
            result = Broke(str(error), 2)
        except (GitError, OSError, BadInput) as error:
            result = broke(error)
        self._send(Performed(order.serial, result))

    async def _persist(self, order: Perform) -> Result:
        """What a worker did to its lane must not end the night, so the lane is repaired before we give up."""
        if isinstance(order.action, _ON_FILES) and self._files.opened:
            if not self._files.tree.is_linked():
                await self._repair(order, "its link to the repository was broken")
            try:
                return await self._perform(order)
            except (GitError, OSError) as error:
                await self._repair(order, str(error))
        return await self._perform(order)

    async def _repair(self, order: Perform, why: str) -> None:
        self._send(Told("GIT", f"Repairing {lane_name(self._files.number)}, and keeping its files: {why}"))
        await run_sync(self._files.repair, order.base)

    async def _perform(self, order: Perform) -> Result:
        files, driver, action = self._files, self._workers.driver, order.action
        match action:
            case messages.Open(base):
                return messages.Opened(await run_sync(files.take_up, base))
            case actions.Prepare():
                prepared = await prepare(files, action)
                self._opened.set()
                return prepared
            case actions.Spawn():
                await (process := self._spawned).ready.wait()
                return process.failure or actions.Spawned(process.driver.pid, process.driver.capabilities())
            case actions.Converse():
                return await self._converse(action)
            case actions.Compact(prompt):
                return (await driver.compact(self._prompts.render(prompt)) or Done()) if driver else _GONE
            case actions.Clear():
                return actions.Cleared(driver is not None and await driver.clear())
            case actions.Rewind():
                if not driver:
                    return Rewound(in_place=False)
                await driver.quiet()
                return await driver.rewind()
            case actions.Bookmark():
                return actions.Bookmarked(driver.bookmark() if driver else "")
            case actions.EndWorker():
                await self._workers.all_gone()
                # Whatever stands in the way of this is met again, and repaired, by the next action.
                with contextlib.suppress(OSError):
                    if files.opened:
                        await run_sync(files.tree.tidy)
                return Done()
            case actions.RecordCleanTree():
                return actions.CleanTreeRecorded(await run_sync(files.tree.record_clean_tree))
            case actions.Inspect():
                return await run_sync(files.inspect, action)
            case actions.Shelve():
                return await run_sync(files.shelve, action, order.task_id)
            case actions.Commit():
                await (driver.quiet() if driver else self._workers.all_gone())
                return await commit_work(files, action, self._staged)
            case actions.Check():
                return await check(files, action)
            case actions.Adopt():
                return await run_sync(adopt, files, action)
            case actions.Release():
                return await run_sync(release, files, action, order.task_id)
            case actions.Revert():
                return await run_sync(files.revert, action)
            case actions.Review():
                return await self._ask_reviewer(action)
            case messages.AfterLanding():
                return await after_landing(files, action)
        assert_never(action)

    async def _converse(self, action: actions.Converse) -> TurnEnd:
        files, driver, text = self._files, self._workers.driver, self._prompts.render(action.prompt)
        if action.purpose == "save":
            files.checkpoints.expect_save()
        elif action.purpose == "work":
            files.checkpoints.ensure()
            files.launcher.refresh()
        elif action.purpose == "handshake":
            write_private(files.space.run.path / f"carryover-{files.number}.md", files.redact(text))
        if not driver:
            return TurnEnd(failure=_GONE)
        warning, self._working = self._prompts.render(Prompt("background")), action.purpose == "work"
        ending = await driver.turn(Turn(text, action.purpose, action.anchor, action.allow, warning))
        self._working = False
        return ending

    async def _ask_reviewer(self, order: actions.Review) -> TurnEnd:
        assert self._review
        files, settings = self._files, self._files.settings
        prompt = await review_prompt(files, order, lambda text: self._send(Told("REVIEW", text)))
        system = self._prompts.render(Prompt("review-system", {"folder": str(files.tree.folder)}))
        spec = self._spec(settings.review.model or settings.worker.model)
        spec = replace(spec, driver="headless", system_prompt=system, read_only=True)
        reviewer = self._workers.new(spec, order.generation).driver
        return await self._review.ask(reviewer, Turn(self._prompts.render(prompt), "review"), files.cancel)

    def _observed(self, generation: int, event: Event) -> None:
        if isinstance(event, ToolStarted) and event.kind == "execute":
            self._files.hear_command(event.detail)
        self._send(Observed(self._files.number, generation, event))

    def _staged(self, outline: actions.Committed) -> None:
        if worker := self._workers.current:
            # It may have gained a hook since it started, and then must not shake hands early.
            self._observed(worker.generation, worker.driver.capabilities())
        self._send(Staged(self._files.number, outline))

    async def _follow_checkpoint(self) -> None:
        """Copy each good version out of the lane as soon as it is written."""
        await self._opened.wait()
        async for _ in self._watcher.changes(self._files.checkpoints.path, poll=2):
            if self._working:
                with contextlib.suppress(BadInput, OSError):
                    self._files.checkpoints.read()
                    self._send(CheckpointWritten(self._files.number))
