"""Whole runs with lanes and check slots in other processes, which share no folder with the daemon."""

import json
import os
from pathlib import Path

from loopwarden.core.model import facts
from loopwarden.rehearsal.actor import save
from loopwarden.rehearsal.messages import bash, done, say, write
from tests.support.engine import TOKEN, Nodes
from tests.support.sandbox import break_bubblewrap, needs_sandbox
from tests.support.world import command_line, until

FREE = '[worker]\nallow = ["Bash"]\nprestart = false\n'
LEASE = "5s"
SIGNER = "#!/bin/sh\ncat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; echo signed at ${NODE:-home}"


def kept(world, name):
    """A file of the work that home has for lane 1."""
    ref = world.git("for-each-ref", "--format=%(refname)", "refs/loopwarden/*/+lanes/1")
    return ref and name in world.git("ls-tree", "--name-only", ref).split()


def half_way(world, gate):
    """The first worker saves after half of the task, and is then held up. The next must find both."""
    seen = []

    def task(request):
        seen.append(request)
        if len(seen) == 1:
            yield write(f"{request.folder}/first.txt", "the first half\n")
            yield from save(request, "The second half goes in second.txt.")
            yield bash(gate.command)
            yield write(f"{request.folder}/late.txt", "from a worker that was cut off\n")
        else:
            yield bash("cat first.txt installed > second.txt")
        yield done()

    def reached():
        gate.reached()
        until(lambda: any("second half" in path.read_text() for path in world.state.glob("checkpoints/*.md")))
        assert kept(world, "first.txt")

    setup = 'setup = ["echo by setup > installed"]\n'
    world.repository("- [ ] Task 1: Write both halves\n", setup + FREE, **{".gitignore": "installed\n"})
    world.script(task)
    return seen, reached


def assert_went_on(world, seen):
    assert world.landed() == ["1"] and world.changed() == ["first.txt", "second.txt"]
    assert world.git("show", "loopwarden/plan:second.txt") == "the first half\nby setup"
    assert len(seen) == 2 and "The second half goes in second.txt." in seen[1].prompt
    assert world.attempts() == [1] and not world.facts(facts.WorkerCrashed)
    assert not world.git("for-each-ref", "refs/loopwarden/")


def test_a_plan_runs_on_a_node_with_all_that_a_lane_has_at_home_though_replies_get_lost(world):
    nodes = Nodes(world)
    nodes.mark("attic", "lossy")
    nodes.set("attic", OMP_NUM_THREADS="1")
    check = 'test "$NODE$RAY_AUTH_TOKEN$OMP_NUM_THREADS" = attic && grep -q hush .env && git describe --tags'
    check += " && ! grep -s wrong b.txt"
    config = f"checks = [{json.dumps(check)}]\n{FREE}prompts = 'prompts.toml'\n[git]\ncopy = ['.env']\n"
    files = {".gitignore": ".env\n", "prompts.toml": 'checks-failed = "Our own words: $body"\n'}
    world.repository("- [ ] Task 1: Create a.txt\n- [ ] Task 2: Create b.txt\n", config, **files)
    world.write(".env", "WORD=hush\n")
    world.write(".git/hooks/commit-msg", '#!/bin/sh\necho "Hooked: $NODE$RAY_AUTH_TOKEN" >> "$1"\n')
    world.git("tag", "-a", "-m", "One", "v1")
    world.git("config", "gpg.program", str(world.write(".git/signer", SIGNER)))
    world.git("config", "commit.gpgSign", "true")

    def task(request):
        if request.task == "1":
            yield bash('echo "$NODE$RAY_AUTH_TOKEN" > a.txt; head -c 1500000 /dev/urandom > large')
        else:
            yield bash(f"echo {'right' if 'Our own words' in request.prompt else 'wrong'} > b.txt")
        yield done()

    world.script(task)
    ran = world.run()
    assert world.landed() == ["1", "2"] and world.attempts() == [1, 2]
    assert world.git("show", "loopwarden/plan:a.txt") == "attic"
    assert world.git("cat-file", "-s", "loopwarden/plan:large") == "1500000"
    commit = world.git("cat-file", "commit", "loopwarden/plan")
    assert (
        "author Rehearsal <" in commit
        and "gpgsig signed at home" in commit
        and commit.endswith("Hooked: attic")
    )
    world.git("fsck", "--strict")
    assert not world.lane.exists() and not world.slot.exists()
    assert "Lane 1 runs on attic." in ran.stdout and "Check slot 1 runs on attic." in ran.stdout
    assert "on attic" in world.cli("report").stdout and world.status()["tasks"][0]["node"] == "attic"
    assert "wrong" in (world.state / "last-failed-check-1.txt").read_text()
    assert "urandom" in (world.state / "streams/lane-1.jsonl").read_text()
    assert not list(world.state.glob("checkpoints/*")) and not list(world.state.glob("leases/*"))


def test_a_short_cut_loses_nothing_and_after_a_long_one_the_task_goes_on_elsewhere(world):
    nodes, gate = Nodes(world, LEASE), world.gate()
    seen, reached = half_way(world, gate)
    daemon = world.spawn("run")
    reached()
    nodes.mark("attic", "cut")
    world.wait_for_log("attic, does not answer")
    nodes.heal("attic")
    world.wait_for_log("attic, answers again")
    assert "lane 1 on attic, pid" in world.cli("status").stdout
    nodes.mark("attic", "cut")
    gate.open()
    until(lambda: "Lane 1 waits for attic, which does not answer" in world.cli("status").stdout)
    world.wait_for_log("Lane 1 has lost attic")
    left = [" ".join(command_line(process)) for process in nodes.processes("attic")]
    assert not [line for line in left if line and "process.guard" not in line]
    assert not list(nodes.seats("attic")[0].glob("*/lanes/1/late.txt")), "it stopped at its next tool call"
    nodes.heal("attic")
    nodes.mark("attic", "down")
    assert daemon.wait(90) == 0
    assert_went_on(world, seen)
    assert [fact.epoch for fact in world.facts(facts.LanePlaced)] == [1, 2]
    assert "it lost attic, and went on" in world.cli("report").stdout


def test_after_the_daemon_is_killed_the_next_waits_out_the_lease_and_trusts_no_folder_of_the_node(world):
    nodes = Nodes(world, LEASE)
    seen, reached = half_way(world, world.gate())
    daemon = world.spawn("run")
    reached()
    daemon.kill()
    until(lambda: not nodes.processes("attic"), what="the node's processes to end")
    Path(seen[0].folder, "late.txt").write_text("home has never heard of this\n")
    Path(seen[0].folder, ".checkpoints/current-task.md").write_text("# Task\nStale\n")
    # However long this machine took over all that.
    os.utime(world.state / "leases/1")
    assert "until its last worker's lease is over" in world.run().stdout
    assert_went_on(world, seen)
    assert seen[1].folder == seen[0].folder and len(nodes.seats("attic")) == 1


def test_a_task_moves_from_this_machine_to_a_node_and_back(world):
    gates, folders = [world.gate("home"), world.gate("away")], []

    def task(request):
        folders.append(request.folder)
        yield write(f"{request.folder}/{len(folders)}.txt", "a part\n")
        # A stop may end the command a moment before its worker, which must not take that for success.
        while len(folders) < 3:
            yield bash(gates[len(folders) - 1].command)
        yield done()

    world.repository("- [ ] Task 1: Write three parts\n", FREE)
    world.script(task)
    for gate in gates:
        daemon = world.spawn("run")
        gate.reached()
        world.cli("stop", "--now")
        assert daemon.wait(60) == 1
        if gate is gates[0]:
            Nodes(world)
    del world.env["LOOPWARDEN_CLUSTER__ADDRESS"]
    world.run()
    assert world.changed() == ["1.txt", "2.txt", "3.txt"] and world.attempts() == [1]
    assert folders[0] == folders[2] and "attic" in folders[1]
    assert not world.git("for-each-ref", "refs/loopwarden/")


def test_a_conflict_that_was_put_aside_on_one_node_is_still_one_on_the_next(world):
    nodes = Nodes(world)

    def overtaken(request):
        world.write("shared.txt", "the owner's\n")
        world.commit("Meanwhile")
        world.git("branch", "--force", "loopwarden/plan", "main")
        return [bash("echo the task > shared.txt"), done()]

    parts = [
        overtaken,
        lambda request: [say("<<<TASK-BLOCKED>>>\nWhich one?\n<<<END>>>")],
        lambda request: [
            bash("echo both > shared.txt" if "- shared.txt" in conflicts(request) else "true"),
            done(),
        ],
    ]

    def conflicts(request):
        return request.prompt.partition("## Merge conflict")[2]

    world.repository("- [ ] Task 1: Edit shared.txt\n", FREE, **{"shared.txt": "start\n"})
    world.script(lambda request: parts.pop(0)(request))
    world.run(code=1)
    assert ">>>>>>>" in world.git("show", f"{world.status()['tasks'][0]['shelf']}:shared.txt")
    nodes.mark("attic", "down")
    world.cli("retry", "1", code=0)
    world.run()
    assert world.git("show", "loopwarden/plan:shared.txt") == "both"


def test_with_lanes_at_home_a_check_whose_node_is_killed_is_run_again(world):
    nodes, gate = Nodes(world, "3s"), world.gate()
    check = f'test ! -e a.txt || test "$NODE" = basement || {gate.command}'
    world.repository(
        "- [ ] Task 1: Create a.txt\n", f"checks = [{json.dumps(check)}]\n[cluster]\nlanes = false\n"
    )
    daemon = world.spawn("run")
    gate.reached()
    nodes.kill("attic")
    until(lambda: not nodes.processes("attic"), what="the guard to end the check")
    assert daemon.wait(90) == 0
    assert "Check slot 1 has lost attic" in world.log() and "Its check is run again." in world.log()
    assert world.landed() == ["1"] and world.attempts() == [1] and not world.facts(facts.CheckFlaked)
    assert world.requests()[0].folder == str(world.lane)


def test_a_check_that_fails_names_its_node(world):
    Nodes(world)
    config = 'checks = ["test ! -e a.txt"]\n[cluster]\nlanes = false\n[limits]\nattempts = 1\n'
    world.repository("- [ ] Task 1: Create a.txt\n", config)
    assert "`test ! -e a.txt` exited 1 on attic" in world.run(code=1).stdout


@needs_sandbox
def test_the_sandbox_applies_on_a_node_and_hides_the_clusters_keys(world):
    nodes = Nodes(world)
    home = nodes.folder / "attic/home"
    (home / ".ray").mkdir()
    for name in (".ray/auth_token", "tls.key"):
        (home / name).write_text(f"{TOKEN}\n")
    (home / "harmless").write_text("readable\n")
    nodes.set("attic", RAY_TLS_SERVER_KEY=str(home / "tls.key"))
    look = "cat ~/harmless ~/.ray/auth_token ~/tls.key 2>/dev/null"
    check = f'test "$({look})" = readable && ! touch ~/by-check'
    world.repository(
        "- [ ] Task 1: Look around\n", f"checks = [{json.dumps(check)}]\n[sandbox]\nenabled = true\n"
    )
    world.script(lambda request: [bash(f"{look} > seen.txt; touch ~/by-worker; git status"), done()])
    world.run()
    assert world.git("show", "loopwarden/plan:seen.txt") == "readable"
    assert not list(home.glob("by-*"))


def test_a_cluster_that_cannot_be_used_ends_the_run_with_the_reason(world):
    nodes = Nodes(world)
    world.repository("- [ ] Task 1: Create a.txt\n", "[sandbox]\nenabled = true\n[cluster]\nwait = 0.2\n")
    break_bubblewrap(world)
    nodes.set("attic", OTHER_VERSION="0.0.9")
    assert "lane 1 cannot run on attic: it has loopwarden 0.0.9" in world.run(code=2).stderr
    nodes.mark("attic", "down")
    assert "on basement: sandbox.enabled is set, but bwrap is installed" in world.run(code=2).stderr
    nodes.mark("basement", "down")
    assert "no node was free for lane 1 within" in world.run(code=1).stdout
    world.env["LOOPWARDEN_CLUSTER__WAIT"] = "1h"
    daemon = world.spawn("run")
    world.wait_for_log("Taking up 1", 3)
    until(lambda: "Lane 1 waits for a node" in world.cli("status").stdout)
    world.cli("stop", code=0)
    assert daemon.wait(60) == 1, "a stop does not wait for a node"
    world.env["LOOPWARDEN_CLUSTER__ADDRESS"] = "/nowhere"
    assert "nothing answers at /nowhere" in world.run(code=2).stderr
    assert not world.requests() and not world.facts(facts.AttemptFailed)
