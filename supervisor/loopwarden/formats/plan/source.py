"""A plan file as lines of text, and the way back from a place in a line to its bytes."""

import re
from itertools import accumulate

from loopwarden.core.errors import BadInput
from loopwarden.core.plan import Mark
from loopwarden.formats.text import decode, sniff

MAX_BYTES = 8 * 1024 * 1024
MAX_LINES = 200_000
MAX_TASKS = 20_000
MAX_NESTING = 20

_LINE_END = re.compile(r"\r\n|\r|\n")


class Source:
    """Rows count from 0; the lines in messages count from 1."""

    def __init__(self, data: bytes, file: str) -> None:
        self.file = file
        if len(data) > MAX_BYTES:
            problem = f"the plan is larger than {MAX_BYTES // 2**20} MiB"
            raise BadInput(problem, "Archive finished tasks, or split it.", file=file)
        self.text = decode(data, file)
        if self.text.count("\n") > MAX_LINES:
            problem = f"the plan has more than {MAX_LINES:,} lines"
            raise BadInput(problem, "Archive finished tasks, or split it.", file=file)
        self.lines = self.text.split("\n")
        self.encoding, skip = sniff(data)
        ends = _LINE_END.findall(data[skip:].decode(self.encoding))
        self.line_end: str = ends[0] if ends else "\n"
        sizes = (len(self.encode(line + end)) for line, end in zip(self.lines, ends, strict=False))
        self._starts = list(accumulate(sizes, initial=skip))

    def encode(self, text: str) -> bytes:
        return text.encode(self.encoding)

    def offset(self, row: int, column: int = 0) -> int:
        return self._starts[row] + len(self.encode(self.lines[row][:column]))

    def mark(self, row: int, column: int, done: bool) -> Mark:
        """The one character inside a box."""
        present = self.encode(self.lines[row][column])
        if done:
            return Mark(self.offset(row, column), self.encode(" "), present)
        return Mark(self.offset(row, column), present, self.encode("x"))

    def refuse(self, row: int, problem: str, remedy: str) -> BadInput:
        return BadInput(problem, remedy, file=self.file, line=row + 1)
