"""The bytes between a terminal and the UI: which are a person's keys, and which switch a mode."""

import re

DETACH_KEY = "Ctrl-]"
# The UI may have switched the terminal to the kitty or the xterm way of reporting keys.
_DETACH = re.compile(rb"\x1d|\x1b\[93;5u|\x1b\[27;5;93~")
_INTERRUPT = re.compile(rb"\x03|\x1b\[99;5u|\x1b\[27;5;99~")
# Mouse and focus reports, and a terminal's answers to queries.
_REPORT = re.compile(
    rb"\x1b\[(?:<[\d;]+[Mm]|[IO]|[?>][\d;]*\$?[a-zA-Z]|[\d;]+[Rtn])|\x1b[P\]_][^\x07\x1b]*(?:\x07|\x1b\\)"
)
_MODE = re.compile(rb"\x1b\[\?([\d;]+)([hl])")
_CURSOR = 25
# The alternate screen, the mouse, focus, bracketed paste and colour-scheme reports.
_MODES = (1049, 1000, 1002, 1003, 1006, 1004, 2004, 2031)
_UNDRAWN = re.compile(rb"\x1b\[[<>=][\d;]*[a-zA-Z]|\x1b\[\?[\d;]*\$?[a-gi-km-z]|\x1b[P_][^\x1b]*\x1b\\")

CLEAR_SCREEN = b"\x1b[H\x1b[2J"
RESTORE = b"\x1b[?2026l\x1b[<u\x1b[>4m\x1b[0m\x1b[?25h" + b"".join(
    b"\x1b[?%dl" % mode for mode in _MODES[::-1]
)


def before_detach(keys: bytes, *, read_only: bool) -> tuple[bytes, bool]:
    """The keys up to a request to detach, and whether there is one. For a watcher Ctrl-C is one too."""
    found = _DETACH.search(keys) or (_INTERRUPT.search(keys) if read_only else None)
    return (keys[: found.start()], True) if found else (keys, False)


def typed(data: bytes) -> bytes:
    """Without what the terminal sends by itself."""
    return _REPORT.sub(b"", data)


def drawn(output: bytes) -> bytes:
    """Without the queries and keyboard settings, which a screen emulator takes for text."""
    return _UNDRAWN.sub(b"", output)


class Modes:
    """The UI sets its modes once, so a terminal that joins later must be told of them."""

    def __init__(self) -> None:
        self._set: dict[int, bytes] = {}
        self._rest = b""

    def feed(self, output: bytes) -> None:
        output = self._rest + output
        for numbers, state in _MODE.findall(output):
            self._set |= {int(number): state for number in numbers.split(b";") if number}
        # A sequence may be cut between reads; reading one twice does no harm.
        self._rest = output[-32:]

    def replay(self) -> bytes:
        known = (mode for mode in (*_MODES, _CURSOR) if mode in self._set)
        return b"".join(b"\x1b[?%d%s" % (mode, self._set[mode]) for mode in known)
