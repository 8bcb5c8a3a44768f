"""Context in mid-task: what the API receives after each kind of cycle. The rules are in tests/core."""

import itertools
import re
from dataclasses import replace

import pytest

from loopwarden.core.model.facts import ContextActed, ContextMeasured, WaitBegan
from loopwarden.rehearsal.messages import bash, done, error, read, say, tool, write
from tests.support.parts import fill_once, saving
from tests.support.samples import BASH, DRIVERS, ONE
from tests.support.world import create_named_file

BY_COMMAND = '[context]\nclear_by = "command"\n'
TOO_LONG = error(400, "prompt is too long: 300000 tokens > 200000 maximum")


def compactions(world):
    return [request for request in world.requests() if request.compaction]


def cycles(world):
    return [fact.action for fact in world.facts(ContextActed)]


def signals(world):
    return [request.signal for request in world.requests() if request.signal and not request.compaction]


def test_a_compaction_and_then_a_clear_each_drop_the_output_and_keep_the_decisions(world):
    turns = iter(
        [
            [bash("echo EARLY-OUTPUT", tokens=139_999), bash("echo half > half.txt", tokens=140_000)],
            [bash("echo LATER-OUTPUT", tokens=170_000)],
        ]
    )
    saves = iter(
        [lambda request: [say("It is all saved.")], saving("FIRST-DECISION"), saving("LATER-DECISION")]
    )
    world.repository(ONE, BASH)
    world.script(
        lambda request: next(turns, None) or create_named_file(request),
        on_save=lambda request: next(saves)(request),
    )
    world.run()
    assert signals(world) == [
        *("TASK", "SAVE-CHECKPOINT", "SAVE-CHECKPOINT"),
        *("TASK", "SAVE-CHECKPOINT", "CLEAR-SAFE", "TASK"),
    ]
    assert "the checkpoint file was not written" in world.requests("SAVE-CHECKPOINT")[1].prompt
    first, compacted, cleared = world.requests("TASK")
    [compaction] = compactions(world)
    assert "EARLY-OUTPUT" in compaction.text and "The work goes on with task 1" in compaction.latest
    assert first.session == compacted.session != cleared.session
    assert "EARLY-OUTPUT" not in compacted.text and "FIRST-DECISION" in compacted.prompt
    assert "-OUTPUT" not in world.requests()[-1].text and "LATER-DECISION" in cleared.prompt
    assert world.git("show", "loopwarden/plan:half.txt") == "half"
    assert "LATER-DECISION" in (world.state / "sessions/session-current.md").read_text()
    assert "Create a.txt" in (world.state / "sessions/registry.md").read_text()
    lines = (
        "Context at ~69% (139,999 of 200,000 tokens). Watching.",
        "Context at ~70%. Initiating autonomous compact cycle.",
        "Session saved: session-",
        "Compact complete. Session preserved.",
        "Context at ~85%. Initiating autonomous clear cycle.",
        "Session saved: session-",
        "Context cleared. Session restored from: session-current.md",
    )
    in_order = ".*".join(rf"\[CONTEXT-AUTONOMY\] \S+ - {re.escape(line)}" for line in lines)
    assert re.search(in_order, world.log(), re.DOTALL)


def test_one_task_consumes_five_windows_and_its_first_decision_reaches_its_last_context(world):
    del world.env["CLAUDE_CODE_AUTO_COMPACT_WINDOW"]
    window, stride, size, steps = 400_000, 145_000, {}, iter(range(14))

    def sized(request, replies):
        return (replace(reply, tokens=size[request.session]) for reply in replies)

    def work(request):
        size[request.session] = 20_000
        for step in steps:
            size[request.session] += stride
            yield write(f"{request.folder}/part{step}.txt", "x", tokens=size[request.session])
        yield done()

    decisions = iter(["FIRST-DECISION"])
    world.repository(ONE, "[limits]\ntask_usd = 0")
    world.script(work, on_save=lambda request: sized(request, saving(*decisions)(request)))
    world.run()
    assert len(world.changed()) * stride >= 5 * window
    assert {fact.window for fact in world.facts(ContextMeasured)} == {window}
    assert compactions(world)
    assert all("The work goes on with task 1" in request.latest for request in compactions(world))
    assert cycles(world) == ["compact", "clear"] * 3 + ["compact"]
    assert len({request.session for request in world.requests()}) >= 3
    assert "FIRST-DECISION" in world.requests()[-1].text
    assert len(world.changed()) == 14


def test_a_compaction_that_fails_gives_way_to_a_clear_and_one_that_meets_a_limit_is_repeated(world):
    limit = iter([error(429, headers={"retry-after": "3600"})])

    def work(request):
        if (turn := len(world.requests("TASK"))) <= 3:
            yield write(f"{request.folder}/{turn}.txt", "x", tokens=145_000)
        yield from create_named_file(request)

    def on_compact(request):
        failure = {1: bash("true"), 2: TOO_LONG}.get(len(world.requests("TASK")))
        return failure or next(limit, say("<summary>ok</summary>"))

    world.repository(ONE, f'{BY_COMMAND}[limits]\nbackoff = "100ms"')
    world.script(work, on_save=saving("KEPT-DECISION"), on_compact=on_compact)
    world.run()
    assert cycles(world) == ["clear", "clear", "compact"]
    assert [wait.kind for wait in world.facts(WaitBegan)] == ["limit"]
    first, second, third, last = world.requests("TASK")
    assert first.session != second.session != third.session == last.session
    assert all("KEPT-DECISION" in request.prompt for request in (second, third, last))


def test_a_context_too_large_to_answer_is_rebuilt_from_git_and_a_fresh_one_holds_the_task(world):
    def work(request):
        if "Partial work" not in request.prompt:
            yield write(f"{request.folder}/half.txt", "half")
        yield from itertools.repeat(TOO_LONG)

    world.repository(ONE)
    world.script(work, on_compact=lambda request: TOO_LONG)
    world.run(code=1)
    assert "from its last checkpoint and git (1 changed file): the context is too large" in world.log()
    assert "- half.txt" in world.requests("TASK")[-1].prompt
    [task] = world.status()["tasks"]
    assert (task["state"], task["attempts"]) == ("held", 1) and "the restore failed" in task["why"]


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_rung_reached_as_the_worker_begins_to_wait_is_no_stop_without_a_claim(world, driver):
    gate = world.gate()

    def work(request):
        if "compacted" not in request.prompt:
            yield tool("Bash", {"command": gate.command, "run_in_background": True})
            yield say("I will wait for the build.", tokens=145_000)
        yield from create_named_file(request)

    world.repository("- [ ] Task 1: Create a.txt\n", f'[worker]\nallow = ["Bash"]\ndriver = "{driver}"\n')
    world.script(work)
    world.run()
    assert cycles(world) == ["compact"] and signals(world) == ["TASK", "SAVE-CHECKPOINT", "TASK"]
    assert "without a closing signal" not in world.requests("TASK")[-1].prompt


@pytest.mark.parametrize(
    "switch",
    [
        {"loopwarden.toml": "[context]\nautonomy = false"},
        {".kiro/refactor/config.json": '{"context_autonomy": {"enabled": false}}'},
    ],
    ids=["ours", "kiro"],
)
def test_the_off_switch_means_log_only(world, switch):
    world.use_stand_in()
    world.repository("- [ ] Task 1: Create a.txt do=compact\n", **switch)
    world.run()
    assert "Autonomy is off" in world.log() and len(world.stand_in_prompts()) == 1


def test_a_clear_by_command_keeps_the_process_and_uses_the_projects_session_commands(world):
    commands = {
        f".claude/commands/session{verb}.md": f"Keep notes.\n\nPROJECT-{verb.upper()}"
        for verb in ("write", "read")
    }
    world.repository(ONE, BY_COMMAND, **commands, **{".kiro/sessions/.keep": ""})
    world.script(fill_once(175_000))
    actor = world.api.script
    world.api.script = lambda request: say("Done.") if "PROJECT-" in request.latest else actor(request)
    world.run()
    assert cycles(world) == ["clear"] and world.workers_started() == 1
    assert "PROJECT-WRITE" in world.requests("SAVE-CHECKPOINT")[0].text
    assert "PROJECT-READ" in (last := world.requests()[-1].text) and "PROJECT-WRITE" not in last
    assert (world.project / ".kiro/sessions/session-current.md").exists()


def test_a_failed_clear_command_falls_back_to_a_respawn(world):
    world.use_stand_in()
    world.repository("- [ ] Task 1: Create a.txt do=clear do=old\n", BY_COMMAND)
    world.run()
    assert "/clear" in [prompt["text"] for prompt in world.stand_in_prompts()]
    assert "estimated from list prices" in world.log()
    assert len({prompt["pid"] for prompt in world.stand_in_prompts()}) == 2


def test_a_flood_of_output_brings_a_subagent_hint_and_unsaved_edits_a_reminder(world):
    def work(request):
        yield from (read(f"{request.folder}/big{number}.log") for number in range(3))
        yield from (write(f"{request.folder}/{number}.txt", "x") for number in range(4))
        yield done()

    world.repository(ONE, **{f"big{number}.log": "a line of output here\n" * 1000 for number in range(3)})
    world.script(work)
    world.run()
    notes = [request.latest for request in world.requests() if "[loopwarden]" in request.latest]
    assert len(notes) == 2 and "subagent" in notes[0] and "checkpoint has not been updated" in notes[1]


def test_without_reported_usage_the_size_is_called_an_estimate(world):
    def work(request):
        if "The checkpoint" not in request.prompt:
            yield read(f"{request.folder}/big.log", tokens=0)
            yield write(f"{request.folder}/half.txt", "x", tokens=0)
        yield from (replace(reply, tokens=0) for reply in create_named_file(request))

    world.repository(ONE, f"{BY_COMMAND}window = 8000", **{"big.log": "a line of output here\n" * 1500})
    world.script(work, on_save=lambda request: (replace(reply, tokens=0) for reply in saving()(request)))
    world.run()
    assert re.search(r"Context estimated at \d+%. Initiating", world.log())
