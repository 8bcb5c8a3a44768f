"""Relevance between tasks: the strategy table, the handshake and the re-read estimate."""

import pytest

from loopwarden.rehearsal.actor import save
from loopwarden.rehearsal.messages import bash, done, read, say, write
from tests.support.samples import BASH
from tests.support.world import create_named_file

NEXT = {
    "KEEP": "Add a docstring to ledger.py, and create b.txt",
    "COMPACT": "Create b.txt that explains `post_entry` to new users",
    "CLEAR": "Create b.txt containing a haiku",
}


def first_then_second(tokens=90_000):
    def work(request):
        if request.task == "2":
            yield write(f"{request.folder}/b.txt", "b")
            yield done()
            return
        yield write(f"{request.folder}/ledger.py", "def post_entry(): return 'OLD-CONTEXT'\n", tokens=20_000)
        yield from save(request, "DECISION-ONE")
        yield done("summary: SUMMARY-ONE\ncarryover: STANDING-RULE", tokens=tokens)

    return work


def run_pair(world, verdict, config, tokens=90_000, code=0, **parts):
    world.repository(
        f"- [ ] Task 1: Create ledger.py\n- [ ] Task 2: {NEXT[verdict]}\n", f"[context]\n{config}"
    )
    parts.setdefault("on_clear_safe", lambda request: [say("<<<CLEAR-OK>>>", tokens=tokens)])
    world.script(first_then_second(tokens), **parts)
    world.run(code=code)
    assert f"Context check: {verdict}" in world.log()
    return next((request for request in world.requests("TASK") if request.task == "2"), None)


@pytest.mark.parametrize(
    ("verdict", "strategy", "signalled", "kept", "carried"),
    [
        ("KEEP", "A", False, True, None),
        ("KEEP", "B", True, False, "full"),
        ("KEEP", "C", False, True, None),
        ("COMPACT", "A", True, True, None),
        ("COMPACT", "B", True, False, "trimmed"),
        ("COMPACT", "C", True, True, None),
        ("CLEAR", "A", True, True, None),
        ("CLEAR", "B", True, False, "clean"),
        ("CLEAR", "C", True, False, "clean"),
    ],
)
def test_each_cell_of_the_strategy_table(world, verdict, strategy, signalled, kept, carried):
    second = run_pair(world, verdict, f'strategy = "{strategy}"')
    assert ("OLD-CONTEXT" in second.text) == kept
    assert len(world.requests("CLEAR-SAFE")) == signalled
    if signalled:
        signal = world.requests("CLEAR-SAFE")[0].prompt
        assert (
            f"mode: {strategy}\n" in signal
            and "  - STANDING-RULE\n" in signal
            and "issued_by: orchestrator" in signal
        )
        assert "STANDING-RULE" in (world.state / "carryover-1.md").read_text()
    if carried:
        found = [word in second.text for word in ("STANDING-RULE", "SUMMARY-ONE", "DECISION-ONE")]
        assert found == [True, carried != "clean", carried == "full"]


def test_a_worker_is_kept_when_rereading_would_cost_more_than_the_clear_saves(world):
    def work(request):
        if request.task == "1":
            yield read(f"{request.folder}/big.py")
            yield bash("echo '# one' >> big.py")
        yield from create_named_file(request)

    plan = "- [ ] Task 1: Create a.txt and extend big.py\n- [ ] Task 2: Create b.txt and extend big.py\n"
    world.repository(
        plan, '[context]\nstrategy = "B"', **{"big.py": "value = 'a long line of code'\n" * 1500}
    )
    world.script(work)
    world.run()
    assert "keeping the worker" in world.log() and "a long line of code" in world.requests("TASK")[1].text


@pytest.mark.parametrize(
    ("third", "config", "tokens", "kept"),
    [
        ("", "", 60_000, False),
        ("", "", 22_000, True),
        (", like before", "", 60_000, True),
        ("", "reread_estimate = false", 60_000, True),
    ],
    ids=["heavy", "light", "leans on the conversation", "switched off"],
)
def test_c_ends_a_run_of_related_tasks_once_it_outweighs_the_file_that_they_share(
    world, third, config, tokens, kept
):
    def work(request):
        yield write(f"{request.folder}/{request.task}.txt", f"CONTEXT-{request.task}", tokens=20_000)
        yield write(f"{request.folder}/ledger.py", f"version = {request.task}\n")
        yield from save(request, f"DECISION-{request.task}")
        yield done(tokens=tokens)

    plan = "".join(
        f"- [ ] Task {n}: Create {n}.txt and extend ledger.py{third * (n == 3)}\n" for n in (1, 2, 3)
    )
    world.repository(plan, f"[context]\n{config}")
    world.script(work, on_clear_safe=lambda request: [say("<<<CLEAR-OK>>>", tokens=tokens)])
    world.run()
    _, second, last = world.requests("TASK")
    assert world.log().count("Context check: KEEP") == 2 and "CONTEXT-1" in second.text
    assert ("CONTEXT-2" in last.text) == kept and len(world.requests("CLEAR-SAFE")) == (not kept)
    assert "DECISION-2" in last.text


@pytest.mark.parametrize("reads", [True, False], ids=["read", "changed unseen"])
def test_c_replaces_a_worker_that_holds_large_files_of_which_the_next_task_needs_none(world, reads):
    large = {f"part{n}.py": "value = 'a long line of code'\n" * 1000 for n in range(3)}

    def work(request):
        if request.task == "1":
            yield from (
                read(f"{request.folder}/{name}") if reads else bash(f"echo >> {name}") for name in large
            )
        yield from create_named_file(request)

    world.repository(
        "- [ ] Task 1: Create a.txt\n- [ ] Task 2: Create b.txt and extend a.txt\n", BASH, **large
    )
    world.script(work)
    world.run()
    assert "Context check: KEEP" in world.log() and (": respawning." in world.log()) == reads
    second = world.requests("TASK")[1]
    assert "a long line of code" not in second.text and ("Task 1 is finished" in second.prompt) == reads


def test_clear_blocked_leads_to_a_reissue_that_carries_what_was_missing(world):
    def answer(request):
        missing = "  - FLAKY-UNDER-XDIST" not in request.prompt
        yield say(
            "<<<CLEAR-BLOCKED>>>\nmissing:\n  - FLAKY-UNDER-XDIST\n<<<END>>>"
            if missing
            else "**<<<CLEAR-OK>>>**"
        )

    second = run_pair(world, "CLEAR", "", on_clear_safe=answer)
    signals = [request.signal for request in world.requests() if request.signal]
    assert signals == ["TASK", "CLEAR-SAFE", "CLEAR-SAFE", "TASK"]
    assert "Current Task Checkpoint" not in second.prompt
    assert "FLAKY-UNDER-XDIST" in second.prompt and "OLD-CONTEXT" not in second.text


def test_silence_is_not_consent_and_a_handshake_can_change_nothing(world):
    second = run_pair(
        world, "CLEAR", "", on_clear_safe=lambda r: [write(f"{r.folder}/late.txt", "x"), say("Hm.")]
    )
    assert len(world.requests("CLEAR-SAFE")) == 2 and "OLD-CONTEXT" in second.text
    assert "late.txt" not in world.git("ls-tree", "--name-only", "loopwarden/plan")


@pytest.mark.parametrize(("tokens", "compactions"), [(145_000, 1), (175_000, 0)])
def test_pressure_outranks_keep_and_strategy_a(world, tokens, compactions):
    second = run_pair(world, "KEEP", 'strategy = "A"', tokens=tokens)
    assert sum(request.compaction for request in world.requests()) == compactions
    assert "OLD-CONTEXT" not in second.text and "DECISION-ONE" in second.prompt
    assert len(world.requests("SAVE-CHECKPOINT")) == 1


def test_a_model_tag_gets_a_worker_on_that_model(world):
    world.repository("- [ ] Task 1: Create a.txt\n- [ ] Task 2: Create b.txt like a.txt [model:haiku]\n")
    world.run()
    assert ["haiku" in request.model for request in world.requests("TASK")] == [False, True]
