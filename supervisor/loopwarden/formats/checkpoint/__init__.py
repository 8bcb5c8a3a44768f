"""The checkpoint file: read it as a model leaves it, start one, and add to one."""

from loopwarden.formats.checkpoint.reader import MAX_BYTES, parse_checkpoint
from loopwarden.formats.checkpoint.writer import (
    new_checkpoint,
    with_changed_files,
    with_decisions,
    with_files,
)

__all__ = [
    "MAX_BYTES",
    "new_checkpoint",
    "parse_checkpoint",
    "with_changed_files",
    "with_decisions",
    "with_files",
]
