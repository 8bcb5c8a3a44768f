"""Sends each action to where it is done: a lane, a check slot, or the daemon's own plan and run branch."""

import contextlib
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import anyio
from anyio.abc import TaskGroup
from anyio.to_thread import run_sync

from loopwarden.core.model import actions
from loopwarden.core.model.effects import Cancel, Discard, Do
from loopwarden.core.model.forge import Tend
from loopwarden.core.model.inputs import Finished
from loopwarden.daemon.branch import RunBranch
from loopwarden.daemon.link import LaneLink
from loopwarden.daemon.loop import Loop
from loopwarden.daemon.pins import Pins
from loopwarden.daemon.planwatch import PlanWatch
from loopwarden.daemon.slots import Slots
from loopwarden.daemon.tender import Tender
from loopwarden.host.git.command import GitError, together
from loopwarden.host.git.patches import patches_of
from loopwarden.host.git.stacking import stack
from loopwarden.host.git.workspace import Workspace
from loopwarden.host.threads import blocking
from loopwarden.lane.messages import AfterLanding, Open, Opened, Result
from loopwarden.lane.runner import broke

_OnBranch = actions.Stack | actions.Land | actions.AwaitBranch | actions.ReadBranch
_AtHome = actions.Prepare | actions.RereadPlan | _OnBranch | Tend
_LOOK_AGAIN = 0.5


class Dispatcher:
    def __init__(
        self,
        loop: Loop,
        space: Workspace,
        branch: RunBranch,
        plan: PlanWatch,
        link: Callable[[int], LaneLink],
        on_nodes: Callable[[], set[int]],
        tender: Tender | None,
    ) -> None:
        self._tender = tender
        self._loop, self._space, self._plan, self._link = loop, space, plan, link
        self._branch, self._slots = branch, Slots(loop.state.settings.git.slots, link, on_nodes)
        self.pins = Pins(loop, space)
        self._under_way: dict[int, tuple[int, anyio.Event]] = {}
        """By ticket, the lane of each action that is not in that lane's hands, and what cancels it."""

    def start(self, order: Do, tasks: TaskGroup) -> None:
        action = order.action
        if isinstance(action, _AtHome) or (isinstance(action, actions.Check) and self._space.has_lanes):
            self._under_way[order.ticket] = order.lane, anyio.Event()
            tasks.start_soon(self._report, order, action)
        else:
            self._link(order.lane).start(action, partial(self._finished, order))

    def cancel(self, order: Cancel) -> None:
        for ticket, (lane, cancelled) in self._under_way.items():
            if ticket == order.ticket or (not order.ticket and lane == order.lane):
                cancelled.set()
        if order.lane and order.ticket not in self._under_way:
            self._link(order.lane).tell(order)

    def _finished(self, order: Do, result: Result) -> None:
        assert not isinstance(result, Opened)
        self._under_way.pop(order.ticket, None)
        for alert in self._branch.take_alerts():
            self._loop.submit(alert)
        self._loop.submit(Finished(order.lane, order.ticket, result))
        self.pins.outdate()

    async def _report(self, order: Do, action: _AtHome | actions.Check) -> None:
        try:
            result = await self._perform(order.lane, action, self._under_way[order.ticket][1])
        except (GitError, OSError) as error:
            result = broke(error)
        self._finished(order, result)

    async def _perform(self, lane: int, action: _AtHome | actions.Check, cancelled: anyio.Event) -> Result:
        match action:
            case actions.Prepare():
                return await self._prepare(self._link(lane), action)
            case actions.Stack():
                return await run_sync(self._stack, action)
            case actions.Check():
                return await self._slots.ask(action, cancelled)
            case actions.Land():
                return await self._land(lane, action)
            case actions.ReadBranch():
                return await run_sync(self._branch.read, action)
            case Tend():
                assert self._tender
                # A stop does not wait for a forge that is slow to answer.
                return await blocking(partial(self._tender.tend, action))
            case actions.RereadPlan():
                await self._plan.reread()
            case actions.AwaitBranch(seconds):
                with anyio.move_on_after(seconds or math.inf):
                    while not cancelled.is_set() and await run_sync(self._space.checked_out_at) != "":
                        await anyio.sleep(_LOOK_AGAIN)
        return actions.Done()

    def _stack(self, order: actions.Stack) -> actions.Stacked:
        return stack(self._space, replace(order, onto=order.onto or self._branch.tip()))

    async def _prepare(self, link: LaneLink, order: actions.Prepare) -> Result:
        losses, opened = link.losses, await link.ask(Open(order.base))
        if not isinstance(opened, Opened):
            return opened
        notes = [] if opened.resumes else await run_sync(self._branch.catch_up)
        prepared = await link.ask(order) if link.losses == losses else actions.Done()
        if isinstance(prepared, actions.Prepared):
            return replace(prepared, notes=(*notes, *prepared.notes), followed=self._branch.take_followed())
        return prepared

    async def _land(self, lane: int, order: actions.Land) -> Result:
        if not order.commit:
            return await self._after_landing(lane, order)
        refusal, diffstat = await run_sync(
            together, lambda: self._branch.land(order), lambda: self._diffstat(order.commit)
        )
        if refusal:
            return refusal
        result = await self._after_landing(lane, order)
        return replace(result, diffstat=diffstat) if isinstance(result, actions.Landed) else result

    def _diffstat(self, commit: str) -> tuple[int, int, int] | None:
        """The work lands, whether or not it can be counted."""
        try:
            return patches_of(self._space.git, [commit])[commit].totals
        except (GitError, OSError):
            return None

    async def _after_landing(self, lane: int, order: actions.Land) -> Result:
        if lane:
            return await self._link(lane).ask(AfterLanding(order.commit, order.base, order.own))
        if order.commit and self._space.hook("post-commit"):
            return await self._slots.ask(AfterLanding(order.commit, order.base, ""), anyio.Event())
        return actions.Landed()

    def discard(self, order: Discard) -> None:
        """If this fails, `clean` removes them."""
        with contextlib.suppress(GitError, OSError):
            self._space.git("update-ref", "-d", order.ref)
            self._space.run.checkpoint(order.key).unlink()
