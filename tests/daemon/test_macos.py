"""Runs on a simulated Mac: the processes are real, and what can be seen of them is what macOS would show."""

import contextlib
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest

from loopwarden.host.process import descendants
from loopwarden.host.process.descendants import REFUSED, Descendants, alive
from loopwarden.host.sandbox.policy import Rule, rule_for
from loopwarden.host.store.places import find_plan
from loopwarden.rehearsal.messages import bash, tool
from tests.support.mac.sitecustomize import play_mac
from tests.support.samples import BASH, DRIVERS, ONE
from tests.support.world import create_named_file, until

DETACH = "perl -MPOSIX -e 'fork and exit; setsid; exec @ARGV'"
# None of these shows a tag, and each loses its parent within milliseconds.
STRAYS = f"nohup bash -c 'sleep 701; true' >/dev/null 2>&1 & {DETACH} sleep 702 >/dev/null 2>&1"


@pytest.fixture
def mac(monkeypatch):
    play_mac(monkeypatch.setattr)


@pytest.fixture
def bystander(world):
    """The user's own, at work in the project. Asking for the second's environment raises SystemError."""
    command = ["sh", "-c", "sleep 709 & exec tail -f /dev/null"]
    with subprocess.Popen(command, cwd=world.project, start_new_session=True) as process:
        yield process
        os.killpg(process.pid, signal.SIGKILL)


def sleepers(world):
    found = set()
    for process in psutil.process_iter():
        with contextlib.suppress(*REFUSED):
            if process.name() == "sleep" and process.cwd().startswith(f"{world.scratch}/"):
                found.update(word for word in process.cmdline() if word.startswith("70"))
    return found


@pytest.mark.parametrize("driver", DRIVERS)
def test_what_a_worker_or_a_check_leaves_running_is_ended_though_it_shows_no_tag(world, bystander, driver):
    working, checking = world.gate("working"), world.gate("checking")

    def work(request):
        yield tool("Bash", {"command": "sleep 703", "run_in_background": True})
        yield bash(STRAYS)
        yield bash(working.command)
        yield from create_named_file(request)

    checks = json.dumps([f"{DETACH} sleep 704", f"test ! -e a.txt || {checking.command}"])
    world.repository(ONE, f'checks = {checks}\n{BASH}driver = "{driver}"\n')
    world.script(work)
    world.play_mac()
    run = world.spawn("run")
    working.reached()
    until(lambda: sleepers(world) == {"701", "702", "703", "709"})
    working.open()
    checking.reached()
    assert sleepers(world) == {"709"}
    checking.open()
    assert run.wait(60) == 0 and world.landed() == ["1"]
    assert sleepers(world) == {"709"} and bystander.poll() is None


@pytest.mark.parametrize("guard_lives", [True, False])
def test_after_a_kill_the_guard_or_the_next_run_ends_them(world, bystander, guard_lives):
    gate = world.gate()
    # The last holds no mark either, and is known only from a look while its parent lived.
    strays = f"{STRAYS}; perl -MPOSIX -e 'fork and sleep(2), exit; setsid; exec @ARGV' sleep 705 7<&-"
    world.use_stand_in()
    check = f"test ! -e a.txt || test -e {world.scratch}/gate || {{ {strays}; {gate.command}; }}"
    world.repository(ONE, f"checks = {json.dumps([check])}")
    world.play_mac()
    run = world.spawn("run")
    gate.reached()
    assert sleepers(world) == {"701", "702", "705", "709"}
    daemon = psutil.Process(run.pid)
    daemon.suspend()
    if not guard_lives:
        next(child for child in daemon.children() if "guard" in child.cmdline()).kill()
    run.kill()
    run.wait()
    if not guard_lives:
        gate.open()
        assert "that it left" in world.run().stdout
    until(lambda: sleepers(world) == {"709"}, 10, "the promised end of every process")


def test_a_recorded_pid_or_session_that_a_stranger_has_since_taken_is_left_alone(tmp_path, bystander):
    ours = subprocess.Popen(["sleep", "708"], start_new_session=True)
    known = [
        [ours.pid, hash(psutil.Process(ours.pid)), "a"],
        [bystander.pid, hash(psutil.Process(ours.pid)), "a"],
    ]
    (tmp_path / "record.json").write_text(json.dumps([time.time(), known, [[bystander.pid, "a"]]]))
    recalled = Descendants()
    recalled.keep_in(tmp_path)
    try:
        assert [process.pid for process in recalled.of("a")] == [ours.pid] and not recalled.of("b")
    finally:
        ours.kill()
        ours.wait()


def test_a_look_examines_only_new_processes_and_none_follows_once_ours_have_ended(monkeypatch, bystander):
    examined, origin = [], Descendants._origin
    monkeypatch.setattr(descendants, "_LOOK_EVERY", 0.01)
    monkeypatch.setattr(
        Descendants, "_origin", lambda *given: examined.append(given[1].pid) or origin(*given)
    )
    ours, remembered = subprocess.Popen(["sleep", "708"], start_new_session=True), Descendants()
    remembered.add(ours.pid, "a")
    (process,) = remembered.of("")
    ours.kill()
    until(lambda: not remembered._following)
    assert not alive(process) and ours.wait() and examined.count(bystander.pid) == 1


@pytest.mark.parametrize(
    ("path", "access"),
    [
        ("/people/zoë/.SSH/id_rsa", "none"),
        ("/PEOPLE/zoe\u0308/.ssh", "none"),
        ("/System/Volumes/Data/people/zoë/.ssh/id_rsa", "none"),
        ("/people/zoë/.sshd", "read"),
        ("/lane/.Claude/settings.json", "read"),
        ("/lane/src", "write"),
    ],
)
def test_the_sandbox_knows_a_path_under_every_spelling(mac, path, access):
    rules = [Rule(Path("/people/zoë/.ssh"), "none"), Rule(Path("/lane"), "write")]
    assert rule_for([*rules, Rule(Path("/lane/.claude"), "read")], Path(path)).access == access


def test_a_plan_is_one_run_however_its_name_is_typed(mac, monkeypatch, tmp_path):
    (tmp_path / "Docs").mkdir()
    (tmp_path / "Docs/PLAN.md").touch()
    # As on a disk that ignores case.
    monkeypatch.setattr(Path, "is_file", lambda path: str(path).lower().endswith("docs/plan.md"))
    assert find_plan(tmp_path, tmp_path / "docs/plan.md") == tmp_path / "Docs/PLAN.md"
