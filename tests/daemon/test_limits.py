"""The caps on attempts, spend and time, and the bounds on memory and disk."""

import itertools
import resource
import subprocess
from dataclasses import replace

import psutil
import pytest

from loopwarden.core.model.facts import WorkerCrashed, WorkShelved
from loopwarden.rehearsal.messages import bash, write
from tests.support.samples import BASH, ONE
from tests.support.world import LOOPWARDEN, create_named_file


def endless_writes(request):
    return (write(f"{request.folder}/{n}.txt", "x", tokens=75_000) for n in itertools.count())


def test_spend_is_enforced_inside_one_long_turn_and_the_next_run_remembers_it(world):
    world.repository(ONE, "[limits]\ntask_usd = 2")
    world.script(endless_writes)
    world.run(code=1)
    status = world.status()
    # The pinned CLI prices its default model at $4 a million input tokens, and five times that for output.
    assert len(world.requests()) == 7 and status["cost_usd"] == pytest.approx(7 * 75_100 * 4e-6)
    assert "limits.task_usd is $2.00" in status["tasks"][0]["why"]
    assert world.facts(WorkShelved)[0].ref.endswith("/failed-1")

    world.write("loopwarden.toml", "[limits]\nday_usd = 1")
    world.cli("retry", "1", code=0)
    assert "limits.day_usd" in world.run(code=1).stdout
    assert len(world.requests()) == 7 and world.states() == {"1": "queued"}


def test_cost_stays_right_across_clears_respawns_and_a_killed_worker(world):
    rounds, spent = itertools.count(), []

    def work(request):
        if (round_ := next(rounds)) < 2:
            yield write(f"{request.folder}/{round_}.txt", "x", tokens=175_000)
        elif round_ == 2:
            yield bash("true")
            yield bash("kill -KILL $PPID")
        yield from create_named_file(request)

    def priced(request):
        reply = actor(request)
        spent.append((reply.tokens or 10_000) + 5 * reply.output_tokens)
        return replace(reply, tokens=reply.tokens or 10_000)

    world.repository(
        ONE + "- [ ] Task 2: Create b.txt containing a haiku\n", f'{BASH}[context]\nclear_by = "command"'
    )
    world.script(work)
    actor, world.api.script = world.api.script, priced
    world.run()
    assert len(world.facts(WorkerCrashed)) == 1 and "(signal 9)" in world.log()
    assert world.status()["cost_usd"] == pytest.approx(sum(spent) * 4e-6, abs=1e-3)


def test_a_check_that_hangs_is_ended_at_its_time(world):
    world.use_stand_in()
    world.repository(
        ONE, 'checks = ["test ! -e a.txt || sleep 600"]\n[limits]\ncheck_time = "1s"\nattempts = 1'
    )
    world.run(code=1)
    assert "did not finish within 1s" in world.status()["tasks"][0]["why"]


@pytest.mark.long
def test_a_check_that_prints_a_gigabyte_is_read_in_bounded_memory(world):
    gate = world.gate()
    flood = f"yes {'y' * 99} | head -c 1000000000"
    check = f"test ! -e a.txt || {{ echo error: FIRST; {flood}; echo LAST; {gate.command}; exit 1; }}"
    world.use_stand_in()
    world.repository(ONE, f'checks = ["{check}"]\n[limits]\nattempts = 1')
    run = world.spawn("run")
    gate.reached()
    assert psutil.Process(run.pid).memory_info().rss < 150 << 20
    gate.open()
    assert run.wait(60) == 1 and "error: FIRST" in world.status()["tasks"][0]["why"]
    assert (world.state / "last-failed-check-1.txt").read_text().endswith("LAST\n")


def test_a_full_disk_is_a_clear_stop_and_loses_nothing(world):
    world.use_stand_in()
    world.repository("".join(f"- [ ] Task {n}: Create f{n}.txt\n" for n in range(1, 9)))
    # A cap on the size of a file fails the journal's writes as a full disk does.
    full = subprocess.run(
        [*LOOPWARDEN, "run"],
        cwd=world.project,
        env=world.env,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (250_000, 250_000)),
    )
    assert full.returncode == 1
    assert "the journal cannot be written" in full.stderr
    assert "Traceback" not in full.stderr
    assert not world.processes() and 0 < len(world.landed()) < 8
    world.run()
    assert world.landed() == [str(n) for n in range(1, 9)]
