"""Lets one worker start at a time for each core.

A start keeps a core busy, so nothing is lost by taking turns. Lanes that begin apart also compete less
when their tasks end.
"""

import anyio

from loopwarden.host.system import usable_cores

# A start that takes longer is waiting for something else, such as an MCP server.
_LONGEST_TURN = 0.5


class Starts:
    def __init__(self, at_once: int = 0) -> None:
        self._turns = anyio.Semaphore(at_once or usable_cores())

    async def take_turn(self, begun: anyio.Event, up: anyio.Event) -> None:
        """Sets `begun` when a worker may start, and keeps the turn until it is `up`."""
        async with self._turns:
            begun.set()
            with anyio.move_on_after(_LONGEST_TURN):
                await up.wait()

    async def wait_for_lull(self) -> None:
        """Until those who are now waiting for a turn have had one."""
        async with self._turns:
            pass
