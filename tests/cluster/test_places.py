"""A cluster with too few places, and nodes with accounts of their own."""

import time
from dataclasses import replace
from types import SimpleNamespace

import anyio
import pytest

from loopwarden.core.model import actions, facts, inputs
from loopwarden.core.model import events as ev
from loopwarden.core.model.facts import Payer
from loopwarden.daemon.slots import Slots
from loopwarden.rehearsal.messages import subscription
from tests.support.accounts import TOKEN
from tests.support.engine import Nodes
from tests.support.rules import Rules
from tests.support.world import until

AWAY = {"address": "somewhere"}
MAX, KEY = Payer("subscription", "a Claude Max subscription"), Payer("api-key", "a key")


def test_two_lanes_and_their_checks_finish_a_plan_on_one_place_and_clean_names_what_stays_there(world):
    nodes = Nodes(world)
    nodes.mark("attic", "small")
    nodes.mark("basement", "down")
    world.use_stand_in()
    plan = "- [ ] Task 1: [P] Create a.txt\n- [ ] Task 2: [P] Create b.txt\n"
    world.repository(plan, 'checks = ["test $NODE = attic"]\n[git]\nlanes = 2\n[cluster]\nwait = 0.6\n')
    log = world.run().stdout
    assert sorted(world.landed()) == ["1", "2"] and world.attempts() == [1, 1]
    assert "The run goes on with the places that it has" in log and "check slot 1 runs beside them" in log
    assert "leaves attic: it has nothing to do, and lane" in log
    (folder,) = {seat.parents[1].name for seat in nodes.seats("attic")}
    assert f"cluster/{folder} on each" in world.cli("clean", "--all").stdout


@pytest.mark.anyio
async def test_a_check_moves_from_a_slot_without_a_node_to_one_that_comes_free():
    results, cancelled = [], anyio.Event()

    async def check(action):
        await anyio.lowlevel.checkpoint()
        return actions.Checked()

    async def wait(action):
        await cancelled.wait()
        return actions.Done()

    async def ask():
        results.append(await slots.ask(actions.Check(("true",), "commit", "base"), anyio.Event()))

    links = {101: SimpleNamespace(ask=wait, tell=lambda _: cancelled.set()), 102: SimpleNamespace(ask=check)}
    slots = Slots(2, links.get, lambda: {102})
    with anyio.fail_after(20):
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(ask)
            tasks.start_soon(ask)
    assert results == [actions.Checked()] * 2 and cancelled.is_set()


def test_a_wait_for_a_node_is_not_the_tasks_time():
    run = Rules(cluster=AWAY, checks=["make test"], limits={"task_time": 100})
    for number, kind in ((1, actions.Prepare), (101, actions.Check)):
        run.until(kind)
        run.give(inputs.Delayed(number, "It waits."))
        for _ in range(10):
            run.wait(30)
        run.give(inputs.Delayed(number))
        run.wait(20)
    assert run.end().code == 0 and run.task().seconds == 40


def test_a_subscription_covers_nothing_once_any_node_has_a_key():
    run = Rules(cluster=AWAY)
    for node in ("attic", "basement", "attic"):
        run.give(inputs.NodeAccount(node, MAX))
    assert run.state.ledger.payer == Payer("subscription", "a Claude Max subscription on attic and basement")
    assert run.log.count("On attic: Calls are charged to a Claude Max subscription.") == 1
    run.give(inputs.NodeAccount("shed", KEY))
    run.until("work")
    run.see(ev.Allowance((ev.UsageWindow("weekly", 10, run.now + 100),)))
    assert run.seen(facts.AllowanceRead)
    name = "a Claude Max subscription on attic and basement, and to a key on shed"
    assert run.state.ledger.payer == Payer("mixed", name)


def test_a_nodes_own_subscription_is_named_and_its_extra_usage_stops_its_lean_worker(world):
    Nodes(world).set("attic", ANTHROPIC_API_KEY="", CLAUDE_CODE_OAUTH_TOKEN=TOKEN)
    world.repository("- [ ] Task 1: Create a.txt\n", "[worker]\nlean = true\n[limits]\nextra_usage = false\n")
    script, full = world.api.script, (100, time.time() + 3600)
    world.api.script = lambda request: replace(script(request), headers=subscription(full, full, extra=True))
    world.spawn("run")
    world.wait_for_log("forbids paid extra usage")
    until(lambda: world.status()["workers"][0]["state"] == "idle")
    assert len(world.requests()) == 1
    assert "subscription, by the token in CLAUDE_CODE_OAUTH_TOKEN on attic" in world.cli("status").stdout


def test_a_lost_login_is_to_be_mended_on_the_node():
    run = Rules(cluster=AWAY)
    run.give(inputs.Placed(1, "lane 1", "attic", 1))
    run.give(inputs.NodeAccount("attic", replace(KEY, variable="ANTHROPIC_API_KEY")))
    run.turn(failure=ev.Failure("login", "Invalid API key"))
    assert " on attic, then run `loopwarden resume`" in run.log
