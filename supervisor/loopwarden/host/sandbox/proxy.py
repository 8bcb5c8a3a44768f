"""The one way out of the checks' sandbox: an HTTP proxy that asks about each host before it connects.

It uses asyncio's streams, since anyio's unix sockets raise if data arrives just as a wait is cancelled.
"""

import asyncio
import base64
import contextlib
import re
import urllib.request
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from urllib.parse import unquote, urlsplit

from loopwarden.host.sandbox.policy import is_loopback

PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy")
_SECONDS = 30
_HOST = re.compile(r"[\w.-]{1,253}|\[[0-9a-f:.]+\]", re.ASCII)
_BROKEN = (OSError, ValueError, EOFError, asyncio.LimitOverrunError)

Admits = Callable[[str, int], bool]


@contextlib.asynccontextmanager
async def serving(admits: Admits, socket: Path | None = None) -> AsyncIterator[int]:
    """At a unix socket, or else on a free port of loopback, which it gives."""
    visits: set[asyncio.Task[None]] = set()

    def welcome(incoming: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        visit = asyncio.create_task(_visit(admits, incoming, client))
        visits.add(visit)
        visit.add_done_callback(visits.discard)

    if socket:
        server = await asyncio.start_unix_server(welcome, socket)
    else:
        server = await asyncio.start_server(welcome, "127.0.0.1", 0)
    try:
        yield 0 if socket else server.sockets[0].getsockname()[1]
    finally:
        server.close()
        for visit in visits:
            visit.cancel()


async def _visit(admits: Admits, incoming: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
    with contextlib.closing(client), contextlib.suppress(*_BROKEN):
        head = await asyncio.wait_for(incoming.readuntil(b"\r\n\r\n"), _SECONDS)
        request, *headers = head.decode("latin-1").rstrip("\r\n").split("\r\n")
        method, target, version = request.split(" ")
        tunnel = method == "CONNECT"
        url = urlsplit(f"//{target}" if tunnel else target)
        name, port = url.hostname or "", url.port or 80
        host = f"[{name}]" if ":" in name else name
        if not _HOST.fullmatch(host) or not admits(host, port):
            client.write(_answer("403 Forbidden", "This host is not in sandbox.network.\n"))
            return
        upstream = _upstream("https" if tunnel else "http", host)
        try:
            connecting = asyncio.open_connection(*(upstream[:2] if upstream else (name, port)))
            answers, server = await asyncio.wait_for(connecting, _SECONDS)
        except OSError as error:
            client.write(_answer("502 Bad Gateway", f"{host}:{port} does not answer: {error}\n"))
            return
        headers = [line for line in headers if not line.lower().startswith(("proxy-", "connection:"))]
        # One request to a connection, or the next one could be for another host.
        headers += [] if tunnel else ["Connection: close"]
        if upstream:
            server.write(_head(request, *headers, *upstream[2]))
        elif tunnel:
            client.write(_head("HTTP/1.1 200 Connection established"))
        else:
            path = url._replace(scheme="", netloc="").geturl() or "/"
            server.write(_head(f"{method} {path} {version}", *headers))
        with contextlib.closing(server):
            await asyncio.gather(_copy(incoming, server), _copy(answers, client))


def _head(*lines: str) -> bytes:
    return "\r\n".join([*lines, "", ""]).encode("latin-1")


def _answer(status: str, text: str) -> bytes:
    body = text.encode()
    return _head(f"HTTP/1.1 {status}", f"Content-Length: {len(body)}", "Connection: close") + body


def _upstream(scheme: str, host: str) -> tuple[str, int, list[str]] | None:
    """The user's own proxy, if this host goes through one: its address and the header that logs in."""
    address = urllib.request.getproxies().get(scheme)
    if not address or is_loopback(host) or urllib.request.proxy_bypass(host):
        return None
    url = urlsplit(address if "://" in address else f"http://{address}")
    login = base64.b64encode(f"{unquote(url.username or '')}:{unquote(url.password or '')}".encode()).decode()
    return url.hostname or "", url.port or 80, [f"Proxy-Authorization: Basic {login}"] if url.username else []


async def _copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    try:
        while chunk := await source.read(1 << 16):
            sink.write(chunk)
            await sink.drain()
        sink.write_eof()
    except OSError:
        sink.close()
