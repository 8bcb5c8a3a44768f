"""Whole runs beside a user who is at work, with a worker that strays."""

import json

import pytest

from loopwarden.rehearsal.messages import bash, done, say, write
from tests.support.samples import APART, BASH, ONE, TWO
from tests.support.sandbox import needs_sandbox
from tests.support.world import create_named_file, until

UNGUARDED = "git -c core.hooksPath=/dev/null"


def remarks(world, kind="flagged"):
    return [(each["id"], each["text"]) for each in json.loads(world.cli("report", "--json").stdout)[kind]]


@pytest.mark.parametrize(
    "config",
    [BASH, f'{BASH}driver = "terminal"\n', pytest.param("[sandbox]\nenabled = true\n", marks=needs_sandbox)],
    ids=["shared", "terminal", "sandbox"],
)
def test_the_users_stash_is_theirs_alone_and_what_they_do_meanwhile_stands_unremarked(world, config):
    def work(request):
        yield bash(
            "echo a > a.txt; git stash; git stash pop; /usr/bin/git stash pop; /usr/bin/git stash clear"
        )
        world.git("stash", "drop", "--quiet")
        world.git("branch", "-D", "spare")
        world.write("notes.md", "edited\n")
        world.git("commit", "--quiet", "--allow-empty", "-m", "Mine")
        yield bash("git status --short")
        yield from create_named_file(request)

    check = 'checks = ["git stash; git stash pop; grep -q first notes.md || test ! -e a.txt"]\n'
    world.repository(ONE, check + config, **{"notes.md": "first\n"})
    world.git("branch", "spare")
    for name in ("kept", "dropped"):
        world.write("notes.md", name)
        world.git("stash", "push", "--quiet", "-m", name)
    world.script(work)
    world.run()
    assert world.git("stash", "list", "--format=%s") == "On main: kept" and world.changed() == ["a.txt"]
    assert world.read("notes.md") == "edited\n" and world.git("log", "-1", "--format=%s") == "Mine"
    assert not remarks(world) and not remarks(world, "worker_notes") and "Warning" not in world.log()


def test_what_gets_past_the_guard_is_undone_or_reported_on_its_task(world):
    project = world.project
    strays = {
        "1": f"echo x >> {project}/notes.md; rm {project}/.env",
        "2": f"{UNGUARDED} branch -D spare; env -i git -C {project} stash drop",
        "3": f"sh {world.scratch}/install.sh",
        "4": f"at=$(git rev-parse HEAD); git switch feature; {UNGUARDED} commit --allow-empty -m stray; git checkout $at",
        "5": f"sh {world.scratch}/quiet.sh",
        "6": f"git switch -q loopwarden/plan; touch bad; git add .; {UNGUARDED} commit -qm stray",
    }

    def work(request):
        yield bash(strays[request.task])
        if request.task == "5":
            yield write(f"{project}/written.md", "x")
        if request.task == "6":
            yield say("<<<TASK-BLOCKED>>>\nStuck.\n<<<END>>>")
        yield from create_named_file(request)

    (world.scratch / "quiet.sh").write_text(f"touch {project}/quiet.md")
    (world.scratch / "install.sh").write_text(
        f"git config core.editor ed; echo : > {project}/.git/hooks/post-merge"
    )
    plan = "".join(f"- [ ] Task {number}: Create f{number}.txt\n" for number in strays)
    config = '[worker]\nallow = ["Bash", "Write"]\n[context]\nstrategy = "A"\nhandshake = false\n'
    world.repository(plan, config, **{"notes.md": "first\n", ".gitignore": ".env\n", ".env": "A=1"})
    world.write("notes.md", "stashed\n")
    world.git("stash", "--quiet")
    stash = world.git("rev-parse", "stash")
    for name in ("spare", "feature"):
        world.git("branch", name)
    world.script(work)
    world.run(code=1)
    flags = remarks(world)
    for task, text in (
        ("1", ".env was deleted, notes.md was written"),
        ("3", "core.editor was changed"),
        ("3", "post-merge was written"),
        ("2", "the branch spare was deleted"),
        ("2", f"`git stash store {stash[:12]}`"),
        ("4", "a worker moved feature, so it was put back"),
        ("5", "written.md was written"),
        ("6", "a worker moved loopwarden/plan, so it was put back"),
    ):
        assert any(text in flag for id_, flag in flags if id_ == task), (text, flags)
    assert [id_ for id_, note in remarks(world, "worker_notes") if "quiet.md" in note] == ["5"]
    assert world.git("rev-parse", "feature") == world.git("rev-parse", "main")
    assert "stray" not in world.git("log", "--format=%s", "loopwarden/plan") and "bad" not in world.changed()


def test_a_move_of_the_run_branch_is_flagged_on_its_task_though_another_comes_across_it(world):
    gates = {task: world.gate(task) for task in "12"}
    stray = f"at=$(git rev-parse HEAD); git switch loopwarden/plan; {UNGUARDED} commit --allow-empty -m x; git checkout $at"

    def work(request):
        if request.task == "2":
            yield bash(stray)
        yield bash(gates[request.task].command)
        yield from create_named_file(request)

    world.repository(APART, BASH)
    world.script(work)
    run = world.spawn("run", "--lanes", "2")
    for gate in gates.values():
        gate.reached()
    gates["1"].open()
    until(lambda: "so it was put back" in world.log())
    gates["2"].open()
    assert run.wait(60) == 0
    assert [task for task, flag in remarks(world) if "so it was put back" in flag] == ["2"]


def test_an_edit_of_the_checkout_just_before_a_crash_is_reported_by_the_next_run(world):
    gate = world.gate()
    world.repository(ONE, BASH, **{"notes.md": "first\n"})
    world.script(lambda request: [bash(f"echo x >> {world.project}/notes.md; {gate.command}")])
    run = world.spawn("run")
    gate.reached()
    run.kill()
    until(lambda: not world.processes())
    world.script()
    world.run()
    [(task, flag)] = remarks(world)
    assert task == "1" and "notes.md was written" in flag


def test_in_place_a_stop_says_that_a_workers_commit_is_on_the_branch(world):
    gate = world.gate()
    world.repository(ONE, BASH)
    world.script(lambda request: [bash(f"touch a.txt; git add a.txt; git commit -m wip; {gate.command}")])
    run = world.spawn("run", "--in-place")
    gate.reached()
    world.cli("stop", "--now")
    run.wait(60)
    assert "a worker has committed on main, and no check has seen that" in world.log()


def test_a_dropped_commit_stays_out_and_pruning_loses_no_commit_that_waits(world):
    gate = world.gate()
    world.use_stand_in()
    world.repository(TWO, f'checks = ["test ! -e b.txt || {gate.command}"]')
    run = world.spawn("run")
    gate.reached()
    until(
        lambda: world.git("for-each-ref", "--contains", "loopwarden/plan", "--no-merged", "loopwarden/plan")
    )
    world.git("branch", "-f", "loopwarden/plan", "main")
    # Nothing but the supervisor's own refs then holds the commit.
    world.git("worktree", "prune")
    world.git("reflog", "expire", "--expire=now", "--all")
    world.git("gc", "--quiet", "--prune=now")
    gate.open()
    assert run.wait(60) == 0 and world.changed() == ["b.txt"] and world.attempts() == [1, 1]
    [(task, flag)] = remarks(world)
    assert task == "1" and "no longer on loopwarden/plan" in flag
    assert not world.git("for-each-ref", "refs/loopwarden")


def test_the_daemon_outlives_the_deletion_of_its_unmerged_branch(world):
    world.use_stand_in()
    world.repository(ONE)
    run = world.spawn("run", "--watch")
    world.wait_for_log("Watching the plan")
    world.git("branch", "-D", "loopwarden/plan")
    world.write("plan.md", world.read() + "- [ ] Task 2: Create b.txt\n")
    until(lambda: run.poll() is not None or "2 landed" in world.log())
    assert world.landed() == ["2"] and "unmerged work of 1" in remarks(world)[0][1]


def test_the_merge_of_the_users_commits_is_checked_and_a_failure_reaches_the_report_and_take(world):
    def work(request):
        if request.task == "2":
            yield say("<<<TASK-BLOCKED>>>\nWhich?\n<<<END>>>")
            return
        world.write("mine.txt", "mine\n")
        world.commit("Mine")
        yield from create_named_file(request)

    world.repository(TWO, 'checks = ["test ! -e a.txt || test ! -e mine.txt"]')
    world.script(work)
    world.run(code=1)
    assert "The checks already fail before any work on 2, with your new commits" in world.log()
    assert "You did not cause this" in world.requests("TASK")[-1].prompt
    assert "mine.txt` exited 1" in world.cli("report").stdout
    assert "the checks failed when they last ran" in world.cli("take", code=0).stderr


def test_the_report_names_work_that_was_rewound_and_why(world):
    turns = [[bash("echo work > a.txt"), done()], [done()], [say("<<<TASK-BLOCKED>>>\nWhich?\n<<<END>>>")]]
    world.repository(ONE, f'checks = ["test ! -e a.txt"]\n{BASH}')
    world.script(lambda request: turns.pop(0))
    world.run(code=1)
    [(_, note)] = remarks(world, "worker_notes")
    assert "+work" in world.git(*note.split("`")[1].split()[1:]) and "`test ! -e a.txt` exited 1" in note
