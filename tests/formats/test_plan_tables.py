"""Plans whose tasks, or whose states, are the rows of a table."""

from pathlib import Path

import pytest

from loopwarden.core.model.errors import BadInput
from loopwarden.core.model.plan import choice_line
from loopwarden.formats.plan.addition import new_task_text
from loopwarden.formats.plan.reader import parse_plan
from loopwarden.formats.plan.ticks import carry, marked


def read(text):
    return parse_plan(text.encode(), "plan.md")


def seen(text):
    return [(task.title, task.state) for task in read(text).tasks]


def table(*rows, head="# | Task | Status"):
    return "".join(f"| {line} |\n" for line in (head, "--- | ---", *rows))


def test_a_row_is_a_task_with_what_its_other_cells_declare():
    tasks = read((Path(__file__).parents[2] / "plans/table.md").read_text()).tasks
    assert [(task.id, task.state, task.depends) for task in tasks] == [
        ("1", "done", ()),
        ("2", "open", ("1",)),
        ("3", "open", ("2",)),
        ("4", "skipped", ("3",)),
    ]
    assert tasks[2].files == ("shed/mail.py",)
    assert tasks[2].text == "Send the reminder\nFiles: `shed/mail.py`\nDepends on: 2"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("Open", "Done"),
        ("`todo`", "`done`"),
        ("⏳ **Pending** (wool)", "**Done** (wool)"),
        ("⬜", "Done"),
        ("[ ]", "[x]"),
        ("", "Done"),
        ("✅ Partly", "Done: ✅ Partly"),
        ("kesken", "Done: kesken"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_done_is_written_in_the_cell_and_can_be_undone(before, after, encoding):
    def version(cell):
        return table("1 | Wärp | ✅", f"2 | Weft `a|b` | {cell}").encode(encoding)

    task = parse_plan(version(before), "plan.md").tasks[1]
    assert (task.state, marked(version(before), task.marks)) == ("open", version(after))
    done = parse_plan(version(after), "plan.md").tasks
    assert (done[1].state, done[1].digest) == ("done", task.digest)
    assert carry(version(before), "plan.md", done, {"2"}).data == version(after)
    reopened = marked(version(after), (), [mark for each in done for mark in each.marks])
    assert [each.state for each in parse_plan(reopened, "plan.md").tasks] == ["open", "open"]


def test_an_unknown_status_is_pointed_out():
    assert "status at line 4 is unknown" in read(table("1 | Warp | ✅", "2 | Weft | valmis")).reading.notes[1]


def test_numbered_rows_run_in_order_and_tickets_do_not():
    assert read(table("1 | Warp | Open", "2 | Weft | Open")).tasks[1].after == ("1",)
    assert read(table("#8 | Warp | Open", "#3 | Weft | Open")).tasks[1].after == ()


def test_rows_need_no_id_and_no_outer_bars_and_may_be_for_a_person():
    text = "Done | Owner | Task\n:-: | - | -\nx | Ann | Warp\n  | Bo | Weft\n- | Cy | Sell it [manual]\n"
    assert seen(text.replace("\n  |", "\n| |")) == [("Warp", "done"), ("Weft", "open")]


def test_a_row_waits_for_a_person_whose_row_is_open():
    rows = (
        "1 | Buy wool | human | Done",
        "2 | Buy dye | Human | Open",
        "3 | Warp | | Open | 1",
        "4 | Dye | | Open | 2",
    )
    text = table(*rows, head="# | Task | Owner | Status | Depends on")
    assert seen(text) == [("Warp", "open"), ("Dye", "blocked")]


def test_numbered_tasks_need_no_status_column():
    done, left = table("M1 | Warp", head="# | What"), table("M2 | Weft", head="# | What")
    assert seen(f"## Done\n{done}## Later\n{left}") == [("Warp", "done"), ("Weft", "open")]


def test_phases_only_group_rows_and_a_table_of_checks_is_left_out():
    phases = f"## Phase 1: Loom\n{table('1 | Warp | Done', '2 | Weft | Open')}## Phase 2: Shop\n"
    checks = table("1 | It holds | Open", head="# | Check | Status")
    text = f"{phases}### Tests\n{table('3 | Till | Open')}## Verification\n{checks}"
    assert seen(text) == [("Warp", "done"), ("Weft", "open"), ("Till", "open")]
    data = text.encode()
    assert parse_plan(data + new_task_text(data, "plan.md", "Hem")[1], "plan.md").tasks[3].title == "Hem"


@pytest.mark.parametrize("word", ["Phase", "Task"])
def test_a_table_of_progress_holds_the_state_of_its_headings(word):
    progress = table("1 | Wind the warp | Done", "2 | The weft | Open", "3 | Sweep up | Done")
    text = f"{progress}## {word} 1: Wind a warp\nTaut.\n## {word} 2: Weft\nEven.\n## {word} 3: Dye\nBlue.\n"
    assert seen(text) == [("Wind a warp", "done"), ("Weft", "open"), ("Dye", "open")]
    assert marked(text.encode(), read(text).tasks[1].marks).decode() == text.replace("Open", "Done")


def test_boxes_come_before_a_table_which_is_offered():
    text = f"- [ ] Dye\n\n{table('1 | Warp | Open', '2 | Weft | Open')}"
    assert seen(text) == [("Dye", "open")] and choice_line("table") in read(text).reading.notes[0]
    assert [title for title, _ in seen(text + choice_line("table"))] == ["Dye", "Warp", "Weft"]


@pytest.mark.parametrize(
    "text",
    [
        table("1 | Found | 200", "2 | Lost | 404"),
        table("a.py | New", "b.py | New", head="File | Status"),
        table("1 | Wool", "2 | Silk", head="# | Item"),
        "## Overview\n" + table("1 | Wool", "2 | Silk", head="Phase | Topic"),
        "## Current state\n" + table("1 | Warp | Done", "2 | Weft | Open"),
        "```\n" + table("1 | Warp | Done", "2 | Weft | Open") + "```\n",
    ],
)
def test_other_tables_hold_no_tasks(text):
    with pytest.raises(BadInput, match="no task was found"):
        read(text)


def test_a_todo_file_needs_no_status_column_and_a_status_may_end_in_its_word():
    plain = parse_plan(b"# TODO\n| No | Item |\n|-|-|\n| 1 | Warp |\n| 2 | Weft |\n", "plan.md")
    assert [task.title for task in plain.tasks] == ["Warp", "Weft"]
    data = (
        b"| Stage | Name | Status |\n|-|-|-|\n| 1 | Warp | see 2 - done |\n| 2 | Weft | see 1 - pending |\n"
    )
    tasks = parse_plan(data, "plan.md").tasks
    assert [(task.title, task.state) for task in tasks] == [("Warp", "done"), ("Weft", "open")]
    assert marked(data, tasks[1].marks) == data.replace(b"pending", b"done")


def test_a_table_under_steps_outweighs_the_chapters_around_it():
    chapters = "".join(f"## {n}. {name}\nWords.\n" for n, name in enumerate(("Wool", "Frame", "Steps"), 1))
    text = chapters + table("1 | Warp", "2 | Weft", head="# | Step")
    assert seen(text) == [("Warp", "open"), ("Weft", "open")]


def test_rows_that_begin_with_their_phase_need_no_status():
    data = table("Phase 1: Warp | Wind it", "Phase 2: Weft | Throw it", head="Phase | Work").encode()
    first = parse_plan(data, "plan.md").tasks[0]
    assert seen(marked(data, first.marks).decode()) == [("Warp", "done"), ("Weft", "open")]
