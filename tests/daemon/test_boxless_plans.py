"""Plans without boxes, through the real CLI."""

import json
import threading

from loopwarden.core.model.plan import choice_line
from loopwarden.formats.plan.reader import parse_plan
from loopwarden.formats.plan.ticks import marked
from loopwarden.host.planfile import shift

HEADINGS = """# Plan: two files

## Context
The shop wants them.

## Changes

### 1. Start the ledger
Create a.txt.

### 2. Start the diary
Create b.txt.

## Verification
- [ ] Both are there
"""


def test_a_plan_of_headings_runs_is_stamped_and_survives_take_reject_and_add(world):
    world.repository(HEADINGS)
    world.script()
    remark = "The plan is read as 2 headings"
    assert remark in world.cli("plan", code=0).stdout
    reading = json.loads(world.cli("plan", "--json").stdout)["reading"]
    assert reading["others"] == ["boxes", "whole"] and set(reading) == {"name", "others", "notes", "chosen"}
    assert remark in world.run().stdout
    stamped = HEADINGS.replace("ledger", "ledger [DONE]").replace("diary", "diary [DONE]")
    assert (world.read(), world.changed(), world.states()) == (
        stamped,
        ["a.txt", "b.txt"],
        {"1": "done", "2": "done"},
    )
    world.cli("take", code=0)
    assert (world.git("show", "HEAD:plan.md"), world.git("status", "--short")) == (stamped.strip(), "")

    world.cli("reject", "2", code=0)
    world.cli("add", "Create c.txt", code=0)
    world.commit("Plan more")
    world.run()
    world.cli("take", code=0)
    added = "\n## Added tasks\n\n### 3. Create c.txt [DONE]\n"
    assert world.read() == HEADINGS.replace("ledger", "ledger [DONE]") + added
    assert world.git("ls-files", "*.txt").split() == ["a.txt", "c.txt"] and not world.git("status", "--short")


def test_a_night_that_is_thrown_away_with_its_stamps_runs_again(world):
    world.use_stand_in()
    world.repository(HEADINGS)
    world.run()
    world.git("branch", "--delete", "--force", "loopwarden/plan")
    world.git("checkout", "plan.md")
    world.run()
    assert world.landed() == ["1", "2"] and world.read().count("[DONE]") == 2


def test_task_master_runs_by_its_dependencies_and_gets_its_statuses_set(world):
    tasks = [
        {"id": 1, "title": "Create a.txt", "status": "in-progress", "dependencies": [2]},
        {"id": 2, "title": "Create b.txt", "status": "pending", "subtasks": [{"id": 1, "status": "pending"}]},
        {"id": 3, "title": "Create c.txt", "status": "deferred"},
    ]
    text = json.dumps({"master": {"tasks": tasks}}, indent=2)
    world.repository("", 'plan = "tasks.json"', **{"tasks.json": text})
    world.script()
    world.run()
    world.cli("take", code=0)
    assert world.read("tasks.json") == text.replace("in-progress", "done").replace("pending", "done")
    assert world.landed("main") == ["2", "1"] and not world.git("status", "--short")


def test_doubt_stops_a_run_before_it_starts_and_an_edit_cannot_change_the_reading_in_silence(world):
    world.use_stand_in()
    world.repository("# Shop\n" + "Words.\n" * 12 + "## Verification\n- [ ] It opens\n")
    assert choice_line("whole") in world.run(code=2).stderr and not world.stand_in_prompts()

    boxes = "### 1. Add the ledger\n- [x] Create a.txt\n"
    world.write("plan.md", boxes)
    world.spawn("run", "--watch")
    world.wait_for_log("Supervising")
    tipped = f"{boxes}### 2. Add the diary\nCreate b.txt.\n"
    world.write("plan.md", tipped)
    world.wait_for_log("changes what one task is, from boxes to headings")
    world.write("plan.md", f"{tipped}{choice_line('headings')}\n")
    world.wait_for_log("The plan can be read again")


def test_stamping_loses_nothing_that_is_appended_meanwhile_and_never_hits_a_changed_file(tmp_path):
    path, start = tmp_path / "plan.md", "".join(f"## Task {n}: Job\n" for n in range(60)).encode()
    path.write_bytes(start)
    lines = [f"Line {number}\n" for number in range(3000)]

    def append():
        for line in lines:
            with path.open("a") as file:
                file.write(line)

    appender, known = threading.Thread(target=append), start
    appender.start()
    for index in range(60):
        wanted = marked(known, parse_plan(known, "plan.md").tasks[index].marks)
        assert shift(path, known, wanted)
        known = wanted
    appender.join()
    whole = start.replace(b"Job", b"Job [DONE]") + "".join(lines).encode()
    assert path.read_bytes() == whole
    assert not shift(path, start, b"!" + start) and not shift(path, known, start)
    assert shift(path, whole, start) and path.read_bytes() == start


def test_a_story_is_set_to_review_in_the_commit_that_takes_its_last_task(world):
    world.use_stand_in()
    story = (
        "# Story 1.2: Books\n\nStatus: ready-for-dev\n\n## Tasks\n- [ ] Create a.txt\n- [ ] Create b.txt\n"
    )
    world.repository(story)
    world.run()
    world.cli("take", code=0)
    finished = story.replace("[ ]", "[x]").replace("ready-for-dev", "review")
    assert (world.git("show", "HEAD:plan.md"), world.git("status", "--short")) == (finished.strip(), "")


def test_a_story_that_a_run_took_for_one_task_stays_one_with_no_edit(world):
    world.use_stand_in()
    story = "# Story 1.2: Create a.txt\n\nStatus: ready-for-dev\n\n## Tasks\n- [ ] Rule it\n- [ ] Bind it\n"
    world.repository(story)
    # The line has the story read as release 0.1 read it.
    world.write("plan.md", story + choice_line("story"))
    world.run()
    finished = story.replace("[ ]", "[x]")
    world.write("plan.md", finished)
    assert "which it keeps" in world.run().stdout
    assert (world.states(), len(world.stand_in_prompts())) == ({"1.2": "done"}, 1)
    world.cli("take", code=0)
    assert world.git("show", "HEAD:plan.md") == finished.strip()
    world.write("plan.md", finished + choice_line("boxes"))
    assert "2 tasks" in world.cli("plan", code=0).stdout
    world.write("plan.md", finished)
    assert "Added 1.3" in world.cli("add", "Create b.txt", code=0).stdout


def test_a_story_that_a_run_divided_by_its_subtasks_keeps_them(world):
    world.use_stand_in()
    story = "# Story 1.2: Books\n## Tasks\n- [ ] Task 1: Print\n  - [ ] 1.1 Create a.txt\n  - [ ] 1.2 Create b.txt\n"
    world.repository(story)
    world.write("plan.md", story + choice_line("boxes"))
    world.run()
    world.write("plan.md", story.replace("[ ]", "[x]"))
    assert "which it keeps" in world.run().stdout
    assert world.states() == {"1.1": "done", "1.2": "done"}


def test_the_todos_of_a_cursor_plan_are_completed_unless_a_run_began_with_its_sections(world):
    world.use_stand_in()
    todos = "---\ntodos:\n  - id: a\n    content: Create a.txt\n    status: pending\n---\n"
    text = f"{todos}# Books\n## Task 1: Create b.txt\n"
    world.repository(text, **{"old.md": text + choice_line("sections")})
    world.run()
    assert (world.read(), world.changed()) == (text.replace("pending", "completed"), ["a.txt"])
    world.run("old.md")
    world.write("old.md", text)
    assert "Create a.txt" not in world.cli("plan", "old.md", code=0).stdout


def test_a_new_plan_under_the_same_title_runs(world):
    world.use_stand_in()
    plan = "# Plan\n\n## Context\nIt is wanted.\n\n## Changes\nCreate a.txt.\n\n## Verification\nLook.\n"
    world.repository(plan)
    world.run()
    world.write("plan.md", plan.replace("a.txt", "b.txt"))
    world.run()
    assert world.changed() == ["a.txt", "b.txt"]


def test_a_worker_is_told_its_phase_and_the_documents_beside_the_plan(world):
    plan = "# Plan\n\n## Phase 1: Ledger\n- [ ] Task: Create a.txt\n\n## Phase 2: Diary\n- [ ] Task: Create b.txt\n"
    world.repository("", **{"track/plan.md": plan, "track/spec.md": "# Spec\n"})
    assert "No tasks can run in parallel" in world.cli("plan", "track/plan.md").stdout
    world.run("track/plan.md")
    first, second = (request.prompt for request in world.requests("TASK"))
    assert ("Ledger" in first, "Diary" in first, "Diary" in second) == (True, False, True)
    assert "- track/spec.md" in first and "track/plan.md" not in first


def test_a_decision_of_gsds_is_shown_to_the_owner_and_then_to_the_worker(world):
    world.repository("""
        ---
        must_haves:
          truths: ["The sign can be read"]
        ---
        <task type="checkpoint:decision">
          <decision>Which colour</decision>
        </task>
        <task><name>Create a.txt</name></task>
        <success_criteria>
        - All tasks completed
        </success_criteria>
    """)
    said = world.run(code=1).stdout
    assert '"Which colour"' in said and "loopwarden answer create-a-txt TEXT" in said
    assert "says that work is finished" not in said
    world.cli("answer", "create-a-txt", "Ochre", code=0)
    world.run()
    [request] = world.requests("TASK")
    assert all(text in request.prompt for text in ("Which colour", "Ochre", "The sign can be read"))
