"""What `plan` and `run --dry-run` foresee."""

import json

import pytest

from loopwarden.core.model import facts as f
from loopwarden.core.tasks.forecast import usual, waves
from loopwarden.core.tasks.vagueness import is_vague
from loopwarden.formats.plan.reader import parse_plan
from tests.support.journals import begun, landed, record

PLAN = """
- [ ] 1. Quote the commas in a.py [depends:none]
- [ ] 2. Add a header row to b.py [depends:none]
- [ ] 3. Sort the rows in a.py [depends:none]
- [ ] 4. Improve things\x1b [depends:1, 2]
- [ ] 5. Name the sheet
  - Check: `./try`
"""


def parsed(text):
    return parse_plan(text.encode(), "plan.md")


@pytest.mark.parametrize(
    "title",
    [
        *("Fix the remaining bugs", "Make it better", "Improve search", "Cleanup", "TBD", "Add tests [P]"),
        *("Mejorar el rendimiento", "Улучшить интерфейс", "パフォーマンスを改善", "Code aufräumen"),
    ],
)
def test_a_task_with_nothing_to_go_by_is_vague(title):
    assert is_vague(parsed(f"- [ ] 1. {title}").tasks[0])


@pytest.mark.parametrize(
    "title",
    [
        *("Add dark mode", "Warn about old packets", "Refactor `parse_amount`", "Update README", "Fix #812"),
        *(
            "Fix bugs\n  - A blank name crashes the form",
            "Add tests\n  - Files: `a.py`",
            "注文を表に書き出す",
        ),
        *("Improve the message that an expired link shows", "Добавить тёмную тему"),
    ],
)
def test_a_short_task_that_says_what_it_wants_is_not(title):
    assert not is_vague(parsed(f"- [ ] 1. {title}").tasks[0])


def test_waves_follow_dependencies_files_marks_and_lanes():
    assert waves(parsed(PLAN), 4) == [("1", "2"), ("3", "4"), ("5",)]
    assert waves(parsed(PLAN), 1) == [(name,) for name in "12345"]
    marked = "- [ ] T1 [P] Edit a.py\n- [ ] T2 [P] Edit a.py\n- [!] T3 Wait\n- [ ] T4 Then this\n"
    assert waves(parsed(marked), 4) == [("T1", "T2")]


def test_the_usual_range_is_wide_on_little_evidence_and_holds_the_mean():
    assert usual([10]) == (5, 20)
    assert usual([10] * 6) == (8, 12.5)
    assert usual([1] * 9 + [91]) == (1, 12.5)


def test_a_first_plan_gets_warnings_and_waves_but_no_estimate(world):
    world.repository(PLAN)
    for command in (["plan"], ["run", "--dry-run"]):
        out = world.cli(*command, code=0).stdout
        assert "1 task may be too vague" in out and "line 4: Improve things\\x1b" in out
        assert "nothing checks 4 tasks: 1, 2, 3, 4." in out
        assert "--lanes 2" in out and "wave 2: 3, 4" in out and "no estimate" in out
    assert "nothing checks" not in world.run("--dry-run", "--check", "true").stdout
    assert world.state is None


def test_the_estimate_comes_from_any_plan_and_covers_only_what_would_run(world):
    world.repository(PLAN, "checks = ['true']\n[git]\nlanes = 2\n[limits]\nday_usd = 2")
    history = [fact for key in "12345" for fact in landed(key, usd=1)]
    record(world, *begun(list("abcde")), *history, plan="old.md")
    assert json.loads(world.cli("plan", "--json").stdout)["forecast"] == {
        "tasks": 5,
        "lanes": 2,
        "warnings": [{"kind": "vague", "task": "4", "line": 4}],
        "waves": [["1", "2"], ["3", "4"], ["5"]],
        "earlier_tasks": 5,
        "seconds": {"low": 216, "high": 338},
        "usd": {"low": 4, "high": 6.25},
    }
    titles = [task.title for task in parsed(PLAN).tasks]
    record(world, *begun(titles), *landed("1", usd=1), f.TaskMoved("2", "held", "it asks", "worker"))
    out = world.cli("plan").stdout
    assert "1 task in 2 lanes: 1m to 2m, and $0.80 to $1.25, judged by 6 earlier tasks" in out
    assert "day_usd" not in out


def test_a_check_that_would_not_run_is_named_though_the_project_has_checks(world):
    plan = "- [ ] 1.1 Edit a.py\n  - Check: pytest -q\n- [ ] 1.2 Edit b.py\n  - Check: `pytest -q`\n"
    world.repository(plan, 'checks = ["true"]')
    warnings = json.loads(world.cli("plan", "--json", code=0).stdout)["forecast"]["warnings"]
    assert warnings == [{"kind": "idle-check", "task": "1.1", "line": 1}]
    assert "not run, in 1.1." in world.cli("plan", code=0).stdout


def test_lanes_are_advised_with_a_caveat_where_nothing_orders_the_tasks(world):
    world.repository("- [ ] Write the tests in a.py\n- [ ] Make them pass in b.py\n")
    assert "count as independent" in world.cli("plan").stdout
    world.write("plan.md", "- [ ] 1. [P] Write a.py\n- [ ] 2. [P] Write b.py\n")
    said = world.cli("plan").stdout
    assert "--lanes 2" in said and "count as independent" not in said
