"""Following the printed remedy gets a task going again."""

import contextlib
import re
import shlex
import sqlite3
import subprocess
from pathlib import Path

import pytest

from loopwarden.core.model.facts import Denied
from loopwarden.rehearsal.actor import save
from loopwarden.rehearsal.messages import bash, done, say, write
from tests.support.journals import run_folder
from tests.support.samples import BASH, DRIVERS, ONE
from tests.support.sandbox import SANDBOXED, needs_sandbox, results, serving
from tests.support.untidy import together
from tests.support.world import LOOPWARDEN, create_named_file, until

BLOCK = say("<<<TASK-BLOCKED>>>\nMay I time it?\nnote: The timer drifts.\n<<<END>>>")
NARROW = (
    "python3 -m timeit -n 1 -r 1 pass",
    'python3 -c "print(1)" | grep 1',
    "cd . && perl -e 1 | tail -1 && git update-index -q --refresh",
    "Y=1 python3 -V 2>&1",
    "timeout 5 python3 -V > v.txt",
)
INTRICATE = ("python3 - <<EOF\nprint({'a': 1})\nEOF", "for f in a b; do echo $f; done", "echo $(python3 -V)")


def follow(world, text, verb):
    """Runs each such command that the text suggests."""
    commands = re.findall(rf"`loopwarden ({verb} [^`]*)`", text)
    assert commands, text
    return [world.cli(*shlex.split(command), code=0).stdout for command in dict.fromkeys(commands)]


def test_a_task_that_blocked_on_a_denial_goes_on_knowing_its_question_the_answer_and_the_new_rule(world):
    def work(request):
        if request.task.startswith("add-b"):
            yield from create_named_file(request)
        yield bash(NARROW[0])
        if "answered" not in request.prompt:
            yield write(f"{request.folder}/half.txt", "half")
            yield BLOCK
        yield from create_named_file(request)

    world.repository("- [ ] Create a.txt\n", "# Mine.\n[worker]\nallow = [] # None yet.\n")
    world.script(work)
    world.spawn("run", "--watch")
    world.wait_for_log("Watching the plan")
    (said,) = follow(world, world.log().partition("is held")[2], "allow")
    assert "`loopwarden retry create-a-txt`" in said
    assert (
        world.read("loopwarden.toml")
        == '# Mine.\n[worker]\nallow = ["Bash(python3 -m timeit *)"] # None yet.\n'
    )
    world.cli("answer", "cre", "Yes, and use", "PURPLE.", code=0)
    world.cli("add", "Add b.txt like before, in a.txt too")
    until(lambda: len(world.landed()) == 2)

    again, other = world.requests("TASK")[1:]
    for part in (
        "May I time it?",
        "answered: Yes, and use PURPLE.",
        "New. Allowed: Bash(python3 -m timeit *)",
        "half.txt",
    ):
        assert part in again.prompt
    assert "cut off" not in again.prompt and "PURPLE" not in other.text
    assert len(world.facts(Denied)) == 1 and "The timer drifts" in world.cli("report").stdout
    assert "half.txt" in world.changed()


def test_work_that_was_undone_between_two_holds_stays_undone_and_the_checkpoint_stays(world):
    def first(request):
        yield write(f"{request.folder}/junk.txt", "x")
        yield BLOCK

    def second(request):
        yield bash("rm junk.txt")
        yield from save(request, "THE-CAUSE-IS-DNS", files=())
        yield BLOCK

    parts = iter([first, second])
    world.repository(ONE, BASH)
    world.script(lambda request: next(parts)(request))
    for _ in range(2):
        world.run(code=1)
        world.cli("retry", "1", code=0)
    world.use_stand_in()
    world.run()
    assert world.changed() == ["a.txt"] and "THE-CAUSE-IS-DNS" in world.stand_in_prompts()[-1]["text"]


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_saved_rule_reaches_a_working_worker_which_keeps_its_conversation(world, driver):
    gate = world.gate()

    def work(request):
        if "has changed" not in request.prompt:
            yield bash("echo EARLIER")
            yield bash(gate.command)
        yield bash(NARROW[0])
        yield from create_named_file(request)

    config = f'[worker]\ndriver = "{driver}"\nallow = ["Bash(sh *)"]\n'
    world.repository(ONE, config)
    world.script(work)
    run = world.spawn("run")
    gate.reached()
    world.write("loopwarden.toml", "[worker\n")
    world.wait_for_log("was not reloaded")
    assert "loopwarden.toml:1" in world.cli("reload", code=2).stderr
    world.write("loopwarden.toml", config.replace('*)"]', '*)", "Bash(python3 *)"]'))
    world.wait_for_log("worker.allow changed")
    gate.open()
    assert run.wait(60) == 0
    last = world.requests()[-1]
    assert "EARLIER" in last.text and not any(failed for failed, _ in results(last))


def test_every_suggested_rule_works_and_none_is_suggested_against_a_deny_rule(world):
    def work(request):
        yield together(*map(bash, commands))
        yield BLOCK

    world.repository(ONE, '[worker]\ndeny = ["Bash(git push *)"]\n')
    world.script(work)
    commands = (*NARROW, *INTRICATE, "git push")
    world.run(code=1)
    *narrow, wide, never = [line for line in world.log().splitlines() if "Denied" in line]
    assert (
        "every command" in wide and "no allow rule would help" in never and "Bash(grep" not in "".join(narrow)
    )
    for lines, allowed in (("\n".join(narrow), NARROW), (wide, NARROW + INTRICATE)):
        follow(world, lines, "allow")
        world.cli("retry", "1", code=0)
        world.run(code=1)
        outcomes = zip(commands, results(world.requests()[-1]), strict=True)
        assert tuple(command for command, (failed, _) in outcomes if not failed) == allowed


@needs_sandbox
def test_a_host_that_a_check_was_refused_is_named_and_allowing_it_mends_the_run(world):
    with serving(world.scratch / "www") as server:
        check = f"curl -sSf http://{server.address}/"
        world.repository(ONE, f'checks = ["{check}"]\n[limits]\nattempts = 1\n{SANDBOXED}')
        world.spawn("run", "--watch")
        world.wait_for_log("Watching the plan")
        assert not server.asked
        for verb in ("allow", "retry"):
            follow(world, world.log().partition("1 failed: ")[2], verb)
        until(world.landed)
    assert "failed before any work" not in world.requests("TASK")[-1].prompt


@needs_sandbox
def test_the_remedy_for_each_refused_write_works(world):
    home = world.scratch / "home"

    def work(request):
        yield together(
            bash("echo x > ~/history"), bash("mkdir -p ~/.tool/in"), write(f"{home}/notes/a.txt", "x")
        )
        yield BLOCK

    world.repository(ONE, SANDBOXED)
    world.script(work)
    for remedy in re.findall("to permit it: (.*)", world.run(code=1).stdout):
        command = remedy.replace("loopwarden", shlex.join(LOOPWARDEN))
        subprocess.run(command, shell=True, cwd=world.project, env=world.env, check=True)
    world.cli("retry", "1", code=0)
    world.run(code=1)
    assert (home / "history").read_text() == "x\n" and (home / ".tool/in").is_dir()
    assert (home / "notes/a.txt").read_text() == "x"


def test_an_edit_that_drops_a_safeguard_or_is_a_workers_waits_for_reload(world):
    gate = world.gate()

    def work(request):
        yield bash(f"echo 'checks = \"true\"' > {world.project}/loopwarden.toml; {gate.command}")
        yield done("no-change: none is needed")

    config = '[worker]\nallow = ["Bash"]\n'
    world.repository(ONE, f'checks = ["test ! -e bad"]\n{config}')
    world.script(work)
    world.spawn("run", "--watch")
    world.wait_for_log("holds, since a worker may have edited loopwarden.toml")
    gate.open()
    world.wait_for_log("Watching the plan")
    world.write("loopwarden.toml", config)
    world.wait_for_log("the new one has no check")
    assert "has no check" in world.cli("allow", "Read", code=2).stderr
    assert "has no check" in world.status()["notes"][0]
    (world.project / "loopwarden.toml").unlink()
    world.wait_for_log("is gone or empty")
    assert "Reloaded" not in world.log()
    assert "checks, worker.allow changed" in world.cli("reload", code=0).stdout


def test_in_place_an_allowed_rule_neither_blocks_the_run_nor_lands(world):
    world.use_stand_in()
    world.repository(ONE, "# Mine.\n")
    world.cli("allow", "Bash(make *)", code=0)
    world.run("--in-place")
    assert world.git("show", "--name-only", "--format=") == "a.txt" and "make" in world.read(
        "loopwarden.toml"
    )


def test_a_question_that_the_last_release_stored_can_be_answered(world):
    world.use_stand_in()
    plan = "- [x] Create a.txt do=wrong\n- [ ] Create b.txt do=blocked\n- [ ] Create c.txt do=never\n"
    world.repository(plan)
    run = run_folder(world)
    run.create()
    with contextlib.closing(sqlite3.connect(run.journal)) as database:
        database.executescript((Path(__file__).parents[1] / "host/journal-v1-night.sql").read_text())
    assert (
        '"command": "loopwarden retry create-b-txt-do-blocked"'
        in world.cli("report", "--json", code=0).stdout
    )

    world.cli("answer", "create-b", "It is hunter2.", code=0)
    world.run(code=1)
    (prompt,) = (each["text"] for each in world.stand_in_prompts())
    assert "A worker asked: I need a password.\n\nThe plan's owner answered: It is hunter2." in prompt
    assert [(task["state"], task["attempts"]) for task in world.status()["tasks"]] == [
        ("done", 2),
        ("held", 1),
        ("failed", 2),
    ]
