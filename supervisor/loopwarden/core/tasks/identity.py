"""Which task in today's plan is which in the journal, through reordering, renumbering and archiving."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from loopwarden.core.model.plan import Task
from loopwarden.core.model.task import TaskRecord

# A task that is back within this time was only missing from a file caught in mid-save.
_RETURN_SECONDS = 10.0

_Likeness = Callable[[Task | TaskRecord], object]
_LIKENESSES: tuple[_Likeness, ...] = (
    lambda task: (task.digest, task.state == "done", task.id),
    lambda task: (task.digest, task.state == "done"),
    lambda task: task.digest,
    lambda task: task.id,
    lambda task: None,
)
_AS_BEFORE: _Likeness = lambda task: (task.digest, task.id)  # noqa: E731


def title_hash(title: str) -> str:
    return hashlib.sha256(" ".join(title.casefold().split()).encode(errors="replace")).hexdigest()[:10]


def assign(tasks: Sequence[Task], records: Iterable[TaskRecord], now: float) -> list[str]:
    """A key for each task: that of its record, else one that was never used."""
    taken: set[str] = set()
    known: dict[str, list[TaskRecord]] = defaultdict(list)
    for record in records:
        taken.add(record.key)
        known[record.title_hash].append(record)
    namesakes: dict[str, list[int]] = defaultdict(list)
    for index, task in enumerate(tasks):
        namesakes[title_hash(task.title)].append(index)
    listed = {name for name, group in known.items() if any(not record.gone_at for record in group)}
    shared = len(listed & namesakes.keys())
    # One path holds unrelated plans over time, and two of them may both say "Update the docs".
    replaced = shared * 2 < min(len(listed), len(namesakes))

    keys = [""] * len(tasks)
    for name, indexes in namesakes.items():
        group = sorted(
            known.get(name, ()), key=lambda record: (bool(record.gone_at), len(record.key), record.key)
        )
        _pair(tasks, indexes, group, keys, lambda task, record: _may_be(task, record, now, replaced))
        serial = 0
        for index in indexes:
            while not keys[index]:
                key, serial = f"{name}-{serial}" if serial else name, serial + 1
                keys[index] = "" if key in taken else key
    return keys


def _may_be(task: Task, record: TaskRecord, now: float, replaced: bool) -> bool:
    """An open task passes for a landed one only if it may come from a stale editor buffer."""
    if not record.landed:
        return not (replaced and _has_moved(task, record.context))
    if task.state == "done":
        return True
    if not task.boxes and not record.context:
        # Release 0.1 listed it last, and left no mark on such a task.
        return record.digest == task.digest or not (replaced or record.gone_at)
    archived = record.gone_at and now - record.gone_at > _RETURN_SECONDS
    versions = ((record.digest, record.context), record.landed_as)
    is_same = any(task.digest == digest and not _has_moved(task, context) for digest, context in versions)
    return is_same and not archived and not replaced


def _has_moved(task: Task, context: str) -> bool:
    return context not in ("", task.context)


def _pair(
    tasks: Sequence[Task],
    indexes: list[int],
    group: list[TaskRecord],
    keys: list[str],
    may_be: Callable[[Task, TaskRecord], bool],
) -> None:
    # With no namesake added or removed, each is where it was, whatever its box says.
    unchanged = len(indexes) == sum(not record.gone_at for record in group)
    for likeness in (_AS_BEFORE, *_LIKENESSES) if unchanged else _LIKENESSES:
        if not group or not indexes:
            return
        alike: dict[object, list[TaskRecord]] = defaultdict(list)
        for record in group:
            alike[likeness(record)].append(record)
        for index in indexes:
            candidates = alike[likeness(tasks[index])]
            place = next((at for at, record in enumerate(candidates) if may_be(tasks[index], record)), None)
            if place is not None:
                keys[index] = candidates.pop(place).key
        paired = {keys[index] for index in indexes}
        group = [record for record in group if record.key not in paired]
        indexes = [index for index in indexes if not keys[index]]
