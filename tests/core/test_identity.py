"""Which task is which, as the plan changes."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loopwarden.core.model.task import TaskRecord
from loopwarden.core.tasks.identity import assign, title_hash
from loopwarden.formats.plan.reader import parse_plan


def tasks(text):
    return parse_plan(text.encode(), "plan.md").tasks


def remembered(text, landed=(), gone_at=0.0, has_context=True):
    listed = tasks(text)
    return [
        TaskRecord(
            key,
            task.id,
            task.title,
            title_hash(task.title),
            task.digest,
            task.context if has_context else "",
            "done" if n in landed else "queued",
            landed=n in landed,
            gone_at=gone_at,
        )
        for n, (key, task) in enumerate(zip(assign(listed, [], 0), listed, strict=True))
    ]


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.permutations(range(6)), st.integers(0, 2))
def test_identity_survives_reordering_renumbering_insertion_and_archiving(order, archived):
    records = remembered("".join(f"- [ ] Task {n + 1}: Job {n}\n" for n in range(6)))
    lines = [
        "- [ ] Task 1: New\n",
        *(f"- [ ] Task {at + 2}: Job {n}\n" for at, n in enumerate(order[archived:])),
    ]
    first, *rest = assign(tasks("".join(lines)), records, 0)
    assert rest == [records[n].key for n in order[archived:]]
    assert first not in {record.key for record in records}


def test_archiving_a_landed_twin_does_not_mark_the_other_done():
    records = remembered("- [x] Run the linter\n- [ ] Run the linter\n", landed={0})
    assert assign(tasks("- [ ] Run the linter\n"), records, 0) == [records[1].key]


def test_a_second_copy_of_a_landed_task_is_new_work():
    records = remembered("- [x] Run the linter\n", landed={0})
    keys = assign(tasks("- [x] Run the linter\n- [ ] Run the linter\n"), records, 0)
    assert keys[0] == records[0].key != keys[1]


def test_a_stale_buffer_is_recognised_and_an_unrelated_plan_or_a_later_repeat_is_not():
    plan = "- [ ] Add login\n- [ ] Add logout\n- [ ] Update the docs\n"
    records = remembered(plan, landed={0, 1, 2})
    assert assign(tasks(plan), records, 0) == [record.key for record in records]
    assert records[2].key not in assign(tasks(plan.replace("log", "sign")), records, 0)
    archived = remembered("- [ ] Update the docs\n", landed={0}, gone_at=1.0)
    assert archived[0].key not in assign(tasks(plan), records[:2] + archived, 3600)


def test_a_stale_buffer_of_two_tasks_with_one_reworded_keeps_the_other_landed():
    records = remembered("- [ ] Add login\n- [ ] Add lgout\n", landed={0, 1})
    assert assign(tasks("- [ ] Add login\n- [ ] Add logout\n"), records, 0)[0] == records[0].key


def test_a_task_that_the_first_release_landed_without_a_box_stays_landed_whether_or_not_it_is_stamped():
    records = remembered("### Task 1: Add login\nWith a form.\n", landed={0}, has_context=False)
    for text in ("### Task 1: Add login [DONE]\nWith a form.\n", "### Task 1: Add login\nReworded.\n"):
        assert assign(tasks(text), records, 0) == [records[0].key]


def steps(*parts):
    return "".join(f"### Step {n}: {title}\n{body}\n" for n, (title, body) in enumerate(parts, 1))


@pytest.mark.parametrize(
    "parts",
    [
        [("Add search", "In search.py."), ("Add tests", "Of search."), ("Update the docs", "On search.")],
        [("Build it", "A search."), ("Add tests", "Of search."), ("Update the docs", "On search.")],
        [("Add search", "In search.py."), ("Add paging", "By tens."), ("Update the docs", "As needed.")],
    ],
)
def test_a_new_plan_without_boxes_inherits_no_tick_by_its_titles(parts):
    old = steps(("Build it", "A login."), ("Add tests", "Of login."), ("Update the docs", "As needed."))
    records = remembered(old, landed={0, 1, 2})
    assert {record.key for record in records}.isdisjoint(assign(tasks(steps(*parts)), records, 0))


LOGIN = "# Login\n\n## Phase 1\n- [ ] Add tests\n- [ ] Update the docs\n"


@pytest.mark.parametrize("form", ["- [ ] ", "### Task: ", "1. "])
@pytest.mark.parametrize(("old", "new"), [("Login", "Search"), ("Phase 1", "Phase 2")])
def test_the_same_tasks_under_another_title_or_heading_are_new_work(form, old, new):
    plan = LOGIN.replace("- [ ] ", form).replace("Phase 1", "Steps of Phase 1")
    records = remembered(plan, landed={0, 1})
    assert assign(tasks(plan), records, 0) == [record.key for record in records]
    assert {record.key for record in records}.isdisjoint(assign(tasks(plan.replace(old, new)), records, 0))


def test_the_plan_as_it_was_at_the_landing_is_recognised_after_later_edits():
    records = [
        record._replace(landed_as=(record.digest, record.context), digest="mended", context="moved")
        for record in remembered(LOGIN, landed={0, 1})
    ]
    assert assign(tasks(LOGIN), records, 0) == [record.key for record in records]


def test_a_task_that_has_not_landed_keeps_its_history_unless_the_plan_is_another():
    plan = "# Login\n- [ ] Add login\n- [ ] Add logout\n- [ ] Update the docs\n"
    records = remembered(plan)
    edited, key = f"{plan}  - Briefly\n", records[2].key
    assert key in assign(tasks(edited.replace("Login", "Search")), records, 0)
    assert key in assign(tasks(edited.replace("log", "sign")), records, 0)
    assert key not in assign(tasks(edited.replace("Login", "Search").replace("log", "sign")), records, 0)


@pytest.mark.parametrize("title", ["## Plan: Login\n", "---\ntitle: Login\n---\n"])
def test_a_title_need_not_be_a_first_level_heading(title):
    plan = f"{title}\n## Tasks\n- [ ] Add tests\n"
    records = remembered(plan, landed={0})
    assert assign(tasks(plan.replace("Login", "Search")), records, 0) != [records[0].key]
