"""A state folder whose path has a space, as on macOS."""

import json
import stat

import pytest

from loopwarden.rehearsal.messages import bash, write
from tests.support.samples import BASH, ONE, TWO
from tests.support.sandbox import SANDBOXED, needs_sandbox, results
from tests.support.world import LOOPWARDEN, create_named_file, until

# As in a Makefile that has $(CURDIR), or that finds a program or a cache.
UNQUOTED = "ls -d $PWD $(command -v git) ${GOPATH:+$(dirname $GOPATH)}"


def move_state(world, name="Application Support"):
    """Through a link, as /var is on macOS. `world.state` goes on working."""
    (world.scratch / "state").rename(world.scratch / name)
    (world.scratch / "state").symlink_to(name)
    return world.scratch / "home/.local/state/loopwarden-lanes"


def worktrees(world):
    lines = world.git("worktree", "list", "--porcelain").splitlines()
    return [line.removeprefix("worktree ") for line in lines if line.startswith("worktree ")][1:]


@pytest.mark.parametrize(
    ("name", "config"),
    [
        ("Ann's(old)", BASH + 'driver = "terminal"\n'),
        pytest.param("Application Support", SANDBOXED, marks=needs_sandbox),
    ],
)
def test_lanes_and_slots_get_a_plain_path_that_the_sandbox_and_clean_know(world, name, config):
    home = move_state(world, name)
    (home / "another-project").mkdir(parents=True)
    (home / "another-project/.env").write_text("OF-ANOTHER-PROJECT")

    def work(request):
        yield bash(UNQUOTED)
        yield bash(f"cat {home}/another-project/.env")
        yield from create_named_file(request)

    world.repository(ONE, f"checks = {json.dumps([UNQUOTED])}\n{config}")
    world.script(work)
    world.run()
    (failed, said), (hidden, _), _ = results(world.requests()[-1])
    assert not failed, said
    assert hidden == (config == SANDBOXED) and world.changed() == ["a.txt"]
    (annex,) = home.glob("project-*")
    assert sorted(worktrees(world)) == [f"{annex}/lanes/1", f"{annex}/lanes/101"]
    assert stat.S_IMODE(annex.stat().st_mode) == 0o700 and "Warning" not in world.log()
    assert "removed lane 1" in world.cli("clean", code=0).stdout and not worktrees(world)
    world.cli("clean", "--all", code=0)
    assert [path.name for path in home.iterdir()] == ["another-project"]


def test_a_lane_in_the_state_folder_stays_while_it_holds_work_and_then_moves(world):
    def work(request):
        if request.task == "1" and "Partial work" not in request.prompt:
            yield write(f"{request.folder}/half.txt", "half")
            yield bash(gate.command)
        yield from create_named_file(request)

    # With no annex to go to, the first run leaves its lanes where release 0.1 put them.
    gate, home = world.gate(), move_state(world)
    world.repository(TWO, f'checks = ["true"]\n{BASH}')
    world.script(work)
    world.env["PYTHONPATH"] = str(world.scratch)
    (world.scratch / "sitecustomize.py").write_text(
        "from loopwarden.host.store import places; places._annex_homes = list"
    )
    run = world.start([*LOOPWARDEN, "run"])
    gate.reached()
    run.kill()
    until(lambda: not world.processes())
    del world.env["PYTHONPATH"]
    old = world.lane.resolve()
    assert str(old) in worktrees(world) and " " in str(old)
    assert f"would keep lane 1 ({old})" in world.cli("clean", "--dry-run", code=0).stdout

    ran = world.run("--check", "ls -d $PWD", "--max-tasks", "1", code=1)
    assert f"Lane 1 stays at {old}, since task 1 was interrupted in it" in ran.stdout
    assert world.changed() == ["a.txt", "half.txt"]
    world.run("--check", "ls -d $PWD")
    assert world.landed() == ["1", "2"] and world.requests()[-1].folder.startswith(str(home))
    assert all(path.startswith(str(home)) for path in worktrees(world)) and not old.exists()
