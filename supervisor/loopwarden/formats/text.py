"""Text from outside: decode it as editors save it, and keep it from acting on a terminal."""

import io
import re
from typing import NamedTuple, TextIO

from loopwarden.core.model.errors import BadInput

# Among all that chardet knows, a short Windows-1252 file would pass for some other code page.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
GARBLED_MARK = "\ufeff".encode().decode("cp1252")
_NOT_ASCII = bytes(range(128, 256))
# Controls, line separators, lone surrogates and the marks that reorder a line.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class SavedText(NamedTuple):
    """A file as it was saved: its bytes are `bom + text.encode(encoding)`."""

    text: str
    encoding: str
    bom: bytes

    def plain(self) -> str:
        return self.text.replace("\r\n", "\n").replace("\r", "\n")


def _encoding_of(data: bytes, length: int) -> str:
    import chardet  # Slow to load, and most commands read no file of the user's.

    guess = chardet.detect(data, max_bytes=length or 1, include_encodings=_ENCODINGS, compat_names=False)
    found = guess["encoding"]
    # Text added to ASCII is written as UTF-8. chardet names nothing for ASCII with many control characters.
    if found is None or (found in ("ascii", "cp1252") and data[:length].isascii()):
        return "utf-8"
    return found


def read_saved(data: bytes, file: str) -> SavedText:
    encoding = _encoding_of(data, len(data))
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(encoding, "replace").count("\n") + 1
        raise BadInput("the text cannot be decoded", "Save it as UTF-8.", file=file, line=line) from None
    if "\x00" in text:
        line = text.count("\n", 0, text.index("\x00")) + 1
        raise BadInput("this is not a text file", "Save it as UTF-8.", file=file, line=line)
    if encoding == "cp1252" and text.startswith(GARBLED_MARK):
        # The first line, which may be a task, would be misread in silence.
        raise BadInput("the text is UTF-8 only in part", "Save it as UTF-8.", file=file)
    # These three would write a second mark, in this machine's byte order, into the middle of the file.
    if encoding == "utf-8-sig":
        return SavedText(text, "utf-8", data[:3])
    if encoding in ("utf-16", "utf-32"):
        bom = data[: len("".encode(encoding))]
        return SavedText(text, f"{encoding}-le" if bom[0] == 0xFF else f"{encoding}-be", bom)
    return SavedText(text, encoding, b"")


def decode(data: bytes, file: str) -> str:
    """A saved file as text with plain line ends."""
    return read_saved(data, file).plain()


def decode_stream(raw: io.BufferedReader) -> TextIO:
    """The encoding is that of what has arrived so far, less a last letter that may be cut."""
    head = raw.peek()
    return io.TextIOWrapper(raw, _encoding_of(head, len(head.rstrip(_NOT_ASCII) or head)), errors="replace")


def printable(text: str) -> str:
    """One line that is only text: control characters are spelt out."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def printable_lines(text: str) -> str:
    """As `printable`, but lines and tabs stay."""
    return "\n".join(printable(line.expandtabs(4)) for line in text.split("\n"))
