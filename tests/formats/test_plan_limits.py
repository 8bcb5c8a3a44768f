"""Large, hostile and random input."""

import re
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import loopwarden
from loopwarden.core.model.errors import BadInput
from loopwarden.formats.plan.reader import parse_plan
from loopwarden.formats.plan.source import MAX_BYTES, MAX_LINES, MAX_NESTING, MAX_TASKS

TOO_MUCH = {
    "larger than": b"x" * (MAX_BYTES + 1),
    "lines": b"\n" * (MAX_LINES + 1),
    "tasks": b"- [ ] a\n" * (MAX_TASKS + 1),
    "nested more": b"".join(b"  " * depth + b"- [ ] a\n" for depth in range(MAX_NESTING + 1)),
    "dependencies": b"".join(b"- [ ] T%d a [depends:T1-T%d]\n" % (n, n) for n in range(1, 800)),
    "nested too deeply": b"[{" + b'"a":[{' * 100_000,
    "not a text file": b"- [ ] a\x00\n" + b"text " * 10,
}


@pytest.mark.parametrize("problem", TOO_MUCH)
def test_input_past_a_limit_is_refused(problem):
    with pytest.raises(BadInput, match=problem):
        parse_plan(TOO_MUCH[problem], "plan.md")


def test_a_byte_order_mark_that_was_saved_as_letters_hides_no_task():
    with pytest.raises(BadInput, match=":1: the plan begins with ï»¿"):
        parse_plan("ï»¿- [ ] Warp\n- [ ] Weft\n".encode(), "plan.md")


def test_two_large_parallel_steps_share_their_edges():
    step = "".join(f"- [ ] T{{0}}{n:04} [P] a\n" for n in range(2000))
    tasks = parse_plan(f"## A\n{step.format(1)}## B\n{step.format(2)}".encode(), "p").tasks
    assert len({id(task.after) for task in tasks}) == 2
    assert len(tasks[-1].after) == 2000


@pytest.mark.parametrize(
    "piece", [" ", "`", "` ", "[", "(", "*", "1.", "1", "- ", "[depends:", "(optional -", "a/"]
)
def test_a_long_repetitive_line_is_still_read(piece):
    run = piece * 30_000
    text = f"## {run}x\n## Validation Commands\n- {run}x\n## B\n- [ ] a {run}x\n"
    text += "".join(f"  - {field}: {run}x\n" for field in ("Files", "Check", "Depends on"))
    assert len(parse_plan(text.encode(), "p").tasks) == 1


@pytest.mark.parametrize("piece", [" ", "`", "\\", "-", "* ", "1", "a "])
def test_a_long_repetitive_cell_is_still_read(piece):
    run = piece * 30_000
    text = f"| # | Task | Status | {run}x |\n|-|-|\n| 1 | a | Open | {run}x |\n| 2 | b {run}x | ✅ |\n| {run}x |\n"
    text += "| 3 | c | Open |\n"
    assert len(parse_plan(text.encode(), "p").tasks) == 3


PIECES = [
    *["\n", "\n", "\r\n", "\r", "  ", "\t", "\x0c", "\u2028", "\u00a0", "é", "a", "**", ":", "`", "---"],
    *["\n- [ ] ", "\n  - [x] ", "\n1. [~] ", "\n- [ ]* ", "\n- ", "\n# ", "\n## ", "\n### Task 1", "\n```"],
    *[
        "1. ",
        "1.1 ",
        "T2 ",
        "Step 1",
        "[P]",
        "[depends:1.1]",
        "[manual]",
        "Optional",
        "<!--",
        "-->",
        "Files:",
    ],
]


@settings(derandomize=True, deadline=None, max_examples=400, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=40), st.sampled_from(["utf-8", "utf-16"]))
@example(["# [] "], "utf-8")
@example(["# [ ] a\n## Task2\n[x] \n#\n[ ] 2."], "utf-8")
def test_any_text_is_refused_or_gives_sound_tasks(pieces, encoding):
    data = "".join(pieces).encode(encoding)
    try:
        tasks = parse_plan(data, "p").tasks
    except BadInput:
        return
    ids = {task.id for task in tasks}
    marks = [mark for task in tasks for mark in task.marks]
    assert len(ids) == len(tasks)
    assert len({mark.offset for mark in marks}) == len(marks)
    assert all(data.startswith((mark.blank, mark.ticked), mark.offset) for mark in marks)
    assert all(task.title and task.id.split() == [task.id] for task in tasks)
    assert all(ids.issuperset(task.depends + task.after) for task in tasks)


def test_no_pattern_repeats_a_group_possessively():
    """Debian 12's Python 3.11.2 matches those wrongly, and a plan's checks were then lost without a word."""
    sources = Path(loopwarden.__file__).parent.rglob("*.py")
    lines = [line for path in sources for line in path.read_text().splitlines() if not line.startswith("#")]
    assert not [line for line in lines if re.search(r"(?<!\\)\)(?:[*+?]|\{[\d,]+\}+)\+", line)]
