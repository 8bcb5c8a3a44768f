"""Work that would harm the user or fail elsewhere goes back, and the next task finds its lane sound."""

import pytest

from loopwarden.core.model.actions import Stack
from loopwarden.host.git.stacking import stack
from tests.support.lanes import BareLane
from tests.support.samples import ONE

MARKERS = r"printf '<<<<<<< HEAD\na\n=======\nb\n>>>>>>> other\n'"
UNFIT = {
    "ln -s $USERS/node_modules node_modules": "node_modules is a link to /",
    "ln -s $USERS checkout": "checkout is a link to /",
    "ln -s $PWD/f.txt link": "an absolute path",
    "ln -s ../../x src/link": "outside the repository",
    "ln -s .. src/up; ln -s src/up/.. link": "link is a link to src/up/.., which is outside",
    "ln -sf /etc/hostname f.txt": "an absolute path",
    "ln -s .git/config link": "never committed",
    "ln -s src node_modules": "would replace what the owner keeps at node_modules",
    "echo theirs > .env; git add -f .env": "would replace what the owner keeps at .env",
    ": > .gitignore; mkdir data; echo x > data/my.db": "keeps at data/my.db",
    "mkdir draft; touch draft/x": "draft/x would replace what the owner keeps at draft",
    "rm -r src; touch src": "keeps at src",
    'echo "open($PWD/f.txt)" >> src/a': "src/a holds the path of your working folder",
    "touch F.TXT": "F.TXT and f.txt differ only by case",
    "mkdir Src; touch Src/b": "Src and src differ",
    r"touch é $(printf 'e\314\201')": "differ only",
    f"{MARKERS} >> f.txt": "f.txt has conflict markers",
}
FIT = (
    "ln -s ../f.txt src/link; ln -s src also",
    "git mv f.txt F.txt",
    "echo mine > draft",
    "mkdir data; touch data/.keep; git add -f data/.keep",
    f"{MARKERS} > sample; echo 'sample conflict-marker-size=32' > .gitattributes",
    "echo more >> sample.md",
    "git revert --no-commit HEAD",
)
DIVERGE = "echo 1 > f.txt; git commit -qam 1; one=$(git rev-parse HEAD); git checkout -q HEAD~; echo 2 > f.txt; git commit -qam 2"
HALF_DONE = {
    "git rebase $one": "rebase",
    "git rebase --apply $one": "rebase",
    "git merge $one; echo 3 > f.txt": "merge",
    "git cherry-pick $one": "cherry-pick",
    "git format-patch -1 --stdout $one | git am": "am",
    "git bisect start": "bisect",
}


def project(world):
    sample = "<<<<<<< HEAD\n=======\n>>>>>>> x\n"
    files = {
        ".gitignore": ".env\ndata/\nnode_modules/\n*.log\n",
        "f.txt": "f\n",
        "src/a": "a\n",
        "sample.md": sample,
    }
    world.repository(ONE, **files)
    world.write("landed.txt", "landed\n")
    world.commit("Landed")


def test_a_harmful_tree_is_refused_with_its_reason_and_a_like_one_is_not(world):
    project(world)
    for name in (".env", "data/my.db", "node_modules/x/y.js", "draft", "src/run.log"):
        world.write(name, "mine\n")
    lane = BareLane(world)
    for command, reason in (UNFIT | dict.fromkeys(FIT, "")).items():
        if "differ" in reason and (world.project / "PLAN.MD").exists():
            # A disk that ignores case cannot hold both.
            continue
        lane.sh(command)
        made = lane.commit()
        assert reason in made.refusal and bool(made.commit) != bool(reason), (command, made.refusal)
        lane.put_away()


def test_the_owner_is_told_what_only_they_can_mend(world):
    project(world)
    world.write("draft", "mine\n")
    lane = BareLane(world)
    lane.sh("echo theirs > draft")
    made = lane.commit()
    assert made.for_owner.startswith("move your own draft away")
    assert made.refusal.splitlines()[0].endswith("which git does not track.")
    world.write(".git/hooks/pre-commit", "#!/bin/sh\necho Linting\n.venv/bin/python -m lint")
    said = lane.commit().for_owner
    assert said.startswith("pre-commit: ") and ".venv/bin/python" in said and "git.copy" in said


def test_markers_may_be_what_the_task_asks_for_but_never_those_that_git_left(world):
    project(world)
    lane = BareLane(world, text="Add a sample of a conflict")
    lane.sh(f"{MARKERS} > sample")
    assert lane.commit().commit
    lane.sh("echo 1 > f.txt; git stash; echo 2 > f.txt; git commit -am 2; git stash pop; git stash drop")
    assert lane.commit().refusal.startswith("f.txt has conflict markers")


@pytest.mark.parametrize(
    ("private", "workspace"), [(False, "worktree"), (True, "worktree"), (False, "in-place")]
)
def test_a_half_done_operation_is_refused_and_the_next_task_finds_none(world, private, workspace):
    project(world)
    lane = BareLane(world, private, workspace)
    for command, verb in HALF_DONE.items():
        lane.sh(f"{DIVERGE}; {command}")
        assert lane.commit().refusal.startswith(f"A git {verb} is half done"), command
        assert lane.put_away().ref
        assert (
            lane.begin().base
            == world.git("rev-parse", "main")
            == lane.sh("git rev-parse HEAD").stdout.strip()
        )
        assert lane.sh("git status | tail -n +2").stdout == "nothing to commit, working tree clean\n", command


@pytest.mark.parametrize("git", ["git", "$GIT"])
@pytest.mark.parametrize("workspace", ["worktree", "in-place"])
def test_going_back_in_history_undoes_no_landed_work(world, git, workspace):
    project(world)
    lane = BareLane(world, True, workspace)
    lane.sh(f"{git} reset --hard HEAD~; touch new.txt")
    refusal = lane.commit().refusal
    assert "would undo landed work in landed.txt" in refusal
    lane.sh(refusal.split("`")[1].replace("git", git, 1))
    assert lane.commit().files == ("new.txt",)


@pytest.mark.parametrize("private", [False, True])
@pytest.mark.parametrize(
    "hiding",
    [
        "git update-index --assume-unchanged f.txt; git update-index --skip-worktree src/a; rm src/a",
        "git sparse-checkout set --sparse-index none; git config --worktree core.fileMode false",
    ],
    ids=["bits", "sparse"],
)
def test_what_a_worker_hid_from_git_lands_or_is_kept_and_the_next_task_sees_all(world, private, hiding):
    project(world)
    lane = BareLane(world, private)
    work = f"{hiding}; echo work > f.txt; touch kept.log; git add --sparse -f kept.log"
    lane.sh(work)
    assert world.git("diff", "--name-only", "main", lane.put_away().ref).split() == ["f.txt", "kept.log"]
    lane.begin()
    assert lane.sh("git ls-files -v | grep -v ^H; cat src/a; git config core.fileMode").stdout == "a\ntrue\n"
    lane.sh(work)
    assert lane.commit().files == ("f.txt", "kept.log")


def test_a_submodule_at_a_commit_that_only_the_lane_has_is_refused(world):
    project(world)
    world.git("config", "--global", "protocol.file.allow", "always")
    world.git("clone", "--quiet", ".", "../lib")
    world.git("submodule", "--quiet", "add", str(world.scratch / "lib"))
    world.commit("Add lib")
    lane = BareLane(world)
    lane.sh("git submodule update --init; git -C lib commit --allow-empty -m local")
    assert "The submodule lib is at a commit that its remote lacks" in lane.commit().refusal
    lane.sh("git -C lib checkout HEAD~2")
    assert lane.commit().files == ("lib",)


def test_a_task_whose_kept_work_was_deleted_is_said_to_start_without_it(world):
    project(world)
    lane = BareLane(world)
    lane.sh("touch new.txt")
    ref = lane.put_away().ref
    world.git("gc", "--quiet", "--prune=now")
    assert not lane.begin(ref).notes and (lane.top / "new.txt").exists()
    lane.put_away()
    world.git("update-ref", "-d", ref)
    assert "starts without its earlier work" in lane.begin(ref).notes[-1]


@pytest.mark.parametrize("private", [False, True])
def test_commits_that_a_worker_switched_away_from_are_kept_too(world, private):
    project(world)
    lane = BareLane(world, private)
    commit = "touch side.txt; git add .; git commit -m side"
    lane.sh(f"{commit}; git commit --amend -m again")
    assert not lane.put_away().commits
    lane.sh(f"{commit}; git checkout HEAD~")
    [ref] = lane.put_away().commits
    world.git("gc", "--quiet", "--prune=now")
    assert world.git("diff", "--name-only", "main", ref) == "side.txt"


@pytest.mark.parametrize(("name", "stacks"), [("docs/a", False), ("Docs/b", True)])
def test_the_queue_builds_no_commit_on_one_that_spells_a_name_another_way(world, name, stacks):
    project(world)
    lane, commits = BareLane(world), []
    for path in ("Docs/a", name):
        lane.sh(f"mkdir $(dirname {path}); touch {path}")
        commits.append(lane.commit().commit)
        lane.put_away()
    assert bool(stack(lane.space, Stack(commits[1], lane.base, commits[0])).commit) == stacks


def test_a_new_script_is_executable_even_if_the_users_git_ignores_modes(world):
    project(world)
    world.git("config", "core.fileMode", "false")
    lane = BareLane(world)
    lane.sh("touch run.sh plain.txt; chmod +x run.sh f.txt")
    listing = world.git("ls-tree", lane.commit().commit).splitlines()
    assert [line.split()[-1] for line in listing if line.startswith("100755")] == ["run.sh"]
