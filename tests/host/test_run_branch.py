"""What a person does to the run branch is respected and reported, and what a worker does to it is undone."""

import pytest

from loopwarden.core.model.actions import Land
from loopwarden.daemon.branch import RunBranch
from tests.support.lanes import BareLane
from tests.support.samples import ONE

BRANCH = "loopwarden/plan"
UNGUARDED = "git -c core.hooksPath=/dev/null"


def night(world):
    """Tasks 1 to 3 have landed."""
    world.repository(ONE)
    lane = BareLane(world)
    branch = RunBranch(lane.space)
    for number in "123":
        lane.sh(f"echo {number} > {number}.txt; git add .; git commit -m Task -m 'Loopwarden-Task: {number}'")
        assert not branch.land(Land(lane.sh("git rev-parse HEAD").stdout.strip(), branch.tip()))
    return lane, branch


def test_the_tip_is_gits_own_whether_the_branch_is_loose_packed_symbolic_or_gone(world):
    space = night(world)[0].space
    landed = world.git("rev-parse", BRANCH)
    assert space.tip() == landed
    world.git("pack-refs", "--all")
    assert space.tip() == landed
    world.git("branch", "--force", BRANCH, f"{BRANCH}~")
    assert space.tip() == world.git("rev-parse", f"{landed}~")
    world.git("symbolic-ref", "refs/heads/alias", "refs/heads/main")
    assert space.tip_of("alias") == world.git("rev-parse", "main")
    assert (space.tip_of("gone"), space.tip_of("loopwarden")) == ("", "")


def by_hand(world, *commands):
    world.git("switch", "--quiet", BRANCH)
    for command in commands:
        world.git(*command.split())
    world.git("switch", "--quiet", "main")


@pytest.mark.parametrize(
    ("commands", "dropped", "unchecked"),
    [
        (["reset --hard HEAD~2"], ["2", "3"], False),
        (["rebase --onto HEAD~2 HEAD~"], ["2"], True),
        (["rm 3.txt", "commit --amend --no-edit --allow-empty"], [], True),
        (["reset --soft main", "commit -m All"], [], True),
        (["branch -f main HEAD~", "reset --hard HEAD~2"], ["3"], False),
    ],
    ids=["reset", "rebase", "amend", "squash", "merged in part"],
)
def test_a_persons_rewrite_stands_and_is_reported_once_even_across_runs(world, commands, dropped, unchecked):
    lane, _ = night(world)
    by_hand(world, *commands)
    theirs, branch = world.git("rev-parse", BRANCH), RunBranch(lane.space)
    assert branch.tip() == theirs
    alerts = branch.take_alerts()
    assert [alert.tasks[0] for alert in alerts if "no longer on" in alert.text] == dropped
    assert any("did not make or check" in alert.text for alert in alerts) == unchecked
    later = RunBranch(lane.space)
    assert later.tip() == theirs and not later.take_alerts()


@pytest.mark.parametrize("move", ["commit -qam unchecked", "reset -q --hard HEAD~2"])
def test_a_workers_move_is_undone_even_after_a_crash_and_is_never_built_on(world, move):
    lane, branch = night(world)
    sound = branch.tip()
    lane.begin()
    lane.sh(f"git switch -q {BRANCH}; echo work > 1.txt; {UNGUARDED} {move}")
    moved = world.git("rev-parse", BRANCH)
    assert moved != sound == lane.files.tree.newest_base(sound)
    branch = RunBranch(lane.space)
    assert branch.land(Land(sound, moved)).moved and world.git("rev-parse", BRANCH) == sound
    [alert] = branch.take_alerts()
    assert world.git("rev-parse", alert.text.split()[-1]) == moved


def test_a_deleted_branch_begins_again_only_when_it_is_needed_and_its_work_can_be_had_back(world):
    _, branch = night(world)
    world.git("branch", "-D", BRANCH)
    assert not branch.review() and not world.git("branch", "--list", BRANCH)
    assert "begins again from main" in branch.catch_up()[0] and world.landed() == []
    [alert] = branch.take_alerts()
    world.git(*alert.text.split("`")[1].split()[1:])
    assert alert.tasks == ("1", "2", "3") and world.landed("main") == ["1", "2", "3"]


def test_nothing_lands_while_a_person_rebases_the_branch(world):
    lane, branch = night(world)
    world.git("-c", "sequence.editor=sed -i.bak 1s/pick/edit/", "rebase", "-i", "main", BRANCH)
    assert str(world.project) in branch.land(Land(lane.base, branch.tip())).obstacle


def test_a_rewrite_of_the_users_own_branch_is_warned_of_with_a_remedy_that_works(world):
    _, branch = night(world)
    world.write("oops.txt", "secret")
    world.commit("Oops")
    branch.catch_up()
    world.git("reset", "--hard", "HEAD~")
    branch.catch_up()
    [alert] = branch.take_alerts()
    world.write("plan.md", ticked := ONE.replace("[ ]", "[x]"))
    for command in alert.text.split("`")[1::2]:
        world.git(*command.split()[1:])
    assert world.changed() == ["1.txt", "2.txt", "3.txt"]
    assert world.read() == ticked and world.git("branch", "--show-current") == "main"


def test_a_renamed_branch_of_the_users_is_warned_of_once(world):
    _, branch = night(world)
    assert not branch.catch_up()
    world.git("branch", "-m", "main", "trunk")
    assert "main was renamed or deleted" in branch.catch_up()[0] and not branch.catch_up()


@pytest.mark.parametrize(
    ("command", "flags"),
    [("git checkout main -- .", ("it undoes all the work of 1 in shared.txt",)), ("echo c > shared.txt", ())],
)
def test_a_task_that_puts_a_file_back_as_the_user_has_it_is_flagged(world, command, flags):
    world.repository(ONE, **{"shared.txt": "a\n"})
    lane = BareLane(world)
    branch = RunBranch(lane.space)
    lane.sh("echo b >> shared.txt")
    assert not branch.land(Land(lane.commit().commit, lane.base))
    lane.begin()
    lane.sh(f"{command}; touch own.txt")
    assert lane.commit().flags == flags


def test_only_commits_of_the_users_that_change_files_call_for_new_checks(world):
    _, branch = night(world)
    world.git("merge", "--quiet", "--no-ff", "--no-edit", BRANCH)
    assert branch.catch_up() and not branch.take_followed()
    world.write("mine.txt", "mine")
    world.commit("Mine")
    assert branch.catch_up() and branch.take_followed() and not branch.take_followed()
