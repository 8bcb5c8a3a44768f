"""Give tasks their unique ids, and say what each one waits for."""

import heapq

from loopwarden.core.model.plan import Task
from loopwarden.formats.plan.dependencies import Resolved, Resolver
from loopwarden.formats.plan.labels import slug
from loopwarden.formats.plan.raw import RawTask, RawTasks
from loopwarden.formats.plan.source import Source

_FREE = Resolved({}, declared=False, waits_for_person=False)
_SHOWN_IDS = 8


def link(raws: RawTasks, source: Source) -> tuple[Task, ...]:
    tasks = raws.tasks
    source.limit_tasks(len(tasks))
    ids = _unique_ids(tasks)
    needs = [_FREE] * len(tasks)
    sequence = list(range(len(tasks)))
    if any(raw.needs for raw in tasks):
        resolver = Resolver(raws, ids, source)
        needs = [resolver.resolve(index) if raw.needs else _FREE for index, raw in enumerate(tasks)]
        sequence = _sequence(needs, ids, source)
    after = _implied_order(tasks, needs, ids, sequence)
    return tuple(
        Task(
            id=name,
            title=raw.label.title,
            text=raw.text,
            line=raw.row + 1,
            state="blocked" if need.waits_for_person and raw.state == "open" else raw.state,
            digest=raw.digest,
            depends=tuple([ids[each] for each in need.tasks]),
            after=earlier,
            parallel=bool(raw.label.group),
            model=raw.model,
            files=raw.files,
            checks=raw.checks,
            marks=raw.marks,
            place=raw.place,
            context=raw.context,
            follows=raw.follows,
            obstacles=raw.obstacles,
        )
        for raw, name, need, earlier in zip(tasks, ids, needs, after, strict=True)
    )


def _unique_ids(tasks: list[RawTask]) -> list[str]:
    """The plan's own ids are served first, so that a slug never takes one."""
    wanted = [raw.label.id or slug(raw.label.title) for raw in tasks]
    ids, spoken_for = wanted.copy(), set(wanted)
    copies: dict[str, int] = {}
    for index in sorted(range(len(tasks)), key=lambda index: not tasks[index].label.id):
        name = wanted[index]
        if name not in copies:
            copies[name] = 1
            continue
        while ids[index] in spoken_for:
            copies[name] += 1
            ids[index] = f"{name}-{copies[name]}"
        spoken_for.add(ids[index])
    return ids


def _sequence(needs: list[Resolved], ids: list[str], source: Source) -> list[int]:
    """File order, with each task put off until what it declares has come.

    Implied order is laid along this sequence, so it can never close a cycle against a tag.
    """
    missing = [len(need.tasks) for need in needs]
    needed_by: dict[int, list[int]] = {}
    for index, need in enumerate(needs):
        for each in need.tasks:
            needed_by.setdefault(each, []).append(index)
    ready = [index for index, count in enumerate(missing) if not count]
    sequence = []
    while ready:
        sequence.append(heapq.heappop(ready))
        for index in needed_by.get(sequence[-1], ()):
            missing[index] -= 1
            if not missing[index]:
                heapq.heappush(ready, index)
    if len(sequence) == len(needs):
        return sequence
    path: dict[int, int] = {}
    index = next(index for index, count in enumerate(missing) if count)
    while index not in path:
        path[index] = len(path)
        index = next(each for each in needs[index].tasks if missing[each])
    cycle = [*list(path)[path[index] :], index]
    names = [ids[each] for each in cycle]
    shown = " -> ".join(names if len(names) <= _SHOWN_IDS else [*names[: _SHOWN_IDS - 1], "...", names[-1]])
    problem = f"the dependencies form a cycle: {shown}"
    raise source.refuse(needs[index].tasks[cycle[1]], problem, "Remove one of them.")


def _implied_order(
    tasks: list[RawTask], needs: list[Resolved], ids: list[str], sequence: list[int]
) -> list[tuple[str, ...]]:
    after: list[tuple[str, ...]] = [()] * len(tasks)
    # The tasks that nothing waits for yet. Waiting for these is waiting for everything so far.
    frontier: list[str] = []
    steps: dict[tuple[int, str], tuple[str, ...]] = {}
    latest = (0, "")
    for index in sequence:
        raw = tasks[index]
        if not raw.ordered:
            continue
        step = (raw.scope, raw.label.group)
        if needs[index].declared:
            pass
        elif step in steps:
            after[index] = steps[step]
        else:
            after[index], frontier = tuple(frontier), []
            # A named group may go on further down, but a run of [P] ends here.
            if latest[1] == "*":
                del steps[latest]
            latest = step
            if raw.label.group:
                steps[step] = after[index]
        frontier.append(ids[index])
    return after
