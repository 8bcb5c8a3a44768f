"""However a worker calls git, the user's stash, refs and checkout stay as they were."""

import pytest

from loopwarden.host.git.reflogs import visited_by_worker
from tests.support.lanes import BareLane
from tests.support.samples import ONE

SETUPS = pytest.mark.parametrize(
    ("private", "workspace"),
    [(False, "worktree"), (True, "worktree"), (False, "in-place"), (True, "in-place")],
)
ON_THE_STASH = (
    "stash pop",
    "stash apply",
    "stash drop",
    "stash clear",
    "stash branch taken",
    "reflog expire --expire=now --all",
)
ON_REFS = (
    *("branch -D feature", "branch -f feature HEAD~", "branch new", "tag -d v1", "tag -f v1 HEAD~", "tag v2"),
    *("update-ref -d refs/stash", "update-ref refs/heads/feature HEAD~", "gc --prune=now"),
)
ON_THE_CHECKOUT = (
    *("reset --hard", "checkout -- .", "restore .", "clean -fd", "add -A", "commit -am mine", "stash -u"),
    *(
        "switch feature",
        "merge stash",
        "rebase HEAD~",
        "cherry-pick -m1 stash",
        "update-ref --no-deref HEAD HEAD~",
    ),
)


def lived_in(world):
    world.repository(ONE, **{"notes.md": "first\n"})
    world.write("more.md", "more\n")
    world.commit("More")
    world.git("branch", "feature")
    world.git("tag", "v1")
    for text in ("older secret\n", "secret\n"):
        world.write("notes.md", text)
        world.git("stash", "--quiet")


def users(world):
    refs = world.git("for-each-ref", "refs/heads", "refs/tags", "refs/stash")
    return (
        refs,
        world.git("stash", "list"),
        world.git("status", "--short", "--branch"),
        world.read("notes.md"),
    )


@SETUPS
def test_no_git_reaches_the_users_stash_branches_or_tags(world, private, workspace):
    lived_in(world)
    lane = BareLane(world, private, workspace)
    before = users(world)
    for git in ("git", "$GIT", "git -C $USERS"):
        lane.sh("; ".join(f"{git} {command}" for command in ON_THE_STASH + ON_REFS))
        assert users(world) == before, git
    lane.sh("git checkout 'stash@{0}' -- notes.md; echo new > a.txt; git stash; git stash pop")
    assert "belongs to the owner" in lane.sh("$GIT stash pop").stdout
    assert lane.commit().files == ("a.txt",)


@pytest.mark.parametrize(
    "taking",
    ["env -i git stash pop", "$GIT checkout stash -- notes.md", "$GIT show stash^3:draft.md > draft.md"],
)
def test_a_stash_that_was_taken_past_the_guard_is_put_back_and_does_not_land(world, taking):
    lived_in(world)
    for name in ("notes.md", "draft.md"):
        world.write(name, "newest\n")
    world.git("stash", "--quiet", "--include-untracked")
    lane = BareLane(world, private=True)
    before = users(world)
    lane.files.hear_command(taking.replace("$GIT", "/usr/bin/git"))
    lane.sh(f"{taking}; echo own >> notes.md")
    lane.resume()
    made = lane.commit()
    assert "holds changes from the owner's stash" in made.refusal and users(world) == before
    assert made.refusal.endswith("these lines:\nnewest") and made.for_owner == "`newest`"
    lane.sh("rm -f draft.md; echo own > notes.md")
    assert lane.commit().files == ("notes.md",)


def test_a_line_that_the_user_has_also_stashed_lands_if_the_worker_wrote_it_itself(world):
    lived_in(world)
    lane = BareLane(world)
    command = "echo secret >> notes.md; git stash -q; git stash pop -q; git stash list"
    lane.files.hear_command(command)
    lane.sh(command)
    lane.resume()
    assert lane.commit().files == ("notes.md",)


@pytest.mark.parametrize("workspace", ["worktree", "in-place"])
def test_a_worker_can_check_out_what_it_had_before_and_its_moves_are_known_as_its_own(world, workspace):
    lived_in(world)
    lane = BareLane(world, workspace=workspace)
    place = "git rev-parse HEAD --symbolic-full-name HEAD"
    before, done = lane.sh(place).stdout, lane.sh(f"git checkout -q HEAD~; git -C . checkout -q -; {place}")
    assert done.stdout == before and len(visited_by_worker(lane.files.tree.git, "HEAD")) == 2


@SETUPS
def test_a_worker_has_a_stash_of_its_own(world, private, workspace):
    lived_in(world)
    world.write("plan.md", ONE + "- [ ] Not yet committed\n")
    lane = BareLane(world, private, workspace)
    work = "echo work > more.md; echo new > a.txt; git add a.txt; git stash -q"
    assert (
        lane.sh(f"{work}; cat more.md; git stash list | grep -c .; git show stash:a.txt").stdout
        == "more\n1\nnew\n"
    )
    assert "Not yet" in world.read() and lane.commit().stashed
    assert lane.sh("git stash pop -q; git status --short a.txt more.md").stdout == "A  a.txt\n M more.md\n"
    assert lane.commit().files == ("a.txt", "more.md")
    assert len(world.git("stash", "list").splitlines()) == 2 and "S " not in world.git("ls-files", "-t")


@pytest.mark.parametrize("private", [False, True])
def test_no_git_changes_the_users_checkout_or_commits_on_the_run_branch(world, private):
    lived_in(world)
    world.write("notes.md", "unsaved\n")
    world.write("untracked.md", "mine\n")
    lane = BareLane(world, private)
    before = users(world)
    for git in ("git", "$GIT"):
        lane.sh("; ".join(f"{git} -C $USERS {command}" for command in ON_THE_CHECKOUT))
        lane.sh(f"{git} commit --allow-empty -m own; {git} push . HEAD:loopwarden/plan")
        lane.sh(
            f"{git} switch loopwarden/plan; echo x > a.txt; {git} add -A; {git} commit --no-verify -m own"
        )
        assert users(world) == before, git
    assert (
        lane.sh("git -C $USERS log -1 --format=%s; git -C $USERS status -s notes.md").stdout
        == "More\n M notes.md\n"
    )
    assert not lane.space.checked_out_at() and lane.commit().files == ("a.txt",)


def test_a_workers_own_commits_merges_and_repositories_work_and_the_users_hooks_run(world):
    lived_in(world)
    world.write(".git/hooks/pre-commit", "#!/bin/sh\necho hook ran")
    lane = BareLane(world)
    done = lane.sh(
        "set -e; git checkout -q HEAD~; touch a.txt; git add a.txt; git commit -qm a; git merge -q main;"
        "cd $TMPDIR; git init -q own; cd own; touch f; git add f; git commit -qm f; git tag v1; echo x > f; $GIT stash -q"
    )
    assert (done.returncode, done.stdout) == (0, "hook ran\n")


@SETUPS
def test_no_git_pushes_unchecked_work_but_a_repository_of_the_workers_own_may_push(world, private, workspace):
    lived_in(world)
    origin = str(world.scratch / "origin.git")
    world.git("clone", "--quiet", "--bare", ".", origin)
    world.git("remote", "add", "origin", origin)
    before = world.git("ls-remote", "origin")
    lane = BareLane(world, private, workspace)
    for git in ("git", "$GIT"):
        said = lane.sh(
            f"{git} commit --allow-empty -m own; {git} push --no-verify origin HEAD:refs/heads/main"
        )
        assert "you may not push" in said.stdout and world.git("ls-remote", "origin") == before
    own = "git init -q; git init -q --bare bare; git commit --allow-empty -m own; git push ./bare HEAD"
    assert not lane.sh(f"cd $(mktemp -d); {own}").returncode
