"""Notices what an unconfined worker has done to the user's repository in spite of the guard on its git.

The user may be at work there too. So only a move that a reflog shows to be a worker's is undone. Any other change is
reported if a worker's command could have made it. The look is taken after a turn, beside whatever follows it.
"""

import contextlib
import json
import time

import anyio
from anyio.to_thread import run_sync

from loopwarden.core.model.events import ToolEnded, ToolStarted, TurnEnd
from loopwarden.core.model.inputs import Alerted, Observed
from loopwarden.daemon.blame import judge
from loopwarden.daemon.branch import RunBranch
from loopwarden.daemon.calls import Calls
from loopwarden.daemon.loop import Loop
from loopwarden.formats.redaction import Redactor
from loopwarden.host.git import picture
from loopwarden.host.git.command import GitError
from loopwarden.host.git.picture import Picture
from loopwarden.host.git.reflogs import last_moved_by_worker
from loopwarden.host.git.workspace import Workspace
from loopwarden.host.store.places import write_if_changed
from loopwarden.lane.messages import Performed, Report

# By then the lane has its next task.
_AFTER_A_TURN = 1.0


class Oversight:
    def __init__(
        self, loop: Loop, space: Workspace, branch: RunBranch, calls: Calls, redact: Redactor
    ) -> None:
        self._loop, self._space, self._branch, self._redact = loop, space, branch, redact
        self._saved, self._calls = space.run.path / "picture.json", calls
        self._picture: Picture = {}
        with contextlib.suppress(OSError, ValueError):
            self._picture = json.loads(self._saved.read_bytes())
        self._due, self._looking = anyio.Event(), anyio.Lock()
        self._worked: set[str] = set()
        """The tasks whose turns have ended since the last look."""

    def hear(self, lane: int, report: Report) -> None:
        state = self._loop.state
        key = next((each.key or each.last_key for each in state.lanes if each.number == lane), "")
        # A worker on a node cannot reach the repository.
        if not key or not self._space.is_repository or state.settings.cluster.has_lanes:
            return
        task = state.ledger.tasks[key].id
        match report:
            case Observed(event=ToolStarted() as tool) if not state.settings.sandbox.enabled:
                self._calls.started(lane, task, tool, self._redact(tool.detail))
            case Observed(event=ToolEnded(tool_id)):
                self._calls.ended(lane, tool_id)
            case Performed(result=TurnEnd()):
                self._calls.ended(lane)
                self._worked.add(task)
                self._due.set()

    async def follow(self) -> None:
        while self._space.is_repository:
            await self._look()
            await self._due.wait()
            await anyio.sleep(_AFTER_A_TURN)
            self._due = anyio.Event()

    async def finish(self) -> None:
        """Every worker is gone. What changes between two runs is the user's doing."""
        if self._space.is_repository:
            await self._look()
            await self._mind_own_commits()
            with contextlib.suppress(OSError):
                self._calls.forget_before(float("inf"))
                self._saved.unlink()

    async def _mind_own_commits(self) -> None:
        """In place, a worker's commits are folded in when its task ends, which a stop puts off."""
        space = self._space
        with contextlib.suppress(GitError):
            if not space.has_lanes and await run_sync(last_moved_by_worker, space.git, space.branch):
                text = f"a worker has committed on {space.branch}, and no check has seen that. The next run takes it up"
                self._loop.submit(Alerted(text, grave=False))

    async def _look(self) -> None:
        async with self._looking:
            began, worked, self._worked = time.time(), tuple(sorted(self._worked)), set()
            try:
                await run_sync(self._branch.review)
                self._tell(self._branch.take_alerts(), worked)
                if self._calls.all() or not (self._picture or self._loop.state.settings.sandbox.enabled):
                    await self._compare(worked)
                    self._calls.forget_before(began)
            except (GitError, OSError) as error:
                self._tell(
                    [Alerted(f"your repository could not be checked for a worker's changes: {error}")], worked
                )

    async def _compare(self, worked: tuple[str, ...]) -> None:
        old = self._picture
        new = await run_sync(picture.take, self._space)
        found = await run_sync(lambda: list(picture.changes(self._space, old, new))) if old else []
        self._tell(await run_sync(judge, self._space, found, self._calls.all(), new), worked)
        self._picture = new
        await run_sync(write_if_changed, self._saved, json.dumps(new))

    def _tell(self, alerts: list[Alerted], worked: tuple[str, ...]) -> None:
        for alert in alerts:
            self._loop.submit(Alerted(alert.text, alert.tasks or worked, alert.grave))
