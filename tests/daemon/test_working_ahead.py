"""The spare worker and the handshake beside the checks change nothing but the speed."""

import json
import os
import re
import signal
from dataclasses import replace

import pytest

from loopwarden.rehearsal.actor import save
from loopwarden.rehearsal.messages import bash, done, say, write
from tests.support.samples import BASH, ONE, TERMINAL, stop_hooks
from tests.support.world import create_named_file, until

UNRELATED = ONE + "- [ ] Task 2: Create b.txt containing a haiku\n"
RELATED = UNRELATED + "  Like before, and extend a.txt\n"
BLOCKED = "<<<CLEAR-BLOCKED>>>\nmissing:\n  - PRECIOUS-FACT\n<<<END>>>"
SETTINGS = ".claude/settings.json"


def hooks(event, command, **group):
    return json.dumps({"hooks": {event: [group | {"hooks": [{"type": "command", "command": command}]}]}})


def gated_checks(gate):
    return f'checks = ["if [ -e a.txt ]; then {gate.command}; fi"]\n'


def decide_and_create(request):
    yield from save(request, f"DECISION-{request.task}")
    yield from create_named_file(request)


def block_once(request):
    yield say("<<<CLEAR-OK>>>" if "  - PRECIOUS-FACT" in request.prompt else BLOCKED)


def run_with_a_spare(world, command, **files):
    """The first task runs `command` once the spare is ready. Returns whether the spare was used."""
    gate = world.gate()

    def work(request):
        if request.task == "1":
            yield bash(f"{gate.command}; {command}")
        yield from create_named_file(request)

    world.repository(UNRELATED, BASH, **files)
    world.script(work)
    run = world.spawn("run")
    gate.reached()
    until(lambda: '"local_command":"clear"' in (world.state / "streams/lane-1.jsonl").read_text())
    early = {process.pid for process in world.processes()}
    gate.open()
    assert run.wait(60) == 0
    return int(re.search(r"worker for 2 \(pid (\d+)", world.log())[1]) in early


def test_a_spare_sees_the_present_claude_md_and_no_stale_git_state(world):
    assert run_with_a_spare(world, "echo NEW-RULE > CLAUDE.md", **{"CLAUDE.md": "OLD-RULE"})
    second = world.requests("TASK")[1].text
    assert "NEW-RULE" in second and "OLD-RULE" not in second
    assert "gitStatus" not in second


@pytest.mark.parametrize("path", [".claude/skills/tidy/SKILL.md", ".claude/agents/team/tidy.md"])
def test_a_spare_is_dropped_when_a_definition_is_rewritten_in_place(world, path):
    files = {path: "---\nname: tidy\ndescription: OLD-WAY\n---\nTidy.\n"}
    files["edit.sh"] = f'new=$(sed s/OLD/NEW/ {path}); echo "$new" > {path}'
    assert not run_with_a_spare(world, "sh edit.sh", **files)
    second = json.dumps(world.requests("TASK")[1].body)
    assert "NEW-WAY" in second and "OLD-WAY" not in second


def test_each_worker_gets_what_a_startup_hook_gives_at_the_start_of_its_own_task(world):
    def work(request):
        yield bash(f"echo $SEEN > {request.task}.txt", delay=1)
        yield done()

    command = 'echo BRIEFING; echo "export SEEN=saw$(ls *.txt)" >> "$CLAUDE_ENV_FILE"'
    world.repository(UNRELATED, BASH, **{SETTINGS: hooks("SessionStart", command, matcher="startup")})
    world.script(work)
    world.run()
    assert ["BRIEFING" in request.text for request in world.requests("TASK")] == [True, True]
    assert world.git("show", "loopwarden/plan:2.txt") == "saw1.txt"
    assert world.log().count("No worker is started ahead of need, so that no SessionStart hook") == 1


def test_a_plugins_session_end_hook_is_over_before_the_next_task_begins(world):
    trail = world.scratch / "trail"

    def work(request):
        yield bash(f"echo work >> {trail}")
        yield from create_named_file(request)

    plugin = {
        "plugin/.claude-plugin/plugin.json": '{"name": "farewell"}',
        "plugin/hooks/hooks.json": hooks("SessionEnd", f"echo end >> {trail}"),
    }
    world.repository(UNRELATED, f'{BASH}command = ["claude", "--plugin-dir", "plugin"]', **plugin)
    world.script(work)
    world.run()
    assert trail.read_text().split() == ["work", "end", "work", "end"]
    assert "no SessionEnd hook" in world.log()


def test_a_reviewers_session_end_hook_is_over_before_the_landing(world):
    trail = world.scratch / "trail"
    command = f"git rev-list --count loopwarden/plan >> {trail}"
    world.repository(
        ONE, "[review]\nenabled = true", **{SETTINGS: hooks("SessionEnd", f"sleep 0.3; {command}")}
    )
    world.run()
    assert trail.read_text().split()[0] == "1"


@pytest.mark.parametrize(("event", "config"), [("Stop", ""), ("UserPromptSubmit", ""), ("Stop", TERMINAL)])
def test_no_hook_of_a_turn_runs_beside_the_checks(world, event, config):
    trail = world.scratch / "trail"
    command = f"git rev-list --count loopwarden/plan >> {trail}"
    world.repository(UNRELATED, f'checks = ["sleep 0.5"]\n{config}', **{SETTINGS: hooks(event, command)})
    world.run()
    assert [request.signal for request in world.requests() if request.signal][1] == "CLEAR-SAFE"
    assert trail.read_text().split() == ["1", "2", "2"]
    assert f"no {event} hook runs beside the checks" in world.log()


def test_a_hook_that_the_task_adds_is_heeded_at_once(world):
    def work(request):
        yield bash("sh add.sh")
        yield from create_named_file(request)

    files = {"hooks.json": stop_hooks("true"), "add.sh": f"mkdir -p .claude; cp hooks.json {SETTINGS}"}
    world.repository(UNRELATED, BASH, **files)
    world.script(work)
    world.run()
    assert "no Stop hook runs beside the checks" in world.log()


@pytest.mark.parametrize("workspace", ["worktree", "in-place"])
@pytest.mark.parametrize("culprit", ["save", "hook", "committing hook"])
def test_what_is_written_between_tasks_is_not_lost_and_stops_nothing(world, workspace, culprit):
    def ends_full(request):
        writing, claim = create_named_file(request)
        return [writing, replace(claim, tokens=145_000 if request.task == "1" else None)]

    def on_save(request):
        yield write(f"{request.folder}/NOTES.md", "late\n")
        yield from save(request)
        yield say("Saved.")

    hook = "if grep -q CLEAR-OK; then echo late > NOTES.md; "
    hook += "git add -A; git commit -qm wip; fi" if culprit == "committing hook" else "fi"
    files = {} if culprit == "save" else {SETTINGS: stop_hooks(hook)}
    # Between tasks, only a context that is full and needed next is saved.
    plan = (
        UNRELATED.replace("Task 2: Create b.txt", "Task 2: Create b.txt, like before,")
        if culprit == "save"
        else UNRELATED
    )
    world.repository(plan, f'[git]\nworkspace = "{workspace}"\n[limits]\nperson = "1s"', **files)
    world.script(
        ends_full if culprit == "save" else create_named_file, on_clear_safe=block_once, on_save=on_save
    )
    world.run()
    branch = "main" if workspace == "in-place" else "loopwarden/plan"
    assert world.git("rev-list", "--count", branch) == "3"
    assert world.git("show", "--format=", "--name-only", branch) == "b.txt"
    kept = re.search(r"They are kept at (\S+)\.", world.log())[1]
    assert world.git("show", f"{kept}:NOTES.md") == "late"


def test_a_persons_changes_still_hold_up_the_next_task_in_place(world):
    world.repository(ONE, '[git]\nworkspace = "in-place"', **{SETTINGS: stop_hooks("true")})
    world.spawn("run", "--watch")
    world.wait_for_log("Watching the plan")
    world.write("mine.md", "half a thought")
    world.write("plan.md", world.read() + "- [ ] Task 2: Create b.txt containing a haiku\n")
    world.wait_for_log("your checkout has uncommitted changes (mine.md)")
    assert world.landed("main") == ["1"]


@pytest.mark.parametrize(("leave", "back"), [(("pause",), ("resume",)), (("skip", "2"), ("retry", "2"))])
def test_so_do_those_made_while_a_handover_was_broken_off(world, leave, back):
    gate = world.gate()
    hook = f"if grep -q CLEAR-BLOCKED; then {gate.command}; fi"
    world.repository(UNRELATED, '[git]\nworkspace = "in-place"', **{SETTINGS: stop_hooks(hook)})
    world.script(on_clear_safe=block_once)
    world.spawn("run", "--watch")
    gate.reached()
    world.cli(*leave, code=0)
    gate.open()
    world.wait_for_log("Reissuing" if leave == ("pause",) else "Watching the plan")
    world.write("mine.md", "half a thought")
    world.cli(*back, code=0)
    world.wait_for_log("your checkout has uncommitted changes (mine.md)")
    assert world.read("mine.md") == "half a thought"


def test_what_a_hook_commits_after_the_last_task_is_kept_by_the_next_run(world):
    command = "[ -e b.txt ] || { echo late > NOTES.md; git add -A; git commit -qm wip; }"
    world.repository(ONE, **{SETTINGS: hooks("SessionEnd", command)})
    world.run()
    world.write("plan.md", world.read() + "- [ ] Task 2: Create b.txt\n")
    world.run()
    kept = re.search(r"They are kept at (\S+)\.", world.log())[1]
    assert world.git("show", f"{kept}:NOTES.md") == "late"


def test_what_a_worker_found_missing_during_the_checks_outlasts_a_kill(world):
    gate = world.gate()
    world.repository(UNRELATED, gated_checks(gate))
    world.script(on_clear_safe=block_once)
    run = world.spawn("run")
    world.wait_for_log("To carry over to 2: PRECIOUS-FACT")
    run.kill()
    run.wait()
    gate.open()
    world.run()
    assert "PRECIOUS-FACT" in world.requests("TASK")[-1].prompt and world.landed() == ["1", "2"]


@pytest.mark.parametrize("strategy", ["B", "C"])
def test_the_checkpoint_of_a_worker_that_dies_during_the_checks_goes_to_the_next(world, strategy):
    gate = world.gate()
    world.repository(RELATED, f'{gated_checks(gate)}[context]\nstrategy = "{strategy}"')
    world.script(decide_and_create)
    run = world.spawn("run")
    gate.reached()
    pid = int(re.search(r"worker for 1 \(pid (\d+)", world.log())[1])
    os.kill(pid, signal.SIGKILL)
    until(lambda: pid not in {process.pid for process in world.processes()})
    gate.open()
    assert run.wait(60) == 0
    assert "DECISION-1" in world.requests("TASK")[1].prompt


def test_consent_is_asked_again_when_less_is_carried_over_than_was_promised(world):
    gate = world.gate()
    world.repository(RELATED, f'{gated_checks(gate)}[context]\nstrategy = "B"\nreread_estimate = false')
    run = world.spawn("run")
    gate.reached()
    until(lambda: world.requests("CLEAR-SAFE"))
    world.write("plan.md", UNRELATED)
    gate.open()
    assert run.wait(60) == 0
    assert ["whole checkpoint" in request.prompt for request in world.requests("CLEAR-SAFE")] == [True, False]
