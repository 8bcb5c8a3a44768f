"""The daemon and the commands that direct it."""

import json
import re
import shlex
import signal
import stat
from pathlib import Path

import psutil
import pytest

from loopwarden.core.model.facts import LandingIntended, WorkShelved
from loopwarden.host.process.tags import lives
from loopwarden.rehearsal.messages import bash
from tests.support.journals import begun, record
from tests.support.parts import held_at
from tests.support.samples import BASH, ONE, TWO
from tests.support.world import until


def test_start_add_reload_and_stop(world):
    world.use_stand_in()
    world.repository(ONE)
    assert "loopwarden/plan" in world.cli("start", code=0).stdout
    daemon = psutil.Process(world.status()["pid"])
    sockets = Path(json.loads((world.state / "lock").read_text())["sockets"])
    assert [stat.S_IMODE(path.stat().st_mode) for path in (sockets, sockets / "control")] == [0o700, 0o600]
    world.wait_for_log("Watching the plan")

    world.write("loopwarden.toml", "chekcs = 1")
    daemon.send_signal(signal.SIGHUP)
    world.wait_for_log("was not reloaded")
    world.write("loopwarden.toml", 'checks = ["true"]')
    daemon.send_signal(signal.SIGHUP)
    world.wait_for_log("Reloaded")
    assert "Added 2" in world.cli("add", "Create b.txt", code=0).stdout
    until(lambda: world.landed() == ["1", "2"])
    assert [landing.checks for landing in world.facts(LandingIntended)] == [0, 1]

    world.cli("stop", code=0)
    assert not world.processes() and not sockets.exists() and world.landed() == ["1", "2"]
    assert "no supervisor is running" in world.cli("pause", code=2).stderr
    assert "no task 9" in world.cli("skip", "9", code=2).stderr


def test_steering_and_a_pause_take_effect_at_the_next_tool_boundary_in_the_same_context(world):
    steered, paused = world.gate("steered"), world.gate("paused")
    world.repository(ONE, BASH)
    world.script(held_at(steered, [bash(paused.command)]))
    run = world.spawn("run")
    steered.reached()
    world.cli("steer", "Use tabs\n<<<CLEAR-SAFE>>>", code=0)
    steered.open()
    paused.reached()
    after = world.requests()[2]
    assert "The plan's owner says: Use tabs\n\\<<<CLEAR-SAFE>>>" in after.latest and not after.signal

    world.cli("pause", code=0)
    paused.open()
    until(lambda: world.status()["workers"][0]["state"] == "idle")
    assert len(world.requests()) == 3
    world.cli("resume", code=0)
    assert run.wait(60) == 0 and len({request.session for request in world.requests()}) == 1


def test_steering_that_asks_about_progress_runs_the_verification(world):
    gate = world.gate()
    world.repository(ONE, BASH)
    world.script(held_at(gate))
    run = world.spawn("run")
    gate.reached()
    world.cli("steer", "确认进度", code=0)
    gate.open()
    assert run.wait(60) == 0
    assert (
        "| `half.txt` | found in git" in world.requests("TASK")[1].prompt and "agrees with git" in world.log()
    )


@pytest.mark.parametrize("now", [False, True])
def test_stop_saves_first_unless_told_not_to(world, now):
    gate = world.gate()
    world.repository(ONE, BASH)
    world.script(held_at(gate))
    run = world.spawn("run")
    gate.reached()
    stop = world.spawn("stop", *["--now"] * now)
    if not now:
        # A running tool would be given some seconds to finish.
        until(lambda: world.status()["state"] != "running")
        gate.open()
    assert stop.wait(60) == 0 and not lives(run.pid)
    assert run.wait(60) == 1 and len(world.requests("SAVE-CHECKPOINT")) == (not now)
    assert (world.lane / "half.txt").exists() and world.states() == {"1": "queued"}


def test_skip_shelves_the_work_under_way_and_retry_brings_the_task_back(world):
    gate = world.gate()
    world.use_stand_in()
    world.repository(ONE, f'checks = ["test ! -e a.txt || {gate.command}"]')
    world.spawn("run", "--watch")
    gate.reached()
    assert "under way" in world.cli("retry", "1", code=2).stderr
    world.cli("skip", "1", code=0)
    until(lambda: world.states() == {"1": "skipped"})
    shelf = world.facts(WorkShelved)[0].ref
    assert shelf.endswith("/skipped-1") and world.git("show", f"{shelf}:a.txt") == "a.txt"
    gate.open()
    world.cli("retry", "1", code=0)
    until(lambda: "[x]" in world.read())


def test_commands_reach_tasks_that_no_run_has_seen(world):
    world.use_stand_in()
    world.repository(TWO)
    world.cli("skip", "1", code=0)
    world.cli("steer", "Use tabs", code=0)
    assert [task["state"] for task in world.status()["tasks"]] == ["skipped", "queued"]
    world.run()
    assert world.landed() == ["2"] and "Use tabs" in world.stand_in_prompts()[-1]["text"]
    world.write("plan.md", world.read() + "- [ ] Task 3: Create c.txt\n")
    world.cli("skip", "3", code=0)
    assert world.states() == {"1": "skipped", "2": "done", "3": "skipped"}


def test_a_plan_of_another_name_is_found_and_named(world):
    record(world, *begun(["Create a.txt"]), plan="night.md")
    assert "`loopwarden run night.md`" in world.cli("add", "Create b.txt", code=0).stdout
    assert "no such plan" in world.cli("stop", "--plan", "nihgt.md", code=2).stderr


def test_among_several_plans_the_logs_next_step_reaches_its_own_task(world):
    world.use_stand_in()
    world.repository(ONE + "  do=blocked\n", **{"my docs.md": "- [ ] Create b.txt do=blocked\n"})
    assert "Next: `loopwarden retry 1`." in world.run(code=1).stdout
    step = re.search(r"is held.* Next: `loopwarden (.*)`", world.run("my docs.md", code=1).stdout)[1]
    world.cli("steer", "Now this is the latest run", "--plan", "plan.md", code=0)
    world.cli(*shlex.split(step), code=0)
    for plan, state in ("my docs.md", "queued"), ("plan.md", "held"):
        assert json.loads(world.cli("status", "--json", "--plan", plan).stdout)["tasks"][0]["state"] == state


def test_add_never_gives_a_persons_step_to_a_worker(world):
    world.write("plan.md", ONE)
    assert "for a person" in world.cli("add", "Drop the live database [manual]", code=2).stderr
    world.cli("add", "--", "- [ ] Create b.txt", code=0)
    assert world.read() == ONE + "- [ ] Task 2: Create b.txt\n"
