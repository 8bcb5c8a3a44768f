"""Lets a few workers start at a time.

A start keeps more than one core busy, so little is lost by taking turns. Lanes that begin apart also
compete less when their tasks end.
"""

import os

import anyio

# A start that takes longer is waiting for something else, such as an MCP server.
_LONGEST_TURN = 0.5


class Starts:
    def __init__(self, at_once: int = 0) -> None:
        self._turns = anyio.Semaphore(at_once or max((os.cpu_count() or 1) // 2, 1))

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
