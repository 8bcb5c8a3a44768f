"""The one way out of the checks' sandbox: an HTTP proxy that asks about each host before it connects."""

import base64
import contextlib
import re
import urllib.request
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from urllib.parse import unquote, urlsplit

import anyio
from anyio.abc import ByteReceiveStream, ByteSendStream, Listener, SocketAttribute, SocketStream
from anyio.streams.buffered import BufferedByteReceiveStream

from loopwarden.host.sandbox.policy import is_loopback

PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy")
_SECONDS = 30
_LONGEST_HEAD = 1 << 16
_HOST = re.compile(r"[\w.-]{1,253}|\[[0-9a-f:.]+\]", re.ASCII)
_BROKEN = (
    *(OSError, ValueError, anyio.BrokenResourceError, anyio.ClosedResourceError),
    *(anyio.IncompleteRead, anyio.DelimiterNotFound),
)


@contextlib.asynccontextmanager
async def serving(admits: Callable[[str, int], bool], socket: Path | None = None) -> AsyncIterator[int]:
    """At a unix socket, or else on a free port of loopback, which it gives."""
    listener: Listener[SocketStream]
    if socket:
        listener, port = await anyio.create_unix_listener(socket), 0
    else:
        listener = await anyio.create_tcp_listener(local_host="127.0.0.1")
        port = listener.extra(SocketAttribute.local_port)
    async with listener, anyio.create_task_group() as tasks:
        tasks.start_soon(listener.serve, _Proxy(admits).handle)
        yield port
        tasks.cancel_scope.cancel()


class _Proxy:
    def __init__(self, admits: Callable[[str, int], bool]) -> None:
        self._admits = admits

    async def handle(self, client: SocketStream) -> None:
        async with client:
            with contextlib.suppress(*_BROKEN):
                await self._serve(client)

    async def _serve(self, client: SocketStream) -> None:
        incoming = BufferedByteReceiveStream(client)
        with anyio.fail_after(_SECONDS):
            head = await incoming.receive_until(b"\r\n\r\n", _LONGEST_HEAD)
        request, *headers = head.decode("latin-1").split("\r\n")
        method, target, version = request.split(" ")
        tunnel = method == "CONNECT"
        url = urlsplit(f"//{target}" if tunnel else target)
        name, port = url.hostname or "", url.port or 80
        host = f"[{name}]" if ":" in name else name
        if not _HOST.fullmatch(host) or not self._admits(host, port):
            await client.send(_answer("403 Forbidden", "This host is not in sandbox.network.\n"))
            return
        upstream = _upstream("https" if tunnel else "http", host)
        try:
            with anyio.fail_after(_SECONDS):
                server = await anyio.connect_tcp(*(upstream[:2] if upstream else (name, port)))
        except OSError as error:
            await client.send(_answer("502 Bad Gateway", f"{host}:{port} does not answer: {error}\n"))
            return
        # One request to a connection, or the next one could be for another host.
        headers = [line for line in headers if not line.lower().startswith(("proxy-", "connection:"))]
        headers += [] if tunnel else ["Connection: close"]
        async with server:
            if upstream:
                await server.send(_head(request, *headers, *upstream[2]))
            elif tunnel:
                await client.send(_head("HTTP/1.1 200 Connection established"))
            else:
                path = url._replace(scheme="", netloc="").geturl() or "/"
                await server.send(_head(f"{method} {path} {version}", *headers))
            async with anyio.create_task_group() as both_ways:
                both_ways.start_soon(_send_on, incoming, server)
                await _copy(server, client)
                both_ways.cancel_scope.cancel()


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


async def _copy(source: ByteReceiveStream, sink: ByteSendStream) -> None:
    with contextlib.suppress(*_BROKEN):
        async for chunk in source:
            await sink.send(chunk)


async def _send_on(source: ByteReceiveStream, server: SocketStream) -> None:
    await _copy(source, server)
    with contextlib.suppress(*_BROKEN):
        await server.send_eof()
