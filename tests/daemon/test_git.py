"""Where the work goes: the run branch, the user's commits, hooks, and working in place."""

import subprocess

import pytest

from loopwarden.core.model.settings import GitSettings
from loopwarden.host.git.command import Git
from loopwarden.host.git.workspace import survey
from loopwarden.host.git.worktree import Worktree
from loopwarden.rehearsal.messages import bash, done, write
from tests.support.journals import run_folder
from tests.support.samples import BASH, ONE, TWO
from tests.support.world import create_named_file, until


def test_the_users_commits_are_merged_fast_forwarded_or_warned_about(world):
    world.use_stand_in()
    world.repository(ONE)
    world.run()
    world.write("mine.md", "mine")
    world.write("plan.md", world.read() + "- [ ] Task 2: Create b.txt\n")
    world.commit("Mine")
    assert "by a merge" in world.run().stdout and world.git("show", "loopwarden/plan:mine.md") == "mine"

    world.git("merge", "--quiet", "--no-ff", "--no-edit", "loopwarden/plan")
    world.cli("add", "Create c.txt", code=0)
    assert "by a fast-forward" in world.run().stdout

    world.write("c.txt", "different")
    world.commit("Clash")
    world.cli("add", "Create d.txt", code=0)
    assert "Warning: your new commits on main conflict" in world.run().stdout
    assert world.landed() == ["1", "2", "3", "4"]


def test_landing_waits_while_the_user_has_the_run_branch_checked_out(world):
    gate = world.gate()
    world.use_stand_in()
    world.repository(ONE, f'checks = ["test ! -e a.txt || {gate.command}"]')
    run = world.spawn("run")
    gate.reached()
    world.git("checkout", "--quiet", "loopwarden/plan")
    gate.open()
    world.wait_for_log("loopwarden/plan is checked out in")
    assert world.landed() == [] and "[ ]" in world.read()
    world.git("checkout", "--quiet", "main")
    assert run.wait(60) == 0 and world.landed() == ["1"]


def test_two_plans_with_one_name_get_two_branches(world):
    world.use_stand_in()
    world.repository(ONE, **{"docs/plan.md": "- [ ] Task 7: Create z.txt\n"})
    world.run("plan.md")
    world.run("docs/plan.md")
    first, second = world.git("branch", "--format=%(refname:short)", "--list", "loopwarden/*").split()
    assert (world.landed(first), world.landed(second)) == (["1"], ["7"])


def test_deleting_the_branch_and_unticking_starts_over(world):
    world.use_stand_in()
    world.repository(ONE)
    world.run()
    world.git("branch", "-D", "loopwarden/plan")
    world.git("checkout", "plan.md")
    assert "git no longer has its commit" in world.run().stdout and world.landed() == ["1"]


def test_a_hook_that_fails_because_it_has_formatted_a_file_costs_no_attempt(world):
    world.use_stand_in()
    world.repository("- [ ] Task 1: Create a.txt\n", "[limits]\nattempts = 1")
    world.write(".git/hooks/pre-commit", "#!/bin/sh\ngrep -q neat a.txt || { echo neat > a.txt; exit 1; }")
    world.run()
    assert world.git("show", "loopwarden/plan:a.txt") == "neat"


def test_commit_hooks_and_signing_are_honoured(world):
    world.use_stand_in()
    world.repository("- [ ] Task 1: Create a.txt do=wrong\n", "[limits]\nattempts = 1")
    hooks = world.scratch / "hooks"
    world.write(hooks / "pre-commit", "#!/bin/sh\n! git diff --cached | grep WRONG")
    world.write(hooks / "commit-msg", '#!/bin/sh\necho "Signed-off-by: Hook" >> "$1"')
    world.git("config", "core.hooksPath", str(hooks))
    assert (
        "refused (The pre-commit hook exited 1: +WRONG)" in world.run(code=1).stdout and world.landed() == []
    )

    signer = "#!/bin/sh\ncat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; echo '-----BEGIN PGP SIGNATURE-----'"
    world.git("config", "gpg.program", str(world.write(hooks / "signer", signer)))
    world.git("config", "commit.gpgSign", "true")
    world.write("plan.md", ONE)
    world.run()
    commit = world.git("cat-file", "commit", "loopwarden/plan")
    assert "gpgsig" in commit and "Signed-off-by: Hook" in commit


def test_a_check_that_rewrites_files_has_its_result_checked_and_landed(world):
    world.use_stand_in()
    seen = world.scratch / "trees"
    world.repository(ONE, f'checks = ["git write-tree >> {seen}", "test ! -e a.txt || echo tidy > a.txt"]')
    world.run()
    assert world.git("show", "loopwarden/plan:a.txt") == "tidy"
    assert seen.read_text().split()[-1] == world.git("rev-parse", "loopwarden/plan^{tree}")


def test_a_project_in_a_subfolder_works_there(world):
    world.use_stand_in()
    world.repository("unused", **{"app/loopwarden.toml": 'checks = ["test -e plan.md"]', "app/plan.md": ONE})
    world.cli("run", cwd=world.project / "app", code=0)
    assert world.changed() == ["app/a.txt"]


def test_in_place_commits_on_the_current_branch_and_never_resets_the_plan(world):
    def work(request):
        if request.task == "1":
            yield bash(
                "echo bad > a.txt; echo bad > kept.md; git commit -qam own; sed -i.bak '1s/ ]/x]/' plan.md; rm *.bak"
            )
            yield done()
        else:
            yield from create_named_file(request)

    plan = "- [ ] Task 1: Create a.txt\n- [ ] Task 3: Create b.txt [depends:2]\n- [x] Task 2: Earlier\n"
    world.repository(
        "- [ ] old\n", f'checks = ["! grep -s bad a.txt"]\n{BASH}[limits]\nattempts = 1', **{"kept.md": "k"}
    )
    world.write("plan.md", plan)
    world.script(work)
    world.run("--in-place", code=1)
    assert world.git("log", "--format=%s").splitlines() == ["Create b.txt", "Start"]
    assert world.read() == plan.replace("[ ] Task 3", "[x] Task 3") and world.read("kept.md") == "k"
    assert world.git("status", "--porcelain") == "M plan.md" and world.git("branch") == "* main"


def test_in_place_refuses_uncommitted_changes_and_keeps_a_persons_commit(world):
    def work(request):
        world.write("notes.md", "later")
        world.git("commit", "--quiet", "-m", "A person's commit", "notes.md")
        yield from create_named_file(request)

    world.repository(ONE, **{"notes.md": "first"})
    world.write("notes.md", "edited")
    assert "uncommitted changes: notes.md" in world.run("--in-place", code=2).stderr
    assert world.read("notes.md") == "edited"
    world.git("checkout", "notes.md")
    world.script(work)
    world.run("--in-place")
    assert world.git("log", "--format=%s").splitlines() == ["Create a.txt", "A person's commit", "Start"]


@pytest.mark.parametrize("has_git", [False, True], ids=["no git", "no commit"])
def test_a_folder_without_git_or_without_a_commit_works_and_says_what_is_unavailable(world, has_git):
    world.write("plan.md", TWO)
    world.write(".env", "SECRET=1")
    if has_git:
        world.git("init", "--quiet")
    out = world.run("--check", "true").stdout
    assert "unavailable" in out and "git merge" not in out
    assert world.read("b.txt") == "b.txt\n" and "[ ]" not in world.read()
    if has_git:
        assert world.landed("main") == ["1", "2"] and world.git("ls-files").split() == ["a.txt", "b.txt"]
    else:
        assert not (world.project / ".git").exists() and "landed as" not in out


def test_a_lane_that_was_deleted_is_made_again(world):
    gate = world.gate()
    world.use_stand_in()
    world.repository(ONE, f'checks = ["test ! -e a.txt || {gate.command}"]')
    run = world.spawn("run")
    gate.reached()
    run.kill()
    until(lambda: not world.processes())
    subprocess.run(["rm", "-rf", world.lane], check=True)
    gate.open()
    world.run()
    assert world.landed() == ["1"] and world.attempts() == [1]


@pytest.mark.parametrize("move", ["reset", "rebase", "unreachable"])
def test_a_lane_never_takes_back_a_submodules_new_commit(world, move):
    world.repository(ONE)
    world.git("config", "--global", "protocol.file.allow", "always")
    world.git("clone", "--quiet", ".", "../lib")
    world.git("submodule", "--quiet", "add", str(world.scratch / "lib"))
    world.commit("Add lib")
    space = survey(run_folder(world), GitSettings(), Git(world.project, world.env))
    space.establish()
    lane, base = Worktree(space, 1, ()), space.tip()
    lane.open()
    lane.git("submodule", "update", "--init")
    world.git("-C", "lib", "commit", "--quiet", "--allow-empty", "-m", "Newer")
    if move != "unreachable":
        world.git("-C", "lib", "push", "--quiet", "origin", "HEAD:refs/heads/newer")
    world.commit("Update lib")
    tip = world.git("rev-parse", "HEAD")
    if move == "rebase":
        lane.rebase(lane.commit(lane.capture(base, stage=True)[0], base, "Work"), tip)
    else:
        lane.reset(tip)
    assert lane.capture(tip)[1] == {} and (lane.top / "lib/plan.md").exists() == (move != "unreachable")


def test_a_squash_merge_counts_as_a_merge(world):
    world.use_stand_in()
    world.repository(TWO)
    world.run()
    world.git("checkout", "plan.md")
    world.git("merge", "--quiet", "--squash", "loopwarden/plan")
    world.commit("Squashed")
    world.write("a.txt", "mine")
    world.git("rm", "--quiet", "b.txt")
    world.write("plan.md", TWO + "- [ ] Task 3: Create c.txt\n")
    world.commit("Reworked")
    assert "already has all" in world.cli("report", code=0).stdout
    assert "conflict" not in world.run().stdout and world.changed() == ["c.txt"]

    world.git("checkout", "plan.md")
    world.git("merge", "--quiet", "--squash", "loopwarden/plan")
    world.commit("Squashed again")
    world.git("branch", "-D", "loopwarden/plan")
    out = world.run().stdout
    assert "[ ]" not in world.read() and not any(
        text in out for text in ("Starting", "git merge", "not found")
    )


def test_work_that_was_deleted_unmerged_is_reported_as_missing(world):
    world.use_stand_in()
    world.repository(ONE)
    world.run()
    world.git("branch", "-D", "loopwarden/plan")
    assert "The work of 1 was not found" in world.cli("report", code=0).stdout
    assert "The work of 1 was not found" in world.run("--in-place").stdout


def test_commits_on_a_detached_head_reach_the_workers(world):
    world.use_stand_in()
    world.repository(ONE)
    world.git("checkout", "--quiet", "--detach")
    world.git("branch", "loopwarden/plan")
    world.write("mine.md", "mine")
    world.commit("Mine")
    world.run()
    assert world.git("show", "loopwarden/plan:mine.md") == "mine"


def test_a_moved_project_is_told_that_its_history_stayed_behind(world):
    world.repository(ONE)
    survey(run_folder(world), GitSettings(), Git(world.project, world.env)).establish()
    world.project = world.project.rename(world.scratch / "renamed")
    assert "project/plan.md, which is gone" in world.run("--dry-run").stdout


def test_a_file_written_in_a_submodule_is_flagged(world):
    def work(request):
        yield write(f"{request.folder}/lib/x.txt", "x")
        yield from create_named_file(request)

    world.repository(ONE, **{".gitmodules": '[submodule "lib"]\npath = lib\n'})
    world.git("update-index", "--add", "--cacheinfo", f"160000,{world.git('rev-parse', 'HEAD')},lib")
    world.git("commit", "--quiet", "-m", "Add lib")
    world.script(work)
    assert "flagged: it wrote lib/x.txt, in a submodule" in world.run().stdout


def test_the_daemon_outlives_the_deletion_of_its_merged_branch(world):
    world.use_stand_in()
    world.repository(ONE)
    run = world.spawn("run", "--watch")
    world.wait_for_log("Watching the plan")
    world.git("merge", "--quiet", "loopwarden/plan")
    world.git("branch", "-d", "loopwarden/plan")
    world.write("plan.md", world.read() + "- [ ] Task 2: Create b.txt\n")
    until(lambda: run.poll() is not None or "2 landed" in world.log())
    assert world.landed() == ["1", "2"]
