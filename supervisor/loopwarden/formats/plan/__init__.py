"""Read a plan file, whatever its dialect."""

import hashlib
import re

from markdown_it import MarkdownIt

from loopwarden.core.errors import BadInput
from loopwarden.core.plan import Plan, Task
from loopwarden.formats.plan.source import MAX_BYTES, Source

__all__ = ["MAX_BYTES", "new_task_text", "parse_plan"]

_BOX = re.compile(r"\s*(?:[-*+]|\d+[.)])\s+\[([ xX])\]\s+(\S.*)")


def parse_plan(data: bytes, file: str, *, allow_empty: bool = False) -> Plan:
    source = Source(data, file)
    tasks: dict[str, Task] = {}
    rest = dict(enumerate(source.lines))
    for token in MarkdownIt().disable("inline").parse(source.text):
        if token.type != "list_item_open" or not token.map or token.map[0] not in rest:
            continue
        row, end = token.map
        if box := _BOX.match(source.lines[row]):
            body = [rest.pop(each) for each in range(row, end)]
            title, done = box[2].strip(), box[1] != " "
            name = "-".join(re.findall(r"\w+", title.lower()))[:32] or "task"
            name = f"{name}-{row}" if name in tasks else name
            digest = hashlib.sha256(" ".join(" ".join([title, *body[1:]]).split()).encode()).hexdigest()[:16]
            marks = (source.mark(row, box.start(1), done),)
            text = "\n".join(body).rstrip()
            tasks[name] = Task(name, title, text, row + 1, "done" if done else "open", digest, marks=marks)
    if not tasks and not (allow_empty and source.text.strip()):
        raise BadInput("no task was found", "Write each as `- [ ] what to do`.", file=file)
    return Plan(tuple(tasks.values()), overview="\n".join(rest.values()).strip()[:6000])


def new_task_text(data: bytes, file: str, text: str) -> tuple[int, bytes]:
    source = Source(data, file)
    lead = "\n" if source.lines[-1] else ""
    added = lead + "- [ ] " + text.strip().replace("\n", "\n  ") + "\n"
    return len(data), source.encode(added.replace("\n", source.line_end))
