"""A drafted plan: how the reader understands it, and what is wrong with it."""

import re
from collections.abc import Callable, Iterator
from graphlib import TopologicalSorter
from itertools import combinations, islice

from loopwarden.core.model.errors import BadInput
from loopwarden.core.model.fences import Fences
from loopwarden.core.model.frozen import Frozen
from loopwarden.core.model.plan import Plan
from loopwarden.core.tasks.vagueness import has_idle_check, is_vague
from loopwarden.formats.plan.reader import parse_plan
from loopwarden.formats.signals import plan_block
from loopwarden.formats.text import printable

_MOST_FAULTS = 30
_HEADING = re.compile(r"#{1,6} ")
_FOR_THE_OWNER = re.compile(r"#{2,6} +\W*(?:open )?(assumptions|questions)\W*", re.IGNORECASE)


class Drafted(Frozen):
    text: str = ""
    """The Markdown as it would be written, or else the whole answer."""
    plan: Plan = Plan()
    errors: tuple[str, ...] = ()
    """With any of these it is never written."""
    flaws: tuple[str, ...] = ()
    """These are worth mending, but the plan would run."""

    @property
    def faults(self) -> tuple[str, ...]:
        return self.errors + self.flaws

    def part(self, name: str = "") -> str:
        """The section of "assumptions" or "questions", or with no name all the rest."""
        lines = self.text.split("\n")
        return "\n".join(
            line for line, part in zip(lines, _parts(lines), strict=True) if part == name
        ).strip()


def read_answer(answer: str, is_inside: Callable[[str], bool]) -> Drafted:
    """`is_inside` says whether a task may change a path. A draft with no task and no error only asks questions."""
    block = plan_block(answer)
    if block is None:
        error = "The answer has no plan between a line `<<<PLAN>>>` and a line `<<<END>>>`."
        return Drafted(_inert(answer), errors=(error,))
    text = _inert(block)
    asks = "\n" in Drafted(text).part("questions")
    try:
        plan = parse_plan(text.encode(), "plan.md", allow_empty=asks)
    except BadInput as error:
        place = f"Line {error.line}, {_quoted(text, error.line)}: " if error.line else ""
        return Drafted(text, errors=(f"{place}{error.problem}. {error.remedy}".strip(),))
    errors = _errors(plan, text, asks, is_inside)
    return Drafted(text, plan, tuple(islice(errors, _MOST_FAULTS)), tuple(islice(_flaws(plan), _MOST_FAULTS)))


def _inert(text: str) -> str:
    """The file must hold the very commands that the owner saw, so control characters are spelt out in both."""
    lines = re.split(r"\r?\n", text.strip())
    return "".join("\t".join(map(printable, line.split("\t"))) + "\n" for line in lines)


def _quoted(text: str, line: int) -> str:
    return f'"{"".join(text.splitlines()[line - 1 : line]).strip()[:80]}"'


def _parts(lines: list[str]) -> Iterator[str]:
    fenced = {row for start, end in Fences(lines).blocks() for row in range(start, end or start)}
    part = ""
    for row, line in enumerate(lines):
        if row not in fenced and _HEADING.match(line):
            found = _FOR_THE_OWNER.fullmatch(line)
            part = found[1].lower() if found else ""
        yield part


def _errors(plan: Plan, text: str, asks: bool, is_inside: Callable[[str], bool]) -> Iterator[str]:
    if not any(task.state == "open" for task in plan.tasks) and (plan.tasks or not asks):
        waiting = next((task for task in plan.tasks if task.state == "blocked"), None)
        why = f" Task {waiting.id} is blocked, or depends on a step for a person." if waiting else ""
        yield f"The plan has no open task.{why}"
    if plan.tasks and plan.reading.name not in ("boxes", "sections"):
        yield "The tasks have no boxes. Open each with `- [ ] `, under `## Tasks`."
    parts = list(_parts(text.split("\n")))
    for task in plan.tasks:
        if part := parts[task.line - 1]:
            yield f"{_quoted(text, task.line)} is among the {part}, and would run as a task. Give it no box."
        for path in task.files:
            if not is_inside(path):
                yield f"Task {task.id} names `{path}`, which is outside the project's files. Give paths from its top."


def _flaws(plan: Plan) -> Iterator[str]:
    for task in plan.tasks:
        if task.state == "done":
            yield f"Task {task.id} is marked as done. Leave it out, or open its box."
        if not task.files:
            yield f"Task {task.id} has no `Files:` line with the paths that it changes."
        if is_vague(task):
            yield f"Task {task.id} is too vague. Say what must change, and where."
        if has_idle_check(task):
            yield f"Task {task.id} has a check that would not run. Give one command in backticks, and no other words."
    for each in plan.left_out:
        if "person" not in each.why:
            yield f'Line {each.line}, "{each.text[:80]}", has a box but would never run ({each.why}).'
    yield from _clashes(plan)


def _clashes(plan: Plan) -> Iterator[str]:
    """The scheduler takes a parallel mark on trust, whatever the files."""
    needs = {task.id: task.depends + task.after for task in plan.tasks}
    awaited: dict[str, set[str]] = {}
    for name in TopologicalSorter(needs).static_order():
        awaited[name] = set(needs[name]).union(*(awaited[need] for need in needs[name]))
    for one, other in combinations([task for task in plan.tasks if task.parallel], 2):
        shared = set(one.files) & set(other.files)
        if shared and one.id not in awaited[other.id] and other.id not in awaited[one.id]:
            yield f"Tasks {one.id} and {other.id} are marked parallel, but both change `{min(shared)}`. Remove the marks."
