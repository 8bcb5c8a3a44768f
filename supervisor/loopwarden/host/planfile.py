"""The plan file: read whole, and written in place."""

import errno
import fcntl
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from loopwarden.core.model.errors import BadInput
from loopwarden.core.model.plan import Plan, choice_line
from loopwarden.formats.plan.overview import CUT
from loopwarden.formats.plan.reader import parse_plan
from loopwarden.formats.plan.source import MAX_BYTES
from loopwarden.host.store.places import RunFolder, project_root, shown
from loopwarden.host.store.reader import read_run

# What Kiro, spec-kit, OpenSpec and Conductor write beside their tasks.
_COMPANIONS = (
    *("proposal.md", "spec.md", "requirements.md", "bugfix.md", "design.md", "plan.md"),
    *("research.md", "data-model.md", "contracts", "quickstart.md"),
)


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        problem = f"the plan cannot be read ({error.strerror})"
        raise BadInput(problem, "Put it back.", file=shown(path)) from None


def load_plan(path: Path, *, allow_empty: bool = False) -> Plan:
    return read_plan(read_bytes(path), path, allow_empty=allow_empty)


def read_plan(data: bytes, path: Path, *, allow_empty: bool = False) -> Plan:
    plan = _parse(data, path, allow_empty)
    return replace(plan, documents=_documents(plan, path))


def _documents(plan: Plan, path: Path) -> tuple[str, ...]:
    project = project_root()
    # Elsewhere, a file of such a name need not be about this plan.
    has_own_folder = path.parent != project and path.name in ("tasks.md", "plan.md")
    beside = [path.with_name(name) for name in _COMPANIONS if has_own_folder and name != path.name]
    whole = [path] if CUT in plan.overview else []
    found = (each for each in whole + beside if each.is_relative_to(project) and each.exists())
    return tuple(each.relative_to(project).as_posix() for each in found)


def _parse(data: bytes, path: Path, allow_empty: bool) -> Plan:
    plan = parse_plan(data, shown(path), allow_empty=allow_empty)
    if begun := _as_begun(plan, data, path):
        note = "An earlier run divided this plan into other tasks, which it keeps."
        return _with_note(begun, f"{note} End it with `{choice_line(plan.reading.name)}` to read it anew.")
    # GSD leaves a finished plan as it is, and writes a summary beside it.
    summary = path.with_name(path.name.removesuffix("PLAN.md") + "SUMMARY.md")
    states = {task.state for task in plan.tasks}
    if plan.reading.name != "elements" or states <= {"done"} or not summary.is_file():
        return plan
    note = f"{summary.name} says that this plan has been carried out"
    if "done" in states:
        # A run is under way, and one of its workers may have written the summary early.
        note += ", yet open tasks will run. Mark them as done if they are."
    else:
        note += ", so its tasks count as done. Remove it to run them."
        plan = replace(plan, tasks=tuple(replace(task, state="done") for task in plan.tasks))
    return _with_note(plan, note)


def _as_begun(plan: Plan, data: bytes, path: Path) -> Plan | None:
    """The plan in its earlier reading, if the journal knows tasks that only that one has."""
    if not plan.reading.earlier:
        return None
    listed = {task.title for task in read_run(RunFolder.of(project_root(), path)).tasks}
    if not (lost := listed - {task.title for task in plan.tasks}):
        return None
    earlier = parse_plan(data, shown(path), allow_empty=True, kept=plan.reading.earlier)
    return earlier if any(task.title in lost for task in earlier.tasks) else None


def _with_note(plan: Plan, note: str) -> Plan:
    return replace(plan, reading=replace(plan.reading, notes=(*plan.reading.notes, note)))


def overwrite(path: Path, expected: bytes, edits: Iterable[tuple[int, bytes]]) -> bool:
    """Change bytes in place, unless the file no longer starts as expected.

    Rewriting and renaming would lose whatever someone appends meanwhile.
    """
    with path.open("r+b", buffering=0) as file:
        if os.pread(file.fileno(), len(expected), 0) != expected:
            return False
        for offset, data in edits:
            os.pwrite(file.fileno(), data, offset)
        os.fsync(file.fileno())
    return True


def shift(path: Path, expected: bytes, wanted: bytes) -> bool:
    """As `overwrite`, for a change that moves the bytes after it. What is appended meanwhile moves with them."""
    pairs = enumerate(zip(expected, wanted, strict=False))
    start = next((at for at, (old, new) in pairs if old != new), min(len(expected), len(wanted)))
    growth = len(wanted) - len(expected)
    with path.open("r+b", buffering=0) as file:
        fd = file.fileno()
        # `add` moves the end of a JSON plan too.
        fcntl.flock(fd, fcntl.LOCK_EX)
        if os.pread(fd, len(expected) + (growth < 0), 0) != expected:
            return False
        end = len(expected)
        if growth > 0:
            # The room is claimed by an append of our own, so that any later one lands beyond it.
            fcntl.fcntl(fd, fcntl.F_SETFL, os.O_APPEND)
            if (claimed := file.write(b"\n" * growth)) < growth:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            end = file.tell() - claimed
            fcntl.fcntl(fd, fcntl.F_SETFL, 0)
        while True:
            content = wanted + os.pread(fd, end - len(expected), len(expected))
            os.pwrite(fd, content[start:] + b"\n" * -growth, start)
            if growth >= 0 or os.fstat(fd).st_size == end:
                break
            # The slack is no longer at the end of the file, so it is moved there again.
            expected, wanted, start = content + b"\n" * -growth, content, len(content)
            end = os.fstat(fd).st_size
        if growth < 0:
            file.truncate(len(content))
        os.fsync(fd)
    return True
