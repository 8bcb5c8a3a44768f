"""A night with the settings that `init` writes, and a worker that is capable and untidy."""

import json
import os

import pytest

from loopwarden.rehearsal.messages import bash, done, say, tool, write
from tests.support.samples import DRIVERS
from tests.support.sandbox import break_bubblewrap, needs_programs, needs_sandbox, program, results
from tests.support.untidy import together, untidy_worker
from tests.support.world import LOOPWARDEN, create_named_file, until

PLAN = """
### Task 1: Rename old-1.txt, and write new-1.txt and new-2.txt do=long do=half
- [ ] Go

### Task 2: Write new-3.txt
- [ ] Go
"""
FREE = '[worker]\nallow = ["Bash"]\n'


@pytest.mark.parametrize("sandbox", [pytest.param(True, marks=needs_sandbox), False])
def test_a_first_night_lands_with_nothing_denied_and_nothing_of_the_users_touched(world, sandbox):
    if not sandbox:
        break_bubblewrap(world)
    world.repository(PLAN, Makefile="test:\n\ttest -f Makefile\n", **{"old-1.txt": "old\n"})
    said = world.cli("init", code=0).stdout
    assert ("NOTHING IS CONFINED" in said, "AppArmor" in said, "Sandbox: on" in said) == (
        not sandbox,
        not sandbox,
        sandbox,
    )
    world.write("Makefile", "mine\n")
    world.git("stash", "--quiet")
    before = world.git("for-each-ref", "refs/stash", "refs/tags", "refs/heads")
    world.api.script = untidy_worker()

    summary = world.run(code=1).stdout

    assert not [text for request in world.requests() for failed, text in results(request) if failed]
    assert "Denied" not in world.log() and "Refused" not in world.log() and "Compact complete" in world.log()
    assert (
        world.git("log", "--format=%s", "main..loopwarden/plan") == "feat: add new-3.txt\nfeat: add new-1.txt"
    )
    assert world.changed() == ["moved-old-1.txt", "new-1.txt", "new-2.txt", "new-3.txt"]
    assert (
        world.git("for-each-ref", "refs/stash", "refs/tags", "refs/heads/main", "refs/heads/mine") == before
    )
    assert not (world.project / ".claude").exists()
    restored = next(r.prompt for r in world.requests("TASK") if "was compacted" in r.prompt)
    assert "| `new-2.txt` | found in git" in restored
    assert world.read().count("[x]") == 1
    report = json.loads(world.cli("report", "--json").stdout)
    assert [(task["id"], task["in_part"]) for task in report["landed"]] == [("1", True), ("2", False)]
    assert [(t["id"], t["unmet"]) for t in report["needs_you"]] == [
        ("1", ["The licence key, which only you have."])
    ]
    world.cli("report", "--html", "../night.html")
    for shown in (summary, world.cli("report").stdout, world.read("../night.html")):
        for text in (
            "new-1.txt may be misnamed",
            "Tidy the README",
            "The licence key",
            "loopwarden answer 1 TEXT",
        ):
            assert text in shown
        assert "feat: add new-3.txt" in shown


def with_hook(world, event, script, driver):
    settings = {"hooks": {event: [{"hooks": [{"type": "command", "command": script}]}]}}
    config = f'{FREE}driver = "{driver}"\n'
    world.repository(
        "- [ ] Task 1: Create a.txt\n", config, **{".claude/settings.json": json.dumps(settings)}
    )


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_claim_that_was_split_by_the_output_limit_stands_through_a_stop_hooks_question(world, driver):
    def work(request):
        yield write(f"{request.folder}/a.txt", "a")
        yield say("<<<TASK-DONE>>>\nnote: One doubt.\nsubject: Add the fi", stop_reason="max_tokens")
        yield say("le\nsummary: Added it.\n<<<END>>>")
        yield say("Nothing to add.")

    asks = """grep -q '"stop_hook_active":true' || { echo 'Anything to add?' >&2; exit 2; }"""
    with_hook(world, "Stop", asks, driver)
    world.script(work)
    assert "One doubt." in world.run().stdout.partition("Notes from")[2]
    assert "Anything to add?" in world.requests()[-1].latest and len(world.requests("TASK")) == 1
    assert world.git("log", "-1", "--format=%s", "loopwarden/plan") == "Add the file"


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_hook_that_blocks_prompts_pauses_the_run_and_costs_no_attempt(world, driver):
    mended = world.scratch / "mended"
    with_hook(
        world, "UserPromptSubmit", f"test -e {mended} || {{ echo 'Join the VPN' >&2; exit 2; }}", driver
    )
    run = world.spawn("run")
    wait = until(lambda: world.status().get("wait"))
    assert wait["kind"] == "hook" and "Join the VPN" in wait["why"] and not world.requests()
    mended.touch()
    world.cli("resume", code=0)
    assert run.wait(60) == 0 and world.attempts() == [1]
    assert "Begin this task" in world.requests("TASK")[0].prompt


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_claim_waits_for_subagents_and_none_gets_a_worktree(world, driver):
    gate, parts = world.gate(), {}

    def subagent(folder):
        yield bash(gate.command)
        yield bash("echo late > late.txt")
        yield say("Written.")

    def main(request):
        yield tool(
            "Agent",
            {"description": "d", "prompt": "NEVER", "subagent_type": "apart", "run_in_background": False},
        )
        yield tool("Agent", {"description": "d", "prompt": "SUBTASK", "isolation": "worktree"})
        gate.reached()
        yield write(f"{request.folder}/a.txt", "a")
        yield done()

    def script(request):
        if request.aside:
            return say("Title")
        part = main if request.task else subagent
        return next(parts.setdefault(part, part(request)), say("It has finished."))

    agent = "---\nname: apart\ndescription: Works apart\nisolation: worktree\n---\nWork."
    world.repository(
        "- [ ] Task 1: Create a.txt\n", f'{FREE}driver = "{driver}"\n', **{".claude/agents/apart.md": agent}
    )
    world.api.script = script
    run = world.spawn("run")
    until(lambda: (world.state / "streams/lane-1.jsonl").exists() if world.state else False)
    until(lambda: "Did the task" in (world.state / "streams/lane-1.jsonl").read_text())
    gate.open()
    assert run.wait(60) == 0
    assert world.changed() == ["a.txt", "late.txt"]
    assert not (world.project / ".claude/worktrees").exists()
    assert world.git("branch", "--format=%(refname:short)").split() == ["loopwarden/plan", "main"]


def test_a_claim_beside_a_running_command_is_questioned_once_and_a_batch_gets_one_reminder_at_most(world):
    gate = world.gate()

    def work(request):
        edits = [write(f"{request.folder}/{n}.txt", "x") for n in range(24)]
        yield together(*edits[:12], bash("echo '- Chose x' >> .checkpoints/current-task.md"))
        yield together(*edits[12:])
        yield tool("Bash", {"command": f"{gate.command}; touch built.txt", "run_in_background": True})
        yield done()
        gate.open()
        yield bash("until test -e built.txt; do sleep 0.05; done")
        yield say("Now it is built.")

    world.repository("- [ ] Make files\n", FREE)
    world.script(work)
    world.run()
    assert [request.latest.count("checkpoint has not been updated") for request in world.requests()[1:3]] == [
        0,
        1,
    ]
    assert "still running in the background" in world.requests()[4].latest and "built.txt" in world.changed()
    opening = world.requests()[0]
    assert "memory" not in opening.system.partition("You are working unattended")[0].lower()
    assert "Co-Authored-By" not in json.dumps(opening.body)


SPOILS = {
    "lock": 'touch "$(git rev-parse --git-dir)/index.lock" "$(git rev-parse --git-dir)/HEAD.lock"',
    "modes": "mkdir -p shut/in && echo x > shut/in/x && chmod 000 shut/in && chmod 555 shut .checkpoints .",
    "index": 'echo junk > "$(git rev-parse --git-dir)/index"',
    "head": 'echo junk > "$(git rev-parse --git-dir)/HEAD"',
    "link": "rm .git",
    "init": "rm .git && git init -q",
}


@needs_programs(*["setpriv"] * (os.geteuid() == 0))
def test_a_spoilt_lane_is_repaired_and_the_night_goes_on(world):
    def work(request):
        name = request.task.split("-")[1]
        yield write(f"{request.folder}/{name}.txt", "x")
        yield bash(f"sh {world.scratch}/{name}.sh")
        yield say("<<<TASK-BLOCKED>>>\nStuck.\n<<<END>>>") if name == "held" else done()

    spoils = {"held": SPOILS["modes"].replace("shut", "barred"), **SPOILS}
    for name, command in spoils.items():
        (world.scratch / f"{name}.sh").write_text(command)
    litter = "mkdir -p out/in && touch out/in/x && chmod 555 out/in"
    config = f'checks = ["{litter}"]\n[worker]\nallow = ["Bash(sh *)"]\n[context]\nstrategy = "A"\nhandshake = false\n'
    world.repository("".join(f"- [ ] Leave {name}\n" for name in spoils), config)
    world.script(work)
    # Root is not held by a folder's mode unless it gives that up.
    plain = [program("setpriv"), "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    assert world.start([*plain, *LOOPWARDEN, "run"]).wait(120) == 1
    assert world.states() == {"leave-held": "held"} | {f"leave-{name}": "done" for name in SPOILS}
    assert set(world.changed()) == {"shut/in/x", *(f"{name}.txt" for name in SPOILS)}
    assert "barred/in/x" in world.git("show", "--name-only", world.status()["tasks"][0]["shelf"])


def test_in_place_a_lock_that_no_git_holds_is_dropped(world):
    def work(request):
        yield bash("touch .git/index.lock")
        yield from create_named_file(request)

    world.repository("- [ ] Task 1: Create a.txt\n", FREE)
    world.script(work)
    world.run("--in-place")
    assert world.landed("main") == ["1"]


def test_a_lane_gets_links_and_personal_instructions_and_doctor_knows_what_reaches_it(world):
    check = "test -L node_modules/.bin/tool && node_modules/.bin/tool && test ! -L .env && grep -q A= .env"
    config = f'checks = ["{check}"]\n[git]\ncopy = ["node_modules", ".env"]\n'
    world.repository("- [ ] Create a.txt\n", config, **{".gitignore": "node_modules\n.env*\n"})
    world.write("node_modules/tool/cli", "#!/bin/sh\n")
    (world.project / "node_modules/.bin").mkdir()
    (world.project / "node_modules/.bin/tool").symlink_to("../tool/cli")
    (world.project / "node_modules/loop").symlink_to(world.project)
    (world.project / ".env").symlink_to(world.write(".env.local", "A=1\n").name)
    world.write("CLAUDE.local.md", "Call me Captain.\n")
    world.write(".claude/settings.local.json", "{}")
    world.write(".claude/skills/brew/SKILL.md", "---\nname: brew\ndescription: Brews tea\n---\nBrew.")
    world.write(".claude/rules/style.md", "Rhyme always.\n")
    warnings = [
        line
        for line in world.cli("doctor", "--no-rehearsal", code=0).stdout.splitlines()
        if "not see" in line
    ]
    assert len(warnings) == 1 and "not see .claude/rules/style.md, which" in warnings[0]
    world.run()
    opening = world.requests()[0].text
    assert ("Call me Captain" in opening, "Brews tea" in opening, "Rhyme" in opening) == (True, True, False)
    assert world.changed() == ["a.txt"]


@needs_programs("git-crypt")
def test_a_git_crypt_repository_works_in_a_lane_and_its_secrets_land_encrypted(world):
    world.repository("- [ ] Create secret-2.txt\n", 'checks = ["grep -q plain secret-1.txt"]\n')
    world.git("crypt", "init")
    world.write(".gitattributes", "secret-* filter=git-crypt diff=git-crypt\n")
    world.write("secret-1.txt", "plain\n")
    world.commit("Add a secret")
    world.run()
    assert world.git("grep", "-l", "GITCRYPT", "loopwarden/plan", "--", "secret-2.txt")
