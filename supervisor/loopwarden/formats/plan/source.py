"""A plan file as lines of text, and the way back from a place in a line to its bytes."""

import re
from itertools import accumulate

from loopwarden.core.model.errors import BadInput
from loopwarden.formats.text import GARBLED_MARK, read_saved

MAX_BYTES = 8 * 1024 * 1024
MAX_LINES = 200_000
MAX_TASKS = 20_000
MAX_NESTING = 20
MAX_DEPENDENCIES = 200_000

SPLIT_IT = "Archive finished tasks, or split the plan."

_LINE_END = re.compile(r"\r\n|\r|\n")
# No Western word has four accented letters in a row, and nearly every Russian or Chinese one turns into them.
_GARBLED = re.compile(r"([\xa1-\xff])(?!\1)[\xa1-\xff]{3}")


class Source:
    """Rows count from 0; the lines in messages count from 1."""

    def __init__(self, data: bytes, file: str) -> None:
        self.file = file
        if len(data) > MAX_BYTES:
            raise BadInput(f"the plan is larger than {MAX_BYTES // 2**20} MiB", SPLIT_IT, file=file)
        saved = read_saved(data, file)
        self.text = saved.plain()
        if self.text.count("\n") > MAX_LINES:
            raise BadInput(f"the plan has more than {MAX_LINES:,} lines", SPLIT_IT, file=file)
        self.lines = self.text.split("\n")
        if saved.encoding == "cp1252" and (garbled := _GARBLED.search(self.text)):
            problem = "the text is in an encoding that is not read, such as Windows-1251 or GBK"
            raise self.refuse(self.text.count("\n", 0, garbled.start()), problem, "Save it as UTF-8.")
        if self.text.startswith(GARBLED_MARK):
            raise self.refuse(
                0, f"the plan begins with {GARBLED_MARK}, which could hide a task", "Delete that."
            )
        self.encoding, self.start = saved.encoding, len(saved.bom)
        self.saved = saved.text
        """The text with its own line ends."""
        ends: list[str] = _LINE_END.findall(self.saved)
        self.line_end = ends[0] if ends else "\n"
        sizes = [len((line + end).encode(self.encoding)) for line, end in zip(self.lines, ends, strict=False)]
        self._starts = list(accumulate(sizes, initial=self.start))

    def encode(self, text: str) -> bytes:
        return text.encode(self.encoding)

    def offset(self, row: int, column: int) -> int:
        return self._starts[row] + len(self.lines[row][:column].encode(self.encoding))

    def refuse(self, row: int, problem: str, remedy: str) -> BadInput:
        return BadInput(problem, remedy, file=self.file, line=row + 1)

    def limit_tasks(self, count: int) -> None:
        if count > MAX_TASKS:
            raise BadInput(f"the plan has more than {MAX_TASKS:,} tasks", SPLIT_IT, file=self.file)
