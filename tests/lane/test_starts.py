"""Workers start in turn."""

import anyio

from loopwarden.lane import starts


async def three_waiting(tasks, at_once):
    turns, workers = starts.Starts(at_once), [(anyio.Event(), anyio.Event()) for _ in range(3)]
    for begun, up in workers:
        tasks.start_soon(turns.take_turn, begun, up)
    await anyio.wait_all_tasks_blocked()
    return workers


def test_a_worker_starts_when_an_earlier_one_is_up(monkeypatch):
    monkeypatch.setattr(starts, "_LONGEST_TURN", 600)

    async def scene():
        async with anyio.create_task_group() as tasks:
            workers = await three_waiting(tasks, at_once=2)
            assert [begun.is_set() for begun, _ in workers] == [True, True, False]
            workers[1][1].set()
            await anyio.wait_all_tasks_blocked()
            assert workers[2][0].is_set()
            tasks.cancel_scope.cancel()

    anyio.run(scene)


def test_a_worker_that_never_comes_up_holds_no_other_back(monkeypatch):
    monkeypatch.setattr(starts, "_LONGEST_TURN", 0.01)

    async def scene():
        with anyio.fail_after(30):
            async with anyio.create_task_group() as tasks:
                workers = await three_waiting(tasks, at_once=1)
        assert all(begun.is_set() for begun, _ in workers)

    anyio.run(scene)


def test_a_lull_comes_when_those_who_were_waiting_are_up(monkeypatch):
    monkeypatch.setattr(starts, "_LONGEST_TURN", 600)

    async def scene():
        turns, lull, ups = starts.Starts(1), anyio.Event(), [anyio.Event(), anyio.Event()]

        async def wait():
            await turns.wait_for_lull()
            lull.set()

        async with anyio.create_task_group() as tasks:
            for up in ups:
                tasks.start_soon(turns.take_turn, anyio.Event(), up)
            tasks.start_soon(wait)
            for up in ups:
                await anyio.wait_all_tasks_blocked()
                assert not lull.is_set()
                up.set()
        assert lull.is_set()

    anyio.run(scene)
