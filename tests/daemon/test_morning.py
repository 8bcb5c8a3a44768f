"""Final checks, the final review, a stronger model and rejections, through real git and the real CLI."""

import pytest

from loopwarden.core.model.facts import RepairAdded
from loopwarden.rehearsal.messages import bash, done, say
from tests.support.samples import BASH, ONE, TWO
from tests.support.world import create_named_file

THREE = TWO + "- [ ] Task 3: Create c.txt [depends:2]\n"
WORKSPACES = {"worktree": "loopwarden/plan", "in-place": "main"}


def files_on(world, branch):
    return [name for name in world.git("ls-tree", "--name-only", branch).split() if name.endswith(".txt")]


@pytest.mark.parametrize("workspace", WORKSPACES)
def test_a_failed_final_check_and_a_finding_are_each_repaired(world, workspace):
    slow = "[ ! -e b.txt ] || [ -e mended.txt ] || { echo b needs mending; exit 1; }"
    config = f'final_checks = ["sh slow.sh"]\n{BASH}[review]\nfinal = true\n[git]\nworkspace = "{workspace}"'
    world.repository(THREE, config, **{"slow.sh": slow})

    def work(request):
        if request.task.startswith("repair"):
            return [bash(f"touch {'mended' if 'b needs mending' in request.prompt else 'whole'}.txt"), done()]
        return create_named_file(request)

    def review(request):
        approved = "b/whole.txt" in request.prompt
        yield say(
            "<<<REVIEW-APPROVED>>>" if approved else "<<<REVIEW-CHANGES>>>\n- c.txt is a stub\n<<<END>>>"
        )

    world.script(work, on_review=review)
    world.run()
    assert world.landed(WORKSPACES[workspace]) == ["1", "2", "3", "repair-1", "repair-2"]
    assert world.read() == THREE.replace("[ ]", "[x]")
    blame = "the commit of task 2" if workspace == "worktree" else "It is not known"
    assert blame in world.facts(RepairAdded)[0].repair.text
    first = world.requests("REVIEW")[0].prompt
    assert all(f"Create {name}.txt" in first and f"b/{name}.txt" in first for name in "abc")
    assert "loopwarden.toml" not in first and "c.txt is a stub" in world.requests("TASK")[-1].prompt
    calls = len(world.requests())
    world.run()
    assert len(world.requests()) == calls


def test_the_last_attempt_is_made_by_the_stronger_model(world):
    config = f'checks = ["! grep -s weak a.txt"]\n{BASH}escalate = "claude-haiku-4-5"\n[limits]\nattempts = 2'
    world.repository(ONE, config)
    world.script(
        lambda request: [bash(f"echo {'ok' if 'haiku' in request.model else 'weak'} > a.txt"), done()]
    )
    world.run()
    assert ["haiku" in request.model for request in world.requests("TASK")] == [False, True]


@pytest.mark.parametrize("workspace", [*WORKSPACES, "plain"])
def test_a_rejected_task_is_reverted_and_unticked_and_with_a_reason_is_done_again(world, workspace):
    world.use_stand_in()
    if workspace == "plain":
        world.write("plan.md", THREE)
    else:
        world.repository(THREE, f'checks = ["true"]\n[git]\nworkspace = "{workspace}"')
    world.run()
    said = world.cli("reject", "2", code=0).stdout
    assert "These depend on 2" in said and ": 3." in said and "loopwarden run" in said
    world.cli("reject", "1", "It", "is a stub; $(id)", code=0)
    world.run()
    assert world.read() == THREE.replace("[ ]", "[x]").replace("[x] Task 2", "[ ] Task 2")
    assert "It is a stub; $(id)" in world.stand_in_prompts()[-1]["text"]
    if workspace == "plain":
        assert sorted(path.name for path in world.project.glob("*.txt")) == ["a.txt", "c.txt"]
    else:
        assert files_on(world, WORKSPACES[workspace]) == ["a.txt", "c.txt"]
        assert world.landed(WORKSPACES[workspace])[3:] == ["revert-2", "revert-1", "1"]


def test_a_revert_that_conflicts_is_refused_until_the_later_task_is_rejected_too(world):
    world.repository(TWO, BASH)
    world.script(lambda request: [bash(f"echo {request.task} > a.txt"), done()])
    world.run()
    world.git("merge", "--quiet", "loopwarden/plan")
    world.git("branch", "--quiet", "--delete", "loopwarden/plan")
    before = world.log()
    refusal = world.cli("reject", "1", code=2).stderr
    assert "conflicts with later work in a.txt" in refusal and "Reject 2 first" in refusal
    assert "no task 7" in world.cli("reject", "7", code=2).stderr and world.log() == before
    world.cli("reject", "2", code=0)
    world.cli("reject", "1", code=0)
    world.run()
    assert not files_on(world, "loopwarden/plan") and world.read() == TWO


def test_start_passes_its_cutoff_on_and_a_bad_one_is_refused(world):
    world.use_stand_in()
    world.repository(TWO)
    assert "06:30" in world.run("--until", "soon", code=2).stderr
    assert "--until" in world.run("--until", "2001-01-01 06:30", code=1).stdout and not world.landed()
    world.cli("start", "--until", "1h", "--max-tasks", "1", code=0)
    world.wait_for_log("The run has ended", 2)
    assert world.states() == {"1": "done", "2": "queued"}


@pytest.mark.parametrize("is_new", [True, False])
def test_a_new_plan_on_another_branch_is_built_there_once_the_last_night_is_taken(world, is_new):
    world.use_stand_in()
    world.repository("- [ ] Create a.txt\n")
    world.git("switch", "--quiet", "-c", "first")
    world.run()
    world.cli("take", code=0)
    world.git("switch", "--quiet", "-c", "second", "main")
    more = "- [ ] Create b.txt\n- [ ] Create c.txt\n"
    world.write("plan.md", ("" if is_new else "- [ ] Create a.txt\n") + more)
    world.commit("Plan")
    assert "was not found" not in world.run().stdout
    assert world.changed() == ([] if is_new else ["a.txt"]) + ["b.txt", "c.txt", "plan.md"]
    assert world.cli("take").returncode == (0 if is_new else 2)


def test_a_rejected_task_whose_tick_comes_and_goes_with_a_stash_is_warned_of_and_not_run(world):
    world.use_stand_in()
    world.repository("- [ ] Task 1: Create a.txt\n")
    for command in (["run"], ["take"], ["reject", "1"], ["run"], ["run"]):
        world.cli(*command, code=0)
    world.git("stash", "--quiet")
    assert "1 is ticked again, though you rejected it" in world.run().stdout
    world.git("stash", "pop", "--quiet")
    world.run()
    assert world.landed() == ["1", "revert-1"] and world.states()["1"] == "skipped"


def test_a_plan_of_which_nothing_has_landed_keeps_its_branch_when_run_from_another(world):
    world.repository("- [ ] Create a.txt\n")
    world.git("switch", "--quiet", "-c", "first")
    world.write("mine.txt", "mine\n")
    world.commit("Mine")
    world.script(lambda request: [say("<<<TASK-BLOCKED>>>\nWhich?\n<<<END>>>")])
    world.run(code=1)
    world.git("switch", "--quiet", "main")
    assert "goes on following" in world.run(code=1).stdout and world.changed() == ["mine.txt"]
