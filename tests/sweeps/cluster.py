"""Runs on Ray, with a head and two nodes in namespaces of their own: faults, refusals, and what distance costs."""

import argparse
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

from loopwarden.cluster import ray_engine
from loopwarden.core.model import facts
from loopwarden.rehearsal.actor import CHECKPOINT
from loopwarden.rehearsal.messages import bash, done, read, tool, write
from tests.support.machines import become_machine
from tests.support.ray_rig import HEAD, HOME, NODES, Rig
from tests.support.world import command_line, until
from tests.sweeps.cluster_overhead import overhead

LEASE = 20
CONFIG = """
checks = ["sh clean.sh", "test ! -e late.txt"]
[worker]
allow = ["Bash"]
[git]
lanes = 2
[sandbox]
enabled = {sandbox}
[cluster]
lease = {lease}
"""
# It fails if it finds the token or the key, or has inherited one of Ray's traps.
CLEAN = """
! {{ env; {files} }} 2>/dev/null | grep -aq -e '[{token[0]}]{rest}' -e 'PRIVATE [K]EY' -e '^RAY_' -e '^OMP_' &&
test "$(nice) $(cat /proc/self/oom_score_adj)" = "{rank}"
"""
FILES = "cat ~/.ray/* /proc/*/environ;"
HOLD = "touch held; setsid sleep 900 >/dev/null 2>&1 & until [ -e go ]; do sleep 0.1; done"


class Night:
    """Each task's first worker saves half of its work and is then held up. Any other must find that half."""

    def __init__(self, rig, world, tasks, sandbox=True):
        self._rig, self._world, self._sandbox = rig, world, sandbox
        self.first, self.second = {}, {}
        rank = subprocess.getoutput("echo $(nice) $(cat /proc/self/oom_score_adj)")
        clean = CLEAN.format(token=rig.token, rest=rig.token[1:16], files=FILES * sandbox, rank=rank)
        plan = "".join(f"- [ ] Task {n}: [P] Write both halves of part {n}\n" for n in range(1, tasks + 1))
        config = CONFIG.format(sandbox=str(sandbox).lower(), lease=LEASE)
        world.repository(plan, config, **{".gitignore": "held\ngo\n", "clean.sh": clean})
        world.script(self._work)
        self._lost = set()

    def _work(self, request):
        task = request.task
        if task in self.first:
            self.second[task] = request
        else:
            checkpoint = f"{request.folder}/{CHECKPOINT}"
            heading = "## Key Decisions Made\n"
            text = self._rig.host_of(request).seen(checkpoint).read_text()
            yield bash(f"rm -f held go; sh clean.sh && echo half > first-{task}.txt")
            yield read(checkpoint)
            yield write(checkpoint, text.replace(heading, f"{heading}- Half of {task} is done.\n"))
            self.first[task] = request
            yield tool("Bash", {"command": HOLD, "timeout": 600_000})
            if task in self._lost:
                yield bash("touch late.txt")
        yield bash(f"cat first-{task}.txt > second-{task}.txt")
        yield done()

    def _file(self, task, name):
        return self.host(task).seen(f"{self.first[task].folder}/{name}")

    def host(self, task):
        return self._rig.host_of(self.first[task])

    def held(self, daemon, *tasks):
        """Waits until these are half done, and home has their checkpoints."""

        def reached():
            assert daemon.poll() is None, "the run has ended"
            if all(task in self.first and self._file(task, "held").exists() for task in tasks):
                saved = "".join(path.read_text() for path in self._world.state.glob("checkpoints/*.md"))
                return all(f"Half of {task}" in saved for task in tasks)
            return False

        until(reached, 300, f"tasks {tasks} to be half done")

    def lose(self, host, *tasks):
        lost = {task for task in tasks if host in (None, self.host(task))}
        self._lost |= lost
        return lost

    def release(self, *tasks):
        for task in tasks:
            self._file(task, "go").touch()

    def assert_finished(self):
        world, tasks = self._world, sorted(self.first)
        assert sorted(world.landed()) == tasks and world.read().count("[x]") == len(tasks)
        assert world.attempts() == [1] * len(tasks) and not world.facts(facts.WorkerCrashed)
        assert world.changed() == [f"{half}-{task}.txt" for half in ("first", "second") for task in tasks]
        assert {world.git("show", f"loopwarden/plan:{name}") for name in world.changed()} == {"half"}
        assert self.second.keys() == self._lost
        assert all(f"Half of {task} is done." in request.prompt for task, request in self.second.items())
        assert not any(self._rig.token in request.text for request in world.requests())
        self._rig.assert_no_orphan()


def kill_daemon(rig, world, daemon):
    running = [line for host in rig.hosts.values() for line in host.ours()]
    assert "sleep 900" in running and any("claude" in line for line in running), running
    daemon.send_signal(signal.SIGKILL)
    # Sooner than the lease would end them.
    seconds = rig.assert_no_orphan(seconds=LEASE * 0.75)
    try:
        until(lambda: not world.processes(), 10, "the end of every process at home")
    except AssertionError as error:
        error.add_note(f"Left: {[(each.cmdline(), each.status()) for each in world.processes()]}")
        raise
    return f"the daemon was killed, and {len(running)} processes on the nodes ended in {seconds:.1f} s"


def short(rig):
    with rig.project() as world:
        night = Night(rig, world, 3)
        daemon = world.spawn("run")
        night.held(daemon, "1", "2")
        night.release("1", "2")
        night.held(daemon, "3")
        until(lambda: len(world.landed()) == 2, what="two landings")
        assert {fact.node for fact in world.facts(facts.LanePlaced)} == set(NODES)
        assert (
            world.git("show", "loopwarden/plan:second-1.txt", "loopwarden/plan:second-2.txt") == "half\nhalf"
        )
        yield "two tasks landed from two nodes, and no worker or check found the token"
        yield kill_daemon(rig, world, daemon)


def faults(rig):
    with rig.project() as world:
        night = Night(rig, world, 6)
        daemon = world.spawn("run")
        night.held(daemon, "1", "2")
        host = night.host("1")
        outside = subprocess.run(host.command(f"sh {night.first['1'].folder}/clean.sh"), env=host.env)
        assert outside.returncode, "outside the sandbox, the search for the token must find it"
        assert not Path(night.first["1"].folder).exists() and not host.seen(world.project).exists()

        lost, began = night.lose(host, "1", "2"), time.monotonic()
        host.kill()
        night.release(*{"1", "2"} - lost)
        until(lambda: lost <= night.second.keys(), 300, "the tasks to go on")
        yield f"{host.name} was killed, and its work went on elsewhere {time.monotonic() - began:.0f} s later"
        night.held(daemon, "3", "4")
        rig.start_nodes(host.name)

        host = night.host("3")
        lost, began = night.lose(host, "3", "4"), time.monotonic()
        host.cut()
        night.release("3", "4")
        seconds = rig.assert_no_orphan(host, seconds=LEASE + 10)
        assert not lost & night.second.keys(), "two workers had one task"
        until(lambda: world.log().count(f"has lost {host.name}") >= len(lost), what="the lease's end")
        host.heal()
        until(lambda: lost <= night.second.keys(), 300, "the tasks to go on")
        yield (
            f"{host.name} was cut off: its processes ended after {seconds:.0f} s, the cut healed, "
            f"and its work went on {time.monotonic() - began:.0f} s after the cut"
        )

        night.held(daemon, "5", "6")
        night.lose(None, "5", "6")
        yield kill_daemon(rig, world, daemon)
        assert world.spawn("run").wait(300) == 0
        night.assert_finished()
        assert re.search(r"on node\d", world.cli("report").stdout)
        yield "6 tasks landed once each, at the first attempt, with nothing late, no orphan and no token found"
    # One that Ray has declared dead does not come back by itself.
    host.kill()
    rig.start_nodes(host.name)


def offline(rig):
    """Home loses the network for longer than the lease, and its connection does not survive that."""
    with rig.project() as world:
        night = Night(rig, world, 2)
        daemon = world.spawn("run")
        night.held(daemon, "1", "2")
        night.lose(None, "1", "2")
        subprocess.run(["ip", "route", "add", "blackhole", HEAD], check=True)
        seconds = rig.assert_no_orphan(seconds=LEASE + 10)
        (relay,) = (each for each in world.processes() if ray_engine.__name__ in command_line(each))
        relay.kill()
        world.wait_for_log("waits for a free node", world.log().count("waits for a free node") + 1)
        subprocess.run(["ip", "route", "delete", "blackhole", HEAD], check=True)
        assert daemon.wait(400) == 0
        night.assert_finished()
        yield f"the nodes ended their work after {seconds:.0f} s, and the same daemon connected again and finished"


def head(rig):
    """The head dies for good, and takes the cluster with it."""
    with rig.project() as world:
        night = Night(rig, world, 2)
        world.env["LOOPWARDEN_CLUSTER__WAIT"] = "40s"
        daemon = world.spawn("run")
        night.held(daemon, "1", "2")
        night.lose(None, "1", "2")
        began = time.monotonic()
        rig.head.kill()
        seconds = rig.assert_no_orphan(seconds=LEASE + 10)
        assert daemon.wait(300) == 1 and not world.landed()
        said = world.log().rpartition("The run has ended")[2].splitlines()[0]
        yield f"the nodes ended their work after {seconds:.0f} s, and the run after {time.monotonic() - began:.0f} s{said}"
        for host in rig.hosts.values():
            host.kill()
        rig.start_head()
        rig.start_nodes(*NODES)
        assert world.spawn("run").wait(300) == 0
        night.assert_finished()
        yield "on a new cluster, 2 tasks landed once each, at the first attempt"


def joined(rig):
    """With the sandbox off, only the guard can end what a worker's command left running."""
    with rig.project(rig.join()) as world:
        night = Night(rig, world, 2, sandbox=False)
        daemon = world.spawn("run")
        night.held(daemon, "1", "2")
        night.lose(None, "1", "2")
        yield kill_daemon(rig, world, daemon)
        assert world.spawn("run").wait(300) == 0
        night.assert_finished()
        yield "2 tasks landed once each, at the first attempt"


def refusals(rig):
    with rig.project() as world:
        Night(rig, world, 1)
        good = dict(world.env)

        def refused(what, words, code=2, **variables):
            began, world.env = time.monotonic(), good | variables
            ran = world.run(code=code)
            world.env = good
            assert words in ran.stdout + ran.stderr, ran.stdout + ran.stderr
            # Ray's own lines would be on stderr.
            assert ran.stderr.count("\n") <= 1 and rig.token not in ran.stdout + ran.stderr, ran.stderr
            said = next(line for line in (ran.stderr + ran.stdout).splitlines() if words in line)
            return f"{what}, after {time.monotonic() - began:.0f} s: {said}"

        found = world.cli("doctor", "--no-rehearsal", code=0).stdout
        assert all(re.search(rf"ok +cluster +{name} is ready.* The checks pass", found) for name in NODES), (
            found
        )
        assert "room for 2 lanes and 2 check slots" in found, found
        yield from (line for line in found.splitlines() if " cluster " in line)

        brief = {"LOOPWARDEN_CLUSTER__WAIT": "5s"}
        yield refused("a wrong token", "RAY_AUTH_TOKEN is wrong", RAY_AUTH_TOKEN="not-the-token")
        (world.scratch / "home/.ray/auth_token").unlink()
        yield refused("a missing token", "auth_token is wrong or missing", RAY_AUTH_TOKEN="")
        yield refused("a client without TLS", "same TLS settings", RAY_USE_TLS="0", **brief)
        closed = {"LOOPWARDEN_CLUSTER__ADDRESS": f"ray://{HEAD}:9"}
        yield refused("a closed port", "cannot be reached", **closed, **brief)

        (world.scratch / "sitecustomize.py").write_text(
            "import sys\nif 'loopwarden.cluster.ray_engine' in sys.orig_argv:\n"
            "    import ray\n    ray.__version__ = '2.0.0'"
        )
        yield refused("another version of Ray", "this machine Ray 2.0.0", PYTHONPATH=str(world.scratch))

        shadows = [host.seen(host.env["PYTHONPATH"]) / "loopwarden.py" for host in rig.hosts.values()]
        for shadow in shadows:
            shadow.parent.mkdir(exist_ok=True)
            shadow.touch()
        yield refused("a node without loopwarden", "loopwarden is missing on node", code=1)
        for shadow in shadows:
            shadow.unlink()

        for host in rig.hosts.values():
            host.cut()
        yield refused("a cluster with no node", "no node was free", code=1, LOOPWARDEN_CLUSTER__WAIT="40s")
        assert not world.requests()


def main():
    parts = {part.__name__: part for part in (short, faults, offline, head, joined, overhead, refusals)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(parts)}; by default all but the first")
    names = parser.parse_args().names or list(parts)[1:]
    if unknown := set(names) - parts.keys():
        parser.error(f"there is no part called {unknown.pop()}")
    become_machine("home", HOME)
    began, rig = time.monotonic(), Rig()
    rig.start_nodes(*NODES)
    print(
        f"Ray started in {time.monotonic() - began:.0f} s. The model is scripted, and the machines are namespaces."
    )
    # The last part leaves the cluster with no node.
    for name in sorted(names, key=list(parts).index):
        for line in parts[name](rig):
            print(f"{name}: {line}")
    print(f"All passed in {time.monotonic() - began:.0f} s.")


if __name__ == "__main__":
    sys.exit(main())
