"""Stands in at home for the `LaneRunner` of a lane or a check slot: finds it a node, and another if that is lost."""

import contextlib
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from loopwarden.cluster import wire
from loopwarden.cluster.line import Line, Unfit, margin
from loopwarden.cluster.places import Places
from loopwarden.cluster.protocol import NodeLost, NoFreeNode, Remote, Unreachable
from loopwarden.cluster.stay import Heard, Stay
from loopwarden.core.model import actions, effects
from loopwarden.core.model.frozen import Frozen
from loopwarden.core.model.inputs import Delayed, Lost, NodeAccount, Placed, Told
from loopwarden.core.model.wording import span
from loopwarden.core.work.nodes import MOST_LOSSES
from loopwarden.formats.redaction import Redactor
from loopwarden.host.git.workspace import Workspace
from loopwarden.host.store.places import SLOTS_AFTER, lane_name, write_if_changed
from loopwarden.host.threads import blocking
from loopwarden.lane import messages
from loopwarden.lane.messages import Command, Configure, Perform, Performed, Report, Result
from loopwarden.lane.runner import broke


class Home(Frozen):
    """What every remote lane of a run shares."""

    places: Places
    space: Workspace
    redact: Redactor
    last_epoch: Callable[[], int]
    has_task: Callable[[int], bool]


class RemoteLane:
    _config: Configure

    def __init__(
        self,
        send: Callable[[Report], None],
        home: Home,
        number: int,
        record: Callable[[str], None],
        tasks: TaskGroup,
    ) -> None:
        self._send, self._home, self._number, self._record = send, home, number, record
        self.name, self.is_slot = lane_name(number), number > SLOTS_AFTER
        self._lease_file = home.space.run.leases / str(number)
        self._pending: dict[int, Perform] = {}
        self._stay: Stay | None = None
        self._wanted, self._gone = anyio.Event(), anyio.Event()
        self._idle = anyio.CancelScope()
        """While it has no node."""
        self._closing = self._cancelled = False
        self._losses, self._renewed, self._answers = 0, 0.0, True
        self._node = ""
        tasks.start_soon(self._run)

    @property
    def node(self) -> str:
        return self._node if self._stay and self._answers else ""

    @property
    def has_orders(self) -> bool:
        return bool(self._pending)

    @property
    def is_idle(self) -> bool:
        return bool(self.node) and not self._pending and not self._home.has_task(self._number)

    def make_way(self, for_whom: str) -> None:
        assert self._stay
        stay, self._stay, why = self._stay, None, f"it has nothing to do, and {for_whom} needs the place"
        stay.end()
        if self.is_slot:
            self._say(f"{self.name.capitalize()} leaves {self._node}: {why}.")
        else:
            self._send(Lost(self._number, self._node, why, willingly=True))

    def _say(self, text: str) -> None:
        self._send(Told("NODE", text))

    def _wait_for(self, what: str) -> None:
        self._send(Delayed(self._number, f"{self.name.capitalize()} waits for {what}."))

    def handle(self, command: Command) -> None:
        if isinstance(command, Configure):
            self._config = command
        elif isinstance(command, Perform):
            self._pending[command.serial], self._cancelled = command, command.cancelled
        elif isinstance(command, effects.Cancel):
            self._cancelled = True
        if self._stay:
            self._stay.tell(command)
        else:
            self._answer_without_node()

    async def close(self) -> None:
        self._closing = True
        self._idle.cancel()
        if self._stay:
            self._stay.end()
        await self._gone.wait()

    def _answer_without_node(self) -> None:
        """A stop or a landing must not wait for a node on which there would be nothing to do."""
        for order in list(self._pending.values()):
            match order.action:
                case actions.EndWorker():
                    self._answer(order.serial, actions.Done())
                case messages.AfterLanding() if not self.is_slot or self._losses:
                    self._answer(order.serial, actions.Landed())
                case messages.Open() if self._cancelled:
                    self._answer(order.serial, actions.Prepared())
                case actions.Check() if self._cancelled:
                    self._answer(order.serial, actions.Done())
        if self._pending:
            self._wanted.set()

    def _answer(self, serial: int, result: Result) -> None:
        if self._pending.pop(serial, None):
            self._losses = 0
            self._send(Performed(serial, result))

    def _fail(self, result: actions.Broke) -> None:
        for serial in list(self._pending):
            self._answer(serial, result)

    def _hear(self, report: Heard) -> None:
        if isinstance(report, wire.Streamed):
            self._record(self._home.redact(report.line))
        elif isinstance(report, Performed):
            self._answer(report.serial, self._with_node(report.result))
        elif isinstance(report, wire.Vetted):
            self._send(NodeAccount(self._node, report.payer))
        elif isinstance(report, Told) or report.lane == self._number:
            self._send(report)

    def _with_node(self, result: Result) -> Result:
        """One faulty node is hard to find unless its failures name it."""
        if isinstance(result, actions.Checked) and result.failed:
            return replace(result, gist=f" on {self._node}{result.gist}")
        return result

    async def _run(self) -> None:
        while not self._closing:
            remote = None
            with anyio.CancelScope() as self._idle:
                while not self._pending:
                    self._wanted = anyio.Event()
                    await self._wanted.wait()
                remote = await self._place()
                self._send(Delayed(self._number))
            if remote:
                try:
                    await self._stay_on(remote)
                finally:
                    self._stay = None
                    with anyio.CancelScope(shield=True):
                        await blocking(remote.close)
                    self._home.places.give_back(self)
        self._gone.set()

    async def _place(self) -> Remote | None:
        wait = self._config.settings.cluster.wait
        if not self.is_slot and (left := _lease_left(self._lease_file)):
            text = f"{self.name.capitalize()} waits {span(left)}, until its last worker's lease is over."
            self._say(text)
            self._wait_for("its last worker's lease to end")
            await anyio.sleep(left)
        self._wait_for("a node")
        try:
            return await self._home.places.take(self, wait, self._say)
        except NoFreeNode:
            why = f"no node was free for {self.name} within {span(wait)} (cluster.wait)"
            self._fail(actions.Broke(f"{why}. Start a node, or end what else uses the cluster"))
        except (Unreachable, NodeLost) as error:
            self._fail(actions.Broke(f"{self.name} got no node: {error}"))
        return None

    async def _stay_on(self, remote: Remote) -> None:
        home, lease, epoch = self._home, self._config.settings.cluster.lease, self._home.last_epoch() + 1
        if self._closing:
            return
        line = Line(remote, epoch, lease, partial(self._polled, remote.node, lease))
        self._answers, self._node = True, remote.node
        self._stay = stay = Stay(line, home.space, self._number, home.redact, self._hear)
        for order in self._pending.values():
            stay.tell(order)
        self._send(Placed(self._number, self.name, remote.node, epoch))
        failure = await stay.run(self._config, needs_claude=not self.is_slot)
        if not self._stay:
            # It has made way, and whatever it has been asked since is for its next node.
            failure = None
        if isinstance(failure, NodeLost):
            if not self._closing:
                await anyio.sleep(0 if self.is_slot else max(lease + margin(lease) - line.silence, 0))
            self._lease_file.unlink(missing_ok=True)
            self._send(Delayed(self._number))
            self._lose(remote.node, f"it has not answered for {span(lease)} (cluster.lease)")
            return
        if await line.leave():
            self._lease_file.unlink(missing_ok=True)
        if failure:
            unfit = actions.Broke(f"{self.name} cannot run on {remote.node}: {failure}", 2)
            self._give_up(remote.node, unfit if isinstance(failure, Unfit) else broke(failure))

    def _polled(self, node: str, lease: float, answered: bool) -> None:
        if answered != self._answers:
            self._answers = answered
            if answered:
                self._send(Delayed(self._number))
            else:
                self._wait_for(
                    f"{node}, which does not answer. After a silence of {span(lease)} its work moves"
                )
            state = "answers again" if answered else f"does not answer. Its lease is {span(lease)}"
            self._say(f"The node of {self.name}, {node}, {state}.")
        # For the run after a crash, which must wait for this lease too. The margin covers the gaps.
        if answered and not self.is_slot and time.monotonic() - self._renewed > lease / 20:
            self._renewed = time.monotonic()
            with contextlib.suppress(OSError):
                write_if_changed(self._lease_file, str(lease))
                self._lease_file.touch()

    def _give_up(self, node: str, result: actions.Broke) -> None:
        """The run ends, unless no step is waiting for this lane. Then the next one tries another node."""
        self._stay, under_way = None, [order.action for order in self._pending.values()]
        self._fail(result)
        idle = all(isinstance(each, actions.Converse) and each.purpose == "handshake" for each in under_way)
        if idle and not self.is_slot:
            self._send(Lost(self._number, node, result.why.rstrip(".")))

    def _lose(self, node: str, why: str) -> None:
        self._stay = None
        if self.is_slot:
            self._lose_slot(node, why)
            return
        # The rules forget these first, but for a landing, which has happened whatever became of the lane.
        orders, self._pending = self._pending, {}
        self._send(Lost(self._number, node, why))
        for order in orders.values():
            landed = isinstance(order.action, messages.AfterLanding)
            self._send(Performed(order.serial, actions.Landed() if landed else actions.Done()))

    def _lose_slot(self, node: str, why: str) -> None:
        self._losses += bool(self._pending)
        self._answer_without_node()
        again = " Its check is run again." if self._pending and self._losses < MOST_LOSSES else ""
        self._say(f"{self.name.capitalize()} has lost {node}: {why}.{again}")
        if self._losses >= MOST_LOSSES:
            why = f"one check lost its node {self._losses} times, last {node}"
            self._fail(actions.Broke(f"{why}. See whether it uses up the node's memory"))


def _lease_left(file: Path) -> float:
    with contextlib.suppress(OSError, ValueError):
        whole = (lease := float(file.read_text())) + margin(lease)
        return min(max(file.stat().st_mtime + whole - time.time(), 0), whole)
    return 0.0
