import contextlib
import json
import os
import signal
import subprocess
import sys
import time

import pexpect
import pyte
import pytest

from loopwarden.core.model import facts as f
from loopwarden.core.model.task import Ending
from loopwarden.rehearsal.messages import bash
from tests.support.journals import HOSTILE, begun, landed, record
from tests.support.samples import BASH, ONE
from tests.support.world import LOOPWARDEN, until


def status(world, *arguments):
    return json.loads(world.cli("status", "--json", *arguments, code=0).stdout)


def long_run(world, count):
    done = [fact for key in range(1, count // 2) for fact in landed(str(key))]
    stuck = [f.TaskMoved("7", "failed", "the checks failed"), f.TaskStarted(str(count // 2), 1)]
    record(world, *begun([f"Job {n + 1}" for n in range(count)]), *done, *stuck)


class Terminal:
    def __init__(self, world, rows, columns, **variables):
        self.raw, self._screen = b"", pyte.Screen(columns, rows)
        self._stream = pyte.ByteStream(self._screen)
        arguments = [*LOOPWARDEN[1:], "status", "--watch"]
        environment = world.env | {"TERM": "xterm-256color"} | variables
        self.child = pexpect.spawn(
            LOOPWARDEN[0], arguments, cwd=world.project, env=environment, dimensions=(rows, columns)
        )

    def text(self):
        with contextlib.suppress(pexpect.TIMEOUT, pexpect.EOF):
            while data := self.child.read_nonblocking(1 << 16, 0.05):
                self.raw += data
                self._stream.feed(data)
        return "\n".join(self._screen.display)

    def showing(self, *words):
        return until(lambda: all(word in self.text() for word in words) and self.text(), 30, words)

    def interrupt(self):
        self.child.sendintr()
        until(lambda: self.text() and not self.child.isalive())
        return self.child.exitstatus


def test_before_any_run_the_plan_is_shown_and_nothing_is_created(world):
    assert "no plan was found" in world.cli("status", code=2).stderr
    world.write("plan.md", "- [x] Task 1: Old\n- [ ] Task 2: New\n")
    now = status(world)
    assert [(t["id"], t["state"], t["attempts"], t["commit"]) for t in now["tasks"]] == [
        ("1", "done", 0, None),
        ("2", "queued", 0, None),
    ]
    assert (now["running"], now["pid"], now["cost_usd"], now["workers"]) == (False, None, 0, [])
    assert "has not been run" in world.cli("status", code=0).stdout
    assert world.state is None


def test_a_real_run_is_followed_while_it_works_is_frozen_and_is_killed(world):
    world.repository(ONE, BASH)
    world.script(lambda request: [bash("true"), bash("tail -f /dev/null", tokens=60_000)])
    daemon = world.spawn("run")
    until(lambda: len(world.requests()) == 2)
    until(lambda: any("tail" in worker["doing"] for worker in world.status().get("workers", ())))
    now = status(world)
    assert (now["running"], now["pid"], now["branch"]) == (True, daemon.pid, "loopwarden/plan")
    assert [(w["task"], w["state"], w["context_percent"]) for w in now["workers"]] == [("1", "working", 30)]
    terminal = Terminal(world, 24, 80)
    terminal.showing("██████····│···│··│··  30%", "Bash tail -f", "watch 50% · compact 70% · clear 85%")
    assert terminal.interrupt() == 0

    command = [*LOOPWARDEN, "status", "--watch", "--json"]
    piped = subprocess.Popen(command, cwd=world.project, env=world.env, stdout=subprocess.PIPE)
    assert not json.loads(piped.stdout.readline())["paused"]
    world.cli("pause", code=0)
    until(lambda: json.loads(piped.stdout.readline())["paused"])

    daemon.send_signal(signal.SIGSTOP)
    frozen = status(world)
    assert (frozen["running"], frozen["state"]) == (True, "not answering")
    assert frozen["tasks"][0]["state"] == "running"

    daemon.kill()
    daemon.wait()
    dead = json.loads(piped.communicate()[0].splitlines()[-1])
    assert (dead["running"], dead["state"], dead["tasks"][0]["state"]) == (False, "died", "queued")
    said = world.cli("status").stdout
    assert f"(pid {daemon.pid}) died without ending its run" in said
    assert "interrupted" in said


def test_a_task_that_awaits_confirmation_is_held_and_shows_its_whole_summary(world):
    summary = "Task: the migration\nDone: schema\nNext: backfill"
    waits = [f.TaskStarted("1", 1), f.TaskMoved("1", "running", summary, "confirm")]
    record(world, *begun(["Migrate", "Confirmed"]), *waits, f.TaskMoved("2", "queued", "", "confirm"))
    assert [(t["state"], t.get("why")) for t in status(world)["tasks"]] == [
        ("held", summary),
        ("queued", None),
    ]
    said = world.cli("status").stdout
    assert all(line in said for line in [*summary.splitlines(), "loopwarden confirm 1"])
    assert "loopwarden confirm 2" not in said


@pytest.mark.parametrize(("workspace", "commit"), [("worktree", "0000001" + "c" * 33), ("plain", None)])
def test_only_commits_that_the_user_can_see_are_named(world, workspace, commit):
    record(world, *begun(["A"], workspace), *landed("1", usd=0.5, flags=("odd",)), f.RunEnded(0, "finished"))
    now = status(world)
    task = now["tasks"][0]
    assert (task["commit"], task["usd"], task["flags"], now["cost_usd"]) == (commit, 0.5, ["odd"], 0.5)
    assert now["state"] == "ended"


@pytest.mark.parametrize("workspace", ["worktree", "plain"])
def test_a_task_in_the_json_has_only_the_details_that_apply_to_it(world, workspace):
    moves = [("held", "dependency"), ("held", "worker"), ("failed", ""), ("skipped", "user"), ("landing", "")]
    moved = [f.TaskMoved(str(n + 2), state, HOSTILE, cause) for n, (state, cause) in enumerate(moves)]
    title, at = '"state":"done","commit":"" 種', time.time()
    record(world, *begun([title] * 7, workspace), *landed("1"), *moved, at=at)
    commit = "0000001" + "c" * 33 if workspace == "worktree" else None
    work = {"attempts": 1, "commit": commit, "landed": True, "usd": 0.25, "seconds": 90, "checks": 1}
    stopped = {"why": HOSTILE, "finished_at": at}
    details = [
        {"state": "done", "summary": "Did it.", "finished_at": at} | work,
        {"state": "held", "cause": "dependency"} | stopped,
        {"state": "held", "cause": "worker", "command": "loopwarden retry 3"} | stopped,
        {"state": "failed", "command": "loopwarden retry 4"} | stopped,
        {"state": "skipped", "cause": "user"} | stopped,
        {"state": "queued", "interrupted": True, "why": "it was interrupted; the next run takes it up"},
        {"state": "queued"},
    ]
    always = {"title": title, "attempts": 0, "commit": None, "landed": False}
    expected = [always | {"key": str(n), "id": str(n)} | each for n, each in enumerate(details, 1)]
    assert status(world)["tasks"] == expected


def test_among_several_plans_a_command_names_its_own(world):
    for plan in ("plan.md", "my docs.md"):
        record(world, *begun(["A"]), f.TaskMoved("1", "failed", "it broke"), plan=plan)
    (task,) = status(world, "--plan", "my docs.md")["tasks"]
    assert task["command"] == "loopwarden retry 1 --plan 'my docs.md'"


def test_a_plan_may_be_named_as_it_was_for_run(world):
    for plan, title in (("other.md", "Wanted"), ("plan.md", "Latest")):
        record(world, *begun([title]), plan=plan)
    for command in ("status", "report"):
        shown = world.cli(command, "other.md", code=0).stdout
        assert "Wanted" in shown and "Latest" not in shown
    assert "other-" in world.cli("logs", "other.md", "--path", code=0).stdout
    assert "plan.md" not in world.cli("clean", "other.md", "--dry-run", code=0).stdout
    assert "named twice" in world.cli("stop", "other.md", "--plan", "plan.md", code=2).stderr
    assert "no such plan" in world.cli("status", "othr.md", code=2).stderr


def test_a_wait_is_shown_until_it_is_over(world):
    record(world, *begun(["A"]), f.WaitBegan(end := time.time() + 3600, "limit", "Usage limit."))
    assert status(world)["wait"] == {"until": end, "kind": "limit", "why": "Usage limit."}
    assert "Waiting until" in world.cli("status").stdout
    record(world, f.RunEnded(1, "stopped on request"))
    assert "The next run waits until" in world.cli("status").stdout
    record(world, f.WaitBegan(time.time() - 1, "limit", "Usage limit."))
    assert status(world)["wait"] is None


def test_an_edit_that_no_run_has_seen_is_pointed_out(world):
    run = record(world, *begun(["A"]), f.RunEnded(1, "stopped"))
    assert "saved since" not in world.cli("status").stdout
    os.utime(run.plan, (time.time() + 60,) * 2)
    assert "saved since" in world.cli("status").stdout


def test_a_long_plan_shows_a_window_and_loads_no_heavy_library(world):
    long_run(world, 2000)
    assert len(status(world)["tasks"]) == 2000
    command = [sys.executable, "-X", "importtime", *LOOPWARDEN[1:], "status"]
    ran = subprocess.run(command, cwd=world.project, env=world.env, capture_output=True, text=True)
    assert len(ran.stdout.splitlines()) < 45
    assert all(
        words in ran.stdout for words in ("Job 999 ", "Job 1000 ", "Job 1001", "retry 7", "1,970 more")
    )
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {
        "pydantic",
        "rich",
        "markdown_it",
        "anyio",
        "jinja2",
        "loopwarden.core.model.facts",
    }


def test_the_live_view_fits_a_small_terminal_and_follows_the_journal(world):
    long_run(world, 200)
    record(world, f.WaitBegan(time.time() + 7000, "limit", "Usage limit."))
    terminal = Terminal(world, 18, 60)
    screen = terminal.showing("98 of 200", "Waiting until", "loopwarden retry 7", "Job 100")
    assert screen.startswith("plan.md on loopwarden/plan")
    record(world, *landed("100"))
    terminal.showing("99 of 200")
    assert terminal.interrupt() == 0


def test_outside_text_stays_text_in_both_views(world):
    record(world, *begun([HOSTILE]), f.TaskMoved("1", "failed", HOSTILE))
    said = world.cli("status", code=0).stdout
    assert "\x1b" not in said
    assert said.count(r"\x1b]0;owned\x07[bold red]x[/nope]") == 2
    terminal = Terminal(world, 24, 160)
    terminal.showing(r"\x1b]0;owned\x07[bold red]x[/nope]")
    assert terminal.interrupt() == 0
    assert b"\x07" not in terminal.raw


def test_watching_is_plain_in_a_pipe_and_with_no_color(world):
    record(world, *begun(["A"]), f.RunEnded(1, "stopped"))
    assert world.cli("status", "--watch", code=0).stdout.strip() == world.cli("status").stdout.strip()
    terminal = Terminal(world, 24, 100, NO_COLOR="1")
    terminal.showing("1 queued")
    record(world, *landed("1"))
    terminal.showing("1 done")
    assert terminal.interrupt() == 0
    assert b"\x1b" not in terminal.raw


def test_a_damaged_journal_is_an_error_with_a_remedy(world):
    record(world, *begun(["A"])).journal.write_bytes(b"not a database" * 100)
    assert "Move it aside" in world.cli("status", code=2).stderr


def test_an_interrupted_task_that_was_then_skipped_shows_as_skipped(world):
    record(
        world,
        *begun(["A"]),
        f.TaskStarted("1", 1),
        f.TaskEnding("1", Ending("skipped", "you skipped it", "user")),
    )
    [task] = status(world)["tasks"]
    assert (task["state"], task["why"]) == ("skipped", "you skipped it") and "ending" not in task
