"""Waits until a file that is being saved is whole."""

from collections.abc import Callable

import anyio

# A file that is the old one cut short is more likely in mid-save than edited, above all in mid-line.
_CUT_AT_LINE, _CUT_IN_LINE = 3.0, 10.0
_SETTLE = 0.05


async def settled(read: Callable[[], bytes], known: bytes, ours: bytes | None = None) -> bytes:
    """`known` is what the file last held, and `ours` what we have just written to it."""
    data, since = read(), anyio.current_time()
    deadline = since + 3 * _CUT_IN_LINE
    while data not in (known, ours) and anyio.current_time() < deadline:
        cut = data.strip() and known.startswith(data) and known[len(data) :].strip()
        patience = (_CUT_AT_LINE if data.rstrip(b"\0").endswith(b"\n") else _CUT_IN_LINE) if cut else _SETTLE
        if anyio.current_time() - since >= patience:
            break
        await anyio.sleep(_SETTLE)
        earlier, data = data, read()
        # Someone who keeps appending whole lines need not be waited for.
        if data != earlier and not (data.startswith(known) and data.endswith(b"\n")):
            since = anyio.current_time()
    return data
