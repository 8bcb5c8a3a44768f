"""Read a plan file, whatever its dialect.

Markdown passes through `source` (bytes to lines), `outline` (sections and items), `survey` (which
headings are tasks), `selection` (which boxes are work), `units` (rows, states and marks) and `order`
(ids and dependencies). `prd` reads JSON and joins at `order`.
"""

from loopwarden.formats.plan.addition import new_task_text
from loopwarden.formats.plan.reader import parse_plan
from loopwarden.formats.plan.source import MAX_BYTES

__all__ = ["MAX_BYTES", "new_task_text", "parse_plan"]
