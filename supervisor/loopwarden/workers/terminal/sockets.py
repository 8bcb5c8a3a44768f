"""A worker's unix sockets: listening, and the calls of `client.py`."""

import contextlib
import os
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path

import anyio
from anyio.abc import SocketStream

DROPPED = (OSError, anyio.BrokenResourceError, anyio.ClosedResourceError, anyio.EndOfStream)


async def take_call(answer: Callable[[str, int, bytes], Awaitable[bytes]], caller: SocketStream) -> None:
    """`answer` is given the caller's role, the CLI's pid (or 0) and the caller's input."""
    async with caller:
        with contextlib.suppress(*DROPPED):
            header, _, body = b"".join([chunk async for chunk in caller]).partition(b"\n")
            role, _, pid = header.decode(errors="replace").partition(" ")
            if reply := await answer(role, int(pid) if pid.isdecimal() else 0, body):
                await caller.send(reply)


@contextlib.contextmanager
def published(socket: Path, name: Path) -> Iterator[None]:
    """A lane's name for its terminal goes to the newest worker, and one that leaves removes only its own."""
    link = socket.with_suffix(".link")
    link.symlink_to(socket)
    link.replace(name)
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            if os.readlink(name) == str(socket):
                name.unlink()
