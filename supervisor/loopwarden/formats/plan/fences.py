"""Where a code fence or a comment ends, as its author meant it.

Plans often quote Markdown in a fence as long as the fences inside it. CommonMark ends the outer one at
the first inner end, and from there on takes code for tasks and tasks for code. So a fence that names a
language counts as a nested opening, provided that the count comes out even.
"""

import re

FENCE = re.compile(r"(?P<fence>`{3,}+(?!.*`)|~{3,}+)\s*+(?P<info>\S*)")

# An uneven count costs a scan to the end of the file, so only a few are tried.
_FAILED_SCANS = 8


def indent_of(line: str) -> int:
    return len(line[: len(line) - len(line.lstrip())].expandtabs(4))


class Fences:
    def __init__(self, lines: list[str]) -> None:
        self._lines = lines
        self._scans_left = _FAILED_SCANS

    def end(self, row: int, fence: str, indent: int, margin: int) -> int | None:
        """The row after the fence that opens at `row`, or None if it never closes.

        `margin` is the least indent of a line in the list item that holds the fence.
        """
        if self._scans_left:
            if end := self._balanced_end(row, fence, indent):
                return end
            self._scans_left -= 1
        for at in range(row + 1, len(self._lines)):
            line = self._lines[at]
            if self._info(line, fence, indent) == "":
                return at + 1
            if line.strip() and indent_of(line) < margin:
                return at
        return None

    def _balanced_end(self, row: int, fence: str, indent: int) -> int | None:
        depth = 1
        for at in range(row + 1, len(self._lines)):
            if fence in self._lines[at] and (info := self._info(self._lines[at], fence, indent)) is not None:
                depth += 1 if info else -1
                if not depth:
                    return at + 1
        return None

    @staticmethod
    def _info(line: str, fence: str, indent: int) -> str | None:
        """The language named by a line that could pair with `fence`."""
        found = FENCE.match(line.lstrip())
        if found and found["fence"].startswith(fence) and indent_of(line) < indent + 4:
            return found["info"]
        return None

    def comment_end(self, row: int) -> int | None:
        rows = range(row, len(self._lines))
        return next((at + 1 for at in rows if "-->" in self._lines[at]), None)
