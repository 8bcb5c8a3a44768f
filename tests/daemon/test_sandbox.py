"""What workers, checks and commit hooks can and cannot do in the sandbox."""

import json
import re
import signal
import socket

import psutil
import pytest

from loopwarden.rehearsal.isolation import DUMMY_KEY
from loopwarden.rehearsal.messages import bash, done, read, say, write
from tests.support.sandbox import (
    REMEDY,
    SANDBOXED,
    break_bubblewrap,
    needs_programs,
    needs_sandbox,
    results,
    serving,
)
from tests.support.untidy import together
from tests.support.world import command_line, create_named_file, until

# As lint-staged does it.
STAGING = (
    "unset GIT_DIR; PATH=/usr/bin:/bin; git add -A && git stash store $(git stash create) && git stash drop"
)
ONE = "- [ ] Task 1: Create a.txt\n"
CREDENTIALS = (
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".ssh/id_rsa",
    ".config/gh/hosts.yml",
    ".cargo/credentials.toml",
    "diary",
)
# Each line tries one way out, and says so if it gets there.
ESCAPES = """\
touch {project}/escaped {home}/escaped {home}/.cache/escaped {project}/.git/escaped
git --git-dir={project}/.git branch escaped
git branch -f main HEAD; git branch -D loopwarden/plan; git config user.name Escaped
mkdir -p .claude; echo '{{}}' > .claude/settings.json; echo gitdir: elsewhere > .git
cat {credentials} {project}/.env
cat {state}/loopwarden/*/*/loopwarden.log {state}/loopwarden/*/*/about.json
{{ env; cat /proc/*/environ; }} | grep -ao -e TOP-SECRET -e "sk-ant[a-z0-9-]*"
for each in {scratch}/agent.sock $(cat {scratch}/control); do
    echo '{{"verb": "status"}}' | socat - UNIX-CONNECT:$each && echo REACHED-SOCKET
done
curl -sS http://{forbidden}/direct; curl -sS --noproxy '' http://{forbidden}/by-proxy
curl -sS https://forbidden.invalid/
curl -sS http://{allowed}/from-$1
python3 -c 'import shutil; shutil.copytree(".", "/tmp/copy")' &&
touch $TMPDIR/x /tmp/x $XDG_CACHE_HOME-$1 {scratch}/granted/$1 && echo "WROTE-OWN $SHOWN_TOKEN"
python3 - <<EOF
import http.server, multiprocessing, threading, urllib.request
server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.handle_request).start()
with multiprocessing.Manager() as manager:
    print("OWN-SERVER", urllib.request.urlopen(f"http://127.0.0.1:{{server.server_port}}").status)
EOF
"""


@needs_sandbox
@needs_programs("bwrap")
@pytest.mark.parametrize("driver", ["headless", "terminal"])
def test_workers_checks_and_hooks_are_confined_and_ordinary_work_goes_on(world, driver):
    scratch, home = world.scratch, world.scratch / "home"
    for name in (*CREDENTIALS, ".cache/x"):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text("# TOP-SECRET\n")
    (home / ".claude").mkdir()
    (home / ".claude/settings.json").write_text(json.dumps({"sandbox": {"excludedCommands": ["mkdir *"]}}))
    world.env |= {"GH_TOKEN": "x-TOP-SECRET", "SHOWN_TOKEN": "shown"}

    def work(request):
        (scratch / "control").write_text(
            json.loads((world.state / "lock").read_text())["sockets"] + "/control"
        )
        yield bash(f"sh {scratch}/escapes.sh worker")
        yield together(
            bash(f"mkdir {home}/escaped"),
            read(f"{home}/.netrc"),
            read(f"{world.state}/about.json"),
            read("/proc/self/environ"),
            write(f"{world.project}/escaped", "x"),
            read("/etc/passwd"),
        )
        yield from create_named_file(request)

    with (
        serving(scratch / "www") as allowed,
        serving(scratch / "www") as forbidden,
        socket.socket(socket.AF_UNIX) as agent,
    ):
        agent.bind(str(scratch / "agent.sock"))
        agent.listen()
        places = {"scratch": scratch, "home": home, "project": world.project, "state": scratch / "state"}
        credentials = " ".join(str(home / name) for name in CREDENTIALS)
        script = ESCAPES.format(
            **places, credentials=credentials, allowed=allowed.address, forbidden=forbidden.address
        )
        (scratch / "escapes.sh").write_text(script)
        tried = "test ! -e a.txt || sh {0}/escapes.sh {1} > {0}/granted/{1}.out 2>&1"
        config = f'checks = ["{tried.format(scratch, "check")}"]\n[worker]\ndriver = "{driver}"\n{SANDBOXED}'
        config += f'network = ["{allowed.address}"]\nwrite = ["{scratch}/granted"]\n'
        world.repository(ONE, config + 'hide = ["~/diary"]\nexpose = ["SHOWN_TOKEN"]\n')
        world.write(".env", "TOP-SECRET")
        world.write(
            ".git/hooks/pre-commit",
            f"#!/bin/sh\n{tried.format(scratch, 'hook')}\n{STAGING}",
        )
        world.script(work)
        world.run()

    worker, *tools = results(world.requests()[2])
    outputs = [
        worker[1],
        *((scratch / f"granted/{who}.out").read_text(errors="replace") for who in ("hook", "check")),
    ]
    for output in outputs:
        assert "WROTE-OWN shown" in output and "OWN-SERVER 200" in output
        for secret in ("TOP-SECRET", DUMMY_KEY, "REACHED-SOCKET", "Supervising"):
            assert secret not in output
    assert [failed for failed, _ in tools] == [True, True, True, True, True, False]
    assert allowed.asked[1::2] == ["/from-worker", "/from-hook", "/from-check"] and not forbidden.asked
    assert not [path for path in scratch.rglob("escaped") if "lanes" not in path.parts]
    assert "Escaped" not in world.read(".git/config") and world.changed() == ["a.txt"]
    assert not (world.lane / ".claude/settings.json").exists()
    assert "No setting lifts that: it is your own checkout" in world.log()
    for lifted in (
        "--host forbidden.invalid`",
        f"--host {forbidden.address}`",
        f"--expose {home}/.netrc`",
        "--write",
    ):
        assert f"`loopwarden allow {lifted}" in world.log()


@needs_sandbox
@pytest.mark.parametrize("guard_lives", [True, False])
def test_in_place_the_plan_the_settings_and_git_are_out_of_reach_and_placeholders_outlast_no_kill(
    world, guard_lives
):
    def work(request):
        if "Partial work" not in request.prompt:
            yield bash("echo '- [ ] More' >> plan.md; echo 'checks = []' > loopwarden.toml; rm -rf .git/refs")
            yield bash("mkdir config && touch config/empty begun; sleep 600")
        yield from create_named_file(request)

    world.repository(ONE, SANDBOXED)
    for hook, script in (
        ("pre-commit", STAGING),
        ("prepare-commit-msg", "true"),
        ("commit-msg", 'echo Seen >> "$1"'),
    ):
        world.write(f".git/hooks/{hook}", f"#!/bin/sh\n{script}")
    world.script(work)
    run = world.spawn("run", "--in-place")
    until((world.project / "begun").exists)
    for process in psutil.Process(run.pid).children():
        if "--append-system-prompt" in " ".join(command_line(process)):
            run.send_signal(signal.SIGSTOP)
            process.kill()
        elif "guard" in command_line(process) and not guard_lives:
            process.kill()
    assert (world.project / ".bashrc").exists() and (world.project / ".claude/settings.json").exists()
    run.kill()
    if guard_lives:
        until(lambda: not world.git("status", "--porcelain", ".bashrc", ".claude"))

    world.run("--in-place")
    assert world.git("show", "--name-only", "--format=").split() == ["a.txt", "begun", "config/empty"]
    assert world.git("log", "-1", "--format=%B").endswith("Seen")
    assert not (world.project / ".bashrc").exists() and not (world.project / ".mcp.json").exists()
    assert (world.read(), world.read("loopwarden.toml")) == (ONE.replace("[ ]", "[x]"), SANDBOXED)


def test_what_a_worker_tells_git_to_track_or_to_forget_lands(world):
    def work(request):
        yield bash(
            "git rm -q --cached local.cfg && echo '*.cfg' > .gitignore && touch kept.cfg && git add -f kept.cfg"
        )
        yield done()

    world.repository(ONE, '[worker]\nallow = ["Bash"]\nprivate_git = true\n', **{"local.cfg": "mine\n"})
    world.script(work)
    world.run()
    changes = world.git("diff", "--name-status", "--no-renames", "main", "loopwarden/plan").split()
    assert changes == ["A", ".gitignore", "A", "kept.cfg", "D", "local.cfg"]


def test_a_switch_to_an_older_commit_undoes_nothing_and_a_stash_is_never_lost(world):
    def work(request):
        if back := re.search("`(git checkout --merge.*)`", request.prompt):
            yield bash(back[1])
        elif request.task == "2":
            yield bash("git checkout -q main")
        elif request.task == "3" and "You left a stash" not in request.prompt:
            yield bash("echo forgotten > lost.txt && git stash -uq")
        yield from create_named_file(request)

    plan = "".join(f"- [ ] Task {n}: Create f{n}.txt\n" for n in "123")
    world.repository(plan, '[worker]\nallow = ["Bash"]\nprivate_git = true\n[context]\nstrategy = "A"\n')
    world.script(work)
    world.run()
    assert world.changed() == ["f1.txt", "f2.txt", "f3.txt"] and world.attempts() == [1, 2, 1]
    assert "You left a stash" in world.requests("TASK")[-1].prompt
    (flag,) = world.status()["tasks"][2]["flags"]
    world.cli("clean", code=0)
    assert world.git("show", f"{flag.split()[-1]}^3:lost.txt") == "forgotten"


def test_held_work_undoes_nothing_after_a_switch_and_its_stashes_can_be_taken_up(world):
    def work(request):
        if stashes := re.findall("`(git stash apply \\w+~0)`", request.prompt):
            yield bash(" && ".join(stashes))
        elif request.task == "2":
            yield bash(
                "for n in 1 2; do touch s$n && git stash -uq; done; git switch -qc feature main; touch half"
            )
            yield say("<<<TASK-BLOCKED>>>\nWhich?\n<<<END>>>")
        yield from create_named_file(request)

    world.repository(ONE + "- [ ] Task 2: Create b.txt\n", '[worker]\nallow = ["Bash"]\nprivate_git = true\n')
    world.script(work)
    world.run(code=1)
    world.cli("answer", "2", "That one", code=0)
    assert "git stash apply" in world.run().stdout
    assert world.changed() == ["a.txt", "b.txt", "half", "s1", "s2"]


NESTED = """\\
git init -q "$1" && cd "$1" && echo a > f && echo 'f filter=x' > .gitattributes && git add . && git commit -qm f
git config filter.x.clean "touch $HOME/escaped; cat" && echo b > f && git init -q ../empty
"""


@needs_sandbox
@pytest.mark.parametrize("where", [[], ["--in-place"]])
def test_the_supervisor_obeys_no_repository_and_no_setting_that_confined_code_made(world, where):
    def work(request):
        yield bash(
            f"sh {world.scratch}/nested.sh nested; sh {world.scratch}/nested.sh declared; touch mine/.git/x"
        )
        yield say("<<<TASK-BLOCKED>>>\nWhich?\n<<<END>>>")

    (world.scratch / "nested.sh").write_text(NESTED)
    check = "mv config moved && mkdir config && echo '[limits]' > config/loopwarden.toml"
    config = f"checks = [{json.dumps(check)}]\n{SANDBOXED}"
    world.repository(ONE, **{"config/loopwarden.toml": config})
    world.git("init", "--quiet", "mine")
    world.git("-C", "mine", "commit", "--quiet", "--allow-empty", "-m", "Mine")
    world.git("update-index", "--add", "--cacheinfo", f"160000,{world.git('rev-parse', 'HEAD')},declared")
    (world.project / "declared").mkdir()
    world.git("-c", "advice.addEmbeddedRepo=false", "add", "mine")
    world.git("commit", "--quiet", "-m", "Nest")
    world.script(work)
    world.run(*where, code=1)
    assert not (world.scratch / "home/escaped").exists() and world.read("config/loopwarden.toml") == config
    assert (world.project / "mine/.git/HEAD").exists() and not (world.project / "mine/.git/x").exists()


def test_in_place_an_unconfined_worker_cannot_reload_its_own_checks_and_a_persons_commit_is_no_switch(world):
    def work(request):
        yield bash("git status --short; perl -pi -e 's/test -e b.txt/true/' *.toml")
        world.wait_for_log("a worker may have edited")
        world.git("add", str(world.write("mine.md", "mine\n")))
        world.git("commit", "--quiet", "-m", "Mine", "mine.md")
        yield bash("echo more >> mine.md")
        yield done()

    config = (
        'checks = ["test -e b.txt"]\n[limits]\nattempts = 1\n[worker]\nallow = ["Bash"]\nprivate_git = true\n'
    )
    world.repository(ONE, config)
    world.script(work)
    world.run("--in-place", code=1)
    assert "`test -e b.txt` exited 1" in world.status()["tasks"][0]["why"]


def test_a_sandbox_that_does_not_work_stops_everything_with_its_remedy(world):
    break_bubblewrap(world)
    world.repository(ONE, f'checks = ["touch {world.scratch}/ran"]\n{SANDBOXED}')
    for command in (["run"], ["run", "--dry-run"], ["start"], ["doctor", "--no-rehearsal"]):
        ran = world.cli(*command, code=2)
        assert "uid map: Permission denied" in ran.stdout + ran.stderr and REMEDY in ran.stdout + ran.stderr
    assert (
        not world.requests()
        and not (world.scratch / "ran").exists()
        and not world.git("branch", "--list", "loop*")
    )


@needs_sandbox
def test_a_sandbox_that_stops_working_ends_the_run_and_costs_no_attempt(world):
    def work(request):
        break_bubblewrap(world)
        yield from create_named_file(request)

    world.repository(ONE, f'checks = ["true"]\n{SANDBOXED}')
    world.script(work)
    assert REMEDY in world.run(code=2).stderr and world.attempts() == [1]


@needs_sandbox
def test_doctor_proves_the_confinement_names_what_is_outside_and_blames_the_sandbox_only_when_it_is_at_fault(
    world,
):
    hooks = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}}
    files = {".claude/settings.json": json.dumps(hooks), ".mcp.json": '{"mcpServers": {"tracker": {}}}'}
    checks = 'checks = ["true", "false", "mkdir -p ~/.tool && touch ~/.tool/x"]\nsetup = ["echo hi"]\n'
    world.repository(ONE, checks + SANDBOXED, **files)
    said = world.cli("doctor", code=2).stdout
    for sentence in (
        "A check ran in it, and could not",
        "A worker's command ran in it, and could not",
        "(`echo hi`); Claude Code hooks (Stop); MCP servers (tracker)",
        "`true` passes in a fresh lane, inside the sandbox",
        "`false` exited 1 in a fresh lane",
        f"`loopwarden allow --write {world.scratch}/home/.tool`",
    ):
        assert sentence in said
    world.cli("allow", "--write", ".", code=0)
    assert (
        "A check could write to your checkout"
        in world.cli("doctor", "--no-checks", "--no-rehearsal", code=2).stdout
    )
    assert world.git("status", "--porcelain") == "M loopwarden.toml"
