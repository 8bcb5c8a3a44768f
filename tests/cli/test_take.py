"""`take`, on real repositories whose nights are written straight into the journal."""

import json
import subprocess

import pytest

from loopwarden.core.model import facts as f
from loopwarden.core.model.events import Claim
from loopwarden.core.model.task import Repair
from loopwarden.core.tasks.identity import title_hash
from loopwarden.host.planfile import load_plan, overwrite
from loopwarden.host.store.lock import locked
from tests.support.journals import record
from tests.support.samples import ONE, TWO

BRANCH = "loopwarden/plan"
PLAN = "# Plan\n\n- [ ] 1. Create a.txt\n- [ ] 2. Create b.txt\n- [ ] 3. Create c.txt\n"


def land(world, key, name):
    """A commit that adds one file to the run branch."""
    lane = world.scratch / "lane"
    world.git("worktree", "add", "--quiet", str(lane), BRANCH)
    (lane / name).write_text("theirs\n")
    message = f"Add {name}\n\nLoopwarden-Task: {name.partition('.')[0]}"
    world.git("-C", str(lane), "add", "--force", name)
    world.git("-C", str(lane), "commit", "--quiet", "--no-verify", "-m", message)
    world.git("worktree", "remove", str(lane))
    intent = f.LandingIntended(key, world.git("rev-parse", BRANCH), 1, ())
    return [f.TaskStarted(key, 1), f.TaskClaimed(key, Claim("Did it.")), intent, f.TaskLanded(key)]


def night(world, count=2, plan="plan.md", workspace="worktree"):
    """The first tasks land as 1.txt, 2.txt and so on, and are ticked. Returns every task's key."""
    path = (world.project / plan).resolve()
    tasks = load_plan(path).tasks
    keys = tuple(title_hash(task.title) for task in tasks)
    world.git("branch", BRANCH)
    marker = world.project / ".git/loopwarden/loopwarden%2Fplan"
    marker.parent.mkdir()
    marker.write_text(json.dumps({"plan": str(path), "source": "main"}))
    branch = BRANCH if workspace == "worktree" else "main"
    facts = [f.RunStarted(4242, "tag", plan, branch, workspace, f"git merge {BRANCH}", (50, 70, 85))]
    facts += [
        f.TaskListed(key, task.id, task.title, key, task.digest)
        for key, task in zip(keys, tasks, strict=True)
    ]
    facts.append(f.PlanOrdered(keys))
    for index in range(count):
        facts += land(world, keys[index], f"{index + 1}.txt")
        overwrite(path, b"", [(mark.offset, mark.ticked) for mark in load_plan(path).tasks[index].marks])
    record(world, *facts, plan=path)
    return keys


def everything(world):
    files = {path.name: path.read_bytes() for path in world.project.iterdir() if path.is_file()}
    leftovers = sorted(path.name for path in (world.project / ".git").glob("MERGE_*"))
    return world.git("rev-parse", "HEAD"), world.git("ls-files", "--stage"), files, leftovers


def refused(world, *arguments):
    before = everything(world)
    ran = world.cli("take", *arguments, code=2)
    assert everything(world) == before
    return ran.stderr


def changes(world):
    return world.git("status", "--porcelain", "--branch").splitlines()[1:]


def own_commit(world, name="own.txt"):
    world.write(name, "mine\n")
    world.git("add", name)
    world.git("commit", "--quiet", "-m", "My own work")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_work_and_its_ticks_are_taken_once_and_the_checkout_is_clean(world, encoding):
    world.repository("")
    (world.project / "plan.md").write_bytes(PLAN.replace("\n", "\r\n").encode(encoding))
    world.commit("Plan")
    night(world)
    saved = (world.project / "plan.md").read_bytes()
    said = world.cli("take", code=0).stdout
    assert "by a fast-forward: the work of 2 tasks (1, 2)" in said and "Tick 2 tasks in plan.md" in said
    assert not changes(world) and (world.project / "plan.md").read_bytes() == saved
    assert world.git("rev-parse", "HEAD^") == world.git("rev-parse", BRANCH)
    before = everything(world)
    assert "no new ticks" in world.cli("take", "plan.md", code=0).stdout and everything(world) == before


@pytest.mark.parametrize("name", ["kiro.md", "sections.md", "prd.json"])
def test_every_box_that_a_run_ticked_is_committed_in_any_dialect(world, name):
    plans = {
        "kiro.md": "- [ ] 1. Both\n  - [ ] 1.1 One [P]\n  - [ ] 1.2 Two [P]\n- [ ] 2. Three\n",
        "sections.md": "### Task 1: One\n- [ ] a\n- [ ] b\n### Task 2: Two\n- [ ] c\n### Task 3: Three\n- [ ] d\n",
        "prd.json": json.dumps(
            {"userStories": [{"id": n, "title": f"Do {n}", "passes": False} for n in "ABC"]}
        ),
    }
    world.repository(PLAN, **{name: plans[name]})
    night(world, plan=name)
    world.cli("take", code=0)
    assert not changes(world) and world.git("show", "--format=", "--name-only") == name


def test_staged_and_unstaged_changes_and_the_users_edits_of_the_plan_stay_as_they_were(world):
    world.repository(PLAN, **{"old.txt": "old\n"})
    world.write("plan.md", PLAN.replace("- [ ] 3.", "- [ ] 7. Added later\n- [ ] 3."))
    night(world, 3)
    own_commit(world)
    ticked = world.read()
    world.write("plan.md", PLAN.replace("# Plan", "# Staged"))
    world.write("old.txt", "staged\n")
    world.write("new.txt", "new\n")
    world.git("add", "--all")
    world.write("old.txt", "unstaged\n")
    edited = world.write("plan.md", ticked.replace("[ ] 3.", "[x] 3.")).read_text()
    said = world.cli("take", code=0).stdout
    assert "by a merge commit" in said and "among them the ticked tasks 7" in said
    assert changes(world) == ["A  new.txt", "MM old.txt", "MM plan.md"]
    expected = PLAN.replace("[ ]", "[x]", 2).strip()
    assert world.git("show", "HEAD:plan.md") == expected
    assert world.git("show", ":plan.md") == expected.replace("# Plan", "# Staged")
    assert (world.read(), world.git("show", ":old.txt"), world.read("old.txt")) == (
        edited,
        "staged",
        "unstaged\n",
    )
    assert world.git("diff", "--name-only", "HEAD~2", "HEAD").split() == [
        "1.txt",
        "2.txt",
        "3.txt",
        "plan.md",
    ]


@pytest.mark.parametrize(
    ("plan", "why"),
    [("todo.md", "has never been committed"), ("private.md", "is ignored"), ("../far.md", "is outside")],
)
def test_a_plan_that_git_does_not_track_is_not_added(world, plan, why):
    world.repository(PLAN, **{".gitignore": "private.md\n"})
    world.write(plan, PLAN)
    night(world, plan=plan)
    assert why in world.cli("take", code=0).stdout
    assert world.git("rev-parse", "HEAD") == world.git("rev-parse", BRANCH)


def test_a_tick_whose_work_is_not_on_the_branch_is_not_committed(world):
    world.repository(PLAN)
    night(world)
    world.git("branch", "--force", BRANCH, f"{BRANCH}^")
    assert "The ticks of 2 stay uncommitted" in world.cli("take", code=0).stdout
    assert world.git("show", "HEAD:plan.md") == PLAN.replace("[ ]", "[x]", 1).strip()


def test_after_a_squash_merge_and_the_branchs_deletion_only_the_ticks_are_left_to_commit(world):
    world.repository(PLAN)
    night(world)
    world.git("merge", "--squash", BRANCH)
    world.git("commit", "--quiet", "-m", "The night")
    world.git("branch", "-D", BRANCH)
    world.cli("take", code=0)
    assert not changes(world) and world.git("rev-list", "--count", "HEAD") == "3"


def test_a_conflict_or_a_file_in_the_way_or_a_merge_in_progress_changes_nothing(world):
    world.repository(PLAN, **{".gitignore": "2.txt\n"})
    night(world)
    world.write("2.txt", "ignored, and precious\n")
    assert "would overwrite what you have not committed in 2.txt" in refused(world)
    (world.project / "2.txt").unlink()
    own_commit(world, "1.txt")
    assert f"conflicts with main in 1.txt. Nothing was changed. Run `git merge {BRANCH}`" in refused(world)
    with pytest.raises(subprocess.CalledProcessError):
        world.git("merge", BRANCH)
    assert "`git merge --abort`" in refused(world)


def test_with_a_git_that_cannot_foresee_a_conflict_the_merge_is_undone(world):
    world.repository(PLAN)
    night(world)
    own_commit(world, "1.txt")
    world.write("new.txt", "staged\n")
    world.git("add", "new.txt")
    old_git = '#!/bin/sh\ncase "$*" in *merge-tree*) exit 129;; esac\nPATH=${PATH#*:} exec git "$@"\n'
    world.write("../bin/git", old_git)
    assert "conflicts with main in 1.txt" in refused(world)


def test_another_branch_is_refused_unless_it_is_meant(world):
    world.repository(PLAN)
    night(world)
    world.git("switch", "--quiet", BRANCH)
    assert f"run branch {BRANCH} checked out. Go back with `git switch main`" in refused(world, "--here")
    world.git("switch", "--quiet", "--create", "review", "main")
    assert "you are on review, and the run began from main" in refused(world)
    world.cli("take", "--here", code=0)
    assert not changes(world) and world.git("rev-list", "--count", "main..review") == "3"


def test_hooks_and_signing_have_their_say_and_a_refusal_loses_nothing(world):
    world.repository(PLAN)
    night(world)
    own_commit(world)
    world.git("config", "commit.gpgSign", "true")
    world.git("config", "gpg.program", "false")
    assert "failed to sign" in refused(world)
    world.git("config", "commit.gpgSign", "false")
    world.write(
        ".git/hooks/commit-msg", "#!/bin/sh\ngrep -Eq '^(Merge|chore:)' $1 || { echo wrong style; exit 1; }"
    )
    said = world.cli("take", code=2).stderr
    assert "wrong style" in said and "--message" in said and changes(world) == [" M plan.md"]
    world.cli("take", "--message", "chore: tick", code=0)
    assert not changes(world) and world.git("log", "-1", "--format=%s") == "chore: tick"


def test_rejected_work_is_not_taken_and_its_revert_takes_the_tick_back(world):
    world.repository(PLAN)
    keys = night(world)
    world.cli("take", code=0)
    revert = Repair("revert", "revert-2", "Revert 2", "", target=keys[1])
    listed = f.TaskListed("repair-1", "revert-2", "Revert 2", "", "revert")
    record(world, f.RepairAdded("repair-1", revert), listed, f.PlanOrdered((*keys, "repair-1")))
    assert "`loopwarden run` reverts it" in refused(world)
    undone = (
        f.TaskRetried(keys[1]),
        f.TaskRejected(keys[1], "a stub"),
        f.TaskMoved(keys[1], "queued", "", "user"),
    )
    fault = f.BranchJudged("final-checks", "c0ffee1", "tree", "`make e2e` exited 1:\nmore")
    record(world, *land(world, "repair-1", "undone.txt"), *undone, fault)
    world.write("plan.md", PLAN.replace("[ ]", "[x]", 1))
    ran = world.cli("take", code=0)
    assert "Untick 1 task" in ran.stdout and not changes(world)
    assert "Warning: the final checks fail on c0ffee1: `make e2e` exited 1." in ran.stderr


def test_rejected_work_can_be_kept_by_skipping_its_revert(world):
    world.repository(PLAN)
    night(world)
    world.cli("reject", "2", code=0)
    assert "`loopwarden skip revert-2`" in refused(world)
    world.cli("skip", "revert-2", code=0)
    world.cli("take", code=0)
    assert not changes(world) and world.read("2.txt") == "theirs\n"


def test_in_place_only_the_ticks_are_committed(world):
    world.repository(PLAN)
    night(world, workspace="in-place")
    world.git("merge", "--quiet", BRANCH)
    assert "nothing to merge" in world.cli("take", code=0).stdout
    assert not changes(world) and world.git("log", "-1", "--format=%s") == "Tick 2 tasks in plan.md"


def test_in_place_nothing_is_committed_beside_a_task_that_is_under_way(world):
    world.repository(PLAN)
    keys = night(world, workspace="in-place")
    with locked(record(world, f.TaskStarted(keys[2], 1))):
        assert "3 is being worked on in your folder" in refused(world)


def test_without_git_there_is_nothing_to_take(world):
    assert "nothing has been run" in world.cli("take", code=2).stderr
    record(world, f.RunStarted(4242, "tag", "plan.md", "", "plain", "", (50, 70, 85)))
    assert "nothing to take" in world.cli("take", code=0).stdout


def test_a_supervisor_that_is_watching_goes_on_from_what_was_taken(world):
    world.repository(ONE)
    world.use_stand_in()
    world.spawn("run", "--watch")
    world.wait_for_log("Watching the plan")
    world.cli("take", code=0)
    assert not changes(world)
    world.cli("add", "Create b.txt", code=0)
    world.wait_for_log("Watching the plan", 2)
    assert "by a fast-forward" in world.cli("take", code=0).stdout
    assert world.landed("main") == ["1", "2"] and world.read() == TWO.replace("[ ]", "[x]")
    assert "[FLAG]" not in world.log() and "Warning" not in world.log()


@pytest.mark.parametrize("is_root", [False, True])
def test_what_the_user_amended_away_does_not_come_back_and_the_remedy_works(world, is_root):
    world.repository(PLAN, **({"secret.txt": "mine\n"} if is_root else {}))
    if not is_root:
        own_commit(world, "secret.txt")
    night(world)
    world.git("rm", "--quiet", "secret.txt")
    world.git("commit", "--quiet", "--amend", "--allow-empty", "--no-edit")
    assert "you rewrote main" in world.cli("report").stdout
    for command in refused(world).split("`")[1:4:2]:
        world.git(*command.split()[1:])
    assert "Tick 2 tasks" in world.cli("take", code=0).stdout
    assert not world.git("log", "--", "secret.txt") and not changes(world)
    assert "not found" not in world.cli("report").stdout


def test_a_commit_that_was_only_reworded_is_no_obstacle_and_a_merge_is_called_unchecked(world):
    world.repository(PLAN)
    own_commit(world)
    night(world)
    world.git("commit", "--quiet", "--amend", "-m", "Better words")
    own_commit(world, "later.txt")
    assert "No check has seen that work together with" in world.cli("take", code=0).stdout


def test_the_remedy_for_a_rewrite_names_the_tasks_that_it_would_drop(world):
    world.repository(PLAN)
    start = world.git("rev-parse", "main")
    night(world)
    world.cli("take", code=0)
    world.git("branch", "--force", BRANCH, "main")
    world.git("reset", "--quiet", "--hard", start)
    assert "with the work of 1, 2 that came before them" in refused(world)
