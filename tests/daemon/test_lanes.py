"""Parallel lanes, and what git makes of the conflicts between them."""

import json
import shlex
import subprocess

import pytest

from loopwarden.core.model.facts import Flagged, TaskReturned
from loopwarden.rehearsal.messages import bash, done, say
from tests.support.samples import BASH
from tests.support.world import STAND_IN, until

TWO = "- [ ] T1 [P] Create t1.txt\n- [ ] T2 [P] Create t2.txt\n"


def start_held(world, plan, lanes, config="", **files):
    """Starts a run whose stand-ins wait, each with its lane prepared. Returns the run and their gates."""
    gates = [world.gate(f"lane-{number}") for number in range(1, lanes + 1)]
    cases = "".join(f"*/lanes/{number}) {gate.command};; " for number, gate in enumerate(gates, 1))
    wrapper = f'#!/bin/sh\ncase $PWD in {cases}esac\nexec {shlex.join(STAND_IN)} "$@"\n'
    world.env["LOOPWARDEN_WORKER__COMMAND"] = json.dumps([str(world.write(world.scratch / "held", wrapper))])
    world.repository(plan, f"{config}\n[git]\nlanes = {lanes}", **files)
    run = world.spawn("run")
    for gate in gates:
        gate.reached()
    return run, gates


def overtaken(world, first, second, plan=TWO, **files):
    """T1 runs a command and lands, and T2 runs another on the old base. Returns the run's exit code."""
    run, gates = start_held(world, plan, 2, "[limits]\nattempts = 1", **files)
    for number, command in enumerate((first, second), 1):
        subprocess.run(command, shell=True, cwd=world.state / f"lanes/{number}", env=world.env, check=True)
    gates[0].open()
    until(world.landed)
    gates[1].open()
    return run.wait(60)


def last_prompt(world, id_):
    return [each for each in world.stand_in_prompts() if each["text"].startswith(f"<<<TASK {id_}>>>")][-1]


def test_parallel_tasks_run_at_once_and_each_landed_tree_was_checked(world):
    seen = world.scratch / "trees"
    plan = TWO + "- [ ] T3 [P] Create t3.txt\n"
    run, gates = start_held(world, plan, 3, f'checks = ["git write-tree >> {seen}"]')
    for gate in gates:
        gate.open()
    assert run.wait(60) == 0 and sorted(world.landed()) == ["T1", "T2", "T3"]
    trees = world.git("log", "--format=%T", "main..loopwarden/plan").split()
    assert set(trees) <= set(seen.read_text().split())
    assert not world.git("log", "--merges", "loopwarden/plan")


def test_a_conflict_goes_back_to_the_worker_even_after_a_hold_and_its_markers_never_land(world):
    def first(request):
        until(lambda: world.requests("TASK")[1:])
        yield from (bash("echo T1 > shared.txt"), done())

    def second(request):
        until(world.landed)
        yield from (bash("echo T2 > shared.txt"), done())

    parts = {
        "T1": [first],
        "T2": [
            second,
            lambda request: [say("<<<TASK-BLOCKED>>>\nWhich one?\n<<<END>>>")],
            lambda request: [done()],
            lambda request: [bash("grep -v '^[<=>]' shared.txt | sort > new; mv new shared.txt"), done()],
        ],
    }
    world.repository(TWO, f"{BASH}[git]\nlanes = 2", **{"shared.txt": "start\n"})
    world.script(lambda request: parts[request.task].pop(0)(request))
    world.run(code=1)
    world.cli("retry", "T2", code=0)
    world.run()
    assert world.landed() == ["T1", "T2"] and world.git("show", "loopwarden/plan:shared.txt") == "T1\nT2"
    told = [request.prompt.partition("## Merge conflict")[2] for request in world.requests("TASK")[2:]]
    assert ["- shared.txt" in section for section in told] == [True] * 3
    assert [returned.attempt for returned in world.facts(TaskReturned)] == [False, True]
    assert "in shared.txt. It goes back to the worker. The other side is from T1." in world.log()


def test_the_longer_markers_of_a_file_renamed_twice_never_land(world):
    rename = "(echo {0}; tail -n +2 old.txt) > {0}.txt; rm old.txt".format
    old = "".join(f"{n}\n" for n in range(30))
    assert overtaken(world, rename("one"), rename("two"), **{"old.txt": old}) == 1
    assert world.landed() == ["T1"]
    assert "conflict markers remain in one.txt" in world.status()["tasks"][1]["why"]


def test_markers_that_a_task_wrote_on_purpose_are_no_conflict_when_it_is_retried(world):
    fixture = "<<<<<<< HEAD\none\n=======\ntwo\n>>>>>>> feature\n"
    plan = "- [ ] T1 Create a.txt, and add a sample of a conflict\n"
    run, (gate,) = start_held(world, plan + "  do=blocked\n", 1, "[limits]\nattempts = 1")
    (world.lane / "sample.txt").write_text(fixture)
    gate.open()
    assert run.wait(60) == 1
    world.write("plan.md", plan)
    world.cli("retry", "T1", code=0)
    world.run()
    assert world.git("show", "loopwarden/plan:sample.txt") == fixture.strip()


def test_a_conflict_without_markers_is_explained_and_flagged(world):
    first, second = r"rm gone.txt; printf '\0001' > b.bin", r"echo 2 >> gone.txt; printf '\0002' > b.bin"
    assert overtaken(world, first, second, **{"gone.txt": "0\n", "b.bin": "\0"}) == 0
    assert "- b.bin\n- gone.txt" in last_prompt(world, "T2")["text"].partition("without markers")[2]
    (flag,) = world.facts(Flagged)
    assert "git could not merge b.bin, gone.txt" in flag.text and f"T2: {flag.text}" in world.log()


def test_a_conflict_between_different_paths_comes_back_from_the_queue_to_the_worker(world):
    assert overtaken(world, "echo 1 > loom", "mkdir loom; echo 2 > loom/warp.txt") == 0
    assert "- loom" in last_prompt(world, "T2")["text"].partition("## Merge conflict")[2]
    assert [returned.attempt for returned in world.facts(TaskReturned)] == [False]


@pytest.mark.parametrize(
    ("first", "also"),
    [
        ("git mv warp weft", "true"),
        ("git rm -qr warp; echo 1 >> both.txt", "sed -i.bak 1d both.txt; rm *.bak"),
    ],
    ids=["queue", "lane"],
)
def test_a_new_file_in_a_folder_that_has_gone_comes_back_to_the_worker(world, first, also):
    second = f"mkdir warp/deep; touch warp/deep/new.txt; {also}"
    assert overtaken(world, first, second, **{"warp/old.txt": "0\n", "both.txt": "a\nb\nc\n"}) == 0
    assert "- warp/deep/new.txt" in last_prompt(world, "T2")["text"].partition("without markers")[2]
    (flag,) = world.facts(Flagged)
    assert "git could not merge warp/deep/new.txt (" in flag.text


def test_a_new_file_in_a_folder_that_has_only_lost_a_file_is_no_conflict(world):
    files = {"warp/old.txt": "0\n", "warp/kept.txt": "1\n"}
    assert overtaken(world, "rm warp/old.txt", "touch warp/new.txt", **files) == 0
    assert not world.facts(Flagged) and not world.facts(TaskReturned)


def test_a_hook_that_rewrites_every_file_sees_the_work_that_has_landed(world):
    run, gates = start_held(world, TWO, 2, "[limits]\nattempts = 1")
    world.write(".git/hooks/pre-commit", "#!/bin/sh\necho $(ls *.txt) > index.md")
    for gate in gates:
        gate.open()
        until(world.landed)
    assert run.wait(60) == 0 and not world.facts(TaskReturned)
    assert world.git("show", "loopwarden/plan:index.md") == "t1.txt t2.txt"


def test_a_change_that_another_lane_landed_first_is_done_and_costs_no_attempt(world):
    assert overtaken(world, "true", "true", TWO.replace("t2.txt", "t1.txt too")) == 0
    assert world.status()["tasks"][1]["flags"] == ["no change was made: other work had already made it"]


@pytest.mark.parametrize("order", [(1, 0), (0, 1)], ids=["while-idle", "at-its-landing"])
def test_a_task_goes_to_the_most_relevant_lane_which_is_told_what_changed_under_it(world, order):
    plan = "- [ ] T1 [P] Create apples.txt\n- [ ] T2 [P] Create boats.txt\n"
    run, gates = start_held(world, plan + "- [ ] T3 Create more.txt, and extend boats.txt\n", 2)
    for index in order:
        gates[index].open()
        until(world.landed)
    assert run.wait(60) == 0 and last_prompt(world, "T3")["pid"] == last_prompt(world, "T2")["pid"]
    assert "- apples.txt" in last_prompt(world, "T3")["text"].partition("changed under you")[2]
