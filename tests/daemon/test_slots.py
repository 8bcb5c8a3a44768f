"""Checks see the commit that will land, in a checkout of their own, and nothing else."""

import json

import pytest

from loopwarden.core.model.facts import TaskReleased
from loopwarden.lane.sources import builders, names_any
from loopwarden.rehearsal.messages import bash, done
from tests.support.promises import CHECK, FILES, lived_in, unsound_commits
from tests.support.samples import BASH, ONE, TWO
from tests.support.sandbox import SANDBOXED, needs_sandbox
from tests.support.world import until

PARALLEL = "- [ ] T1 [P] Create apples.txt\n- [ ] T2 [P] Create boats.txt\n"


def start(world, plan, check, config="", **files):
    world.use_stand_in()
    world.repository(plan, f'checks = ["sh check.sh"]\n{config}', **{"check.sh": check}, **files)


def test_a_slot_has_the_candidate_at_head_with_its_set_up_its_copies_and_a_warm_cache(world):
    seen = world.scratch / "seen"
    check = f"""
        set -e
        test -e installed; test -e .env; test -z "$(git status --porcelain)"
        echo x >> cache
        echo $LOOPWARDEN_SLOT $(wc -l < cache) $(git archive HEAD | tar t | grep txt) $(git rev-parse HEAD) >> {seen}
    """
    files = {".gitignore": "installed\n.env\ncache\n", ".env": "A=1"}
    start(world, TWO, check, 'setup = ["touch installed"]\n[git]\ncopy = [".env"]', **files)
    world.run()
    base, first, second = world.git("rev-list", "--reverse", "loopwarden/plan").split()
    assert seen.read_text().splitlines() == [f"1 1 {base}", f"1 2 a.txt {first}", f"1 3 a.txt b.txt {second}"]
    assert world.log().count("`setup` ran before the checks") == 1


def test_with_no_check_no_slot_is_made(world):
    world.use_stand_in()
    world.repository(ONE)
    world.run()
    assert len(world.git("worktree", "list").splitlines()) == 2


def test_work_that_passes_only_on_an_ignored_file_goes_back_with_that_files_name(world):
    files = {".gitignore": "*.gen\n", "check.sh": "[ ! -e a.txt ] || cat $(cat a.txt)"}
    world.repository(ONE, f'checks = ["sh check.sh"]\n{BASH}', **files)

    def work(request):
        if "The checks failed" in request.prompt:
            yield bash("mv table.gen table.csv; echo table.csv > a.txt")
        else:
            yield bash("touch table.gen; echo table.gen > a.txt; sh check.sh")
        yield done()

    world.script(work)
    world.run()
    told = world.requests("TASK")[-1].prompt
    assert "clean checkout" in told and "- table.gen" in told
    assert "(table.gen). If they need that, have `setup` make it" in world.log()
    assert world.attempts() == [2] and world.changed() == ["a.txt", "table.csv"]


def test_bytecode_of_the_tree_before_does_not_pass_for_the_candidate(world):
    # The file's time is set, since a slow machine may not get to write it twice within one second.
    check = "touch -t 202001010000 answer.py; python3 -c 'import answer; assert answer.VALUE == 1'"
    config = f'checks = ["sh check.sh"]\n{BASH}[limits]\nattempts = 1'
    world.repository(ONE, config, **{"answer.py": "VALUE = 1\n", "check.sh": check})
    world.script(lambda request: [bash("echo 'VALUE = 2' > answer.py"), done()])
    world.run(code=1)
    assert world.states() == {"1": "failed"}


@pytest.mark.parametrize(("reruns", "attempts"), [(1, 1), (0, 2)])
def test_a_check_that_fails_once_is_rerun_unless_that_is_off_and_is_listed_as_flaky(world, reruns, attempts):
    check = f"[ ! -e a.txt ] || ! mkdir {world.scratch}/failed-once"
    start(world, ONE, check, f"[limits]\ncheck_reruns = {reruns}")
    assert "Flaky checks" in world.run().stdout and world.attempts() == [attempts]
    report = json.loads(world.cli("report", "--json").stdout)
    assert report["flaky"] == [{"id": "1", "text": "sh check.sh"}] and not report["flagged"]


@pytest.mark.parametrize("path", ["snapshot", "ignored/snapshot"])
def test_no_rerun_or_later_attempt_passes_on_a_file_that_a_failed_run_wrote(world, path):
    check = f"mkdir -p ignored; [ ! -e a.txt ] || [ -e {path} ] || {{ touch {path}; exit 1; }}"
    start(world, ONE, check, "[limits]\nattempts = 2", **{".gitignore": "ignored/"})
    world.run(code=1)
    assert world.states() == {"1": "failed"}


def test_two_candidates_are_checked_at_once_show_in_status_and_survive_a_kill(world):
    gates = world.gate("first"), world.gate("second")
    # Without -e, a check whose gate is killed first would go on to record itself.
    check = f"""
        set -e
        if [ -e boats.txt ]; then {gates[1].command}; elif [ -e apples.txt ]; then {gates[0].command}; fi
        echo $LOOPWARDEN_SLOT >> {world.scratch}/slots
    """
    start(world, PARALLEL, check, "[git]\ncheck_slots = 2")
    run = world.spawn("run")
    for gate in gates:
        gate.reached()
    assert world.status()["queue"] == [
        {"task": "T1", "stage": "checking", "lane": None},
        {"task": "T2", "stage": "checking", "lane": 1},
    ]
    assert "Merge queue: T1 (checking), T2 (checking)" in world.cli("status").stdout
    gates[1].open()
    until(lambda: world.status()["queue"][1]["stage"] == "passed")
    run.kill()
    until(lambda: not world.processes())
    world.git("gc", "--quiet", "--prune=now")
    gates[0].open()
    world.run()
    assert world.landed() == ["T1", "T2"] and len(world.facts(TaskReleased)) == 1
    assert sum(prompt["text"].startswith("<<<TASK") for prompt in world.stand_in_prompts()) == 2
    assert (world.scratch / "slots").read_text().split() == ["1", "2", "1"], "T2's tree had passed"
    assert not world.git("for-each-ref", "refs/loopwarden")


def test_a_task_that_fails_after_its_lane_went_on_is_mended_from_its_own_work(world):
    gate = world.gate()
    check = f"if grep -qs WRONG apples.txt; then {gate.command}; echo apples are wrong; exit 1; fi"
    start(world, PARALLEL.replace("apples.txt", "apples.txt do=wrong"), check, "[git]\ncheck_slots = 2")
    run = world.spawn("run")
    until(lambda: len(world.status().get("queue", ())) == 2)
    gate.open()
    assert run.wait(60) == 0 and world.landed() == ["T2", "T1"] and world.attempts() == [2, 1]
    assert "apples are wrong" in world.stand_in_prompts()[-1]["text"]


@needs_sandbox
def test_in_the_sandbox_two_checks_each_have_the_same_port_to_themselves(world):
    meeting = world.scratch / "meeting"
    script = f"""
        import glob, os, socket, time
        with socket.create_server(("127.0.0.1", 8000)):
            if glob.glob("*.txt"):
                open("{meeting}/" + os.environ["LOOPWARDEN_SLOT"], "w").close()
                while len(os.listdir("{meeting}")) < 2:
                    time.sleep(0.05)
    """
    config = f'{SANDBOXED}write = ["{meeting}"]\n[git]\nlanes = 2\n[limits]\nattempts = 1\ncheck_reruns = 0'
    world.repository(PARALLEL, f'checks = ["python3 serve.py"]\n{config}', **{"serve.py": script})
    world.run()
    assert sorted(world.landed()) == ["T1", "T2"]


def test_in_place_the_checks_see_ignored_files_and_the_report_says_that_this_is_weaker(world):
    start(world, ONE + "  do=leaning\n", CHECK, '[git]\nworkspace = "in-place"', **FILES)
    lived_in(world, dirty=False)
    world.run()
    assert unsound_commits(world, "main") == [world.git("rev-parse", "main")]
    assert "A clean checkout may fail them" in world.cli("report").stdout


def test_what_setup_builds_from_the_source_is_built_again_and_a_nested_manifest_repeats_it_all(world):
    ran = world.scratch / "ran"
    files = {".gitignore": "out", "make.sh": "cat *.txt > out; true", "requirements/dev.txt": "old"}
    setup = f'setup = ["echo $PWD >> {ran}", "sh make.sh build"]\n[limits]\nattempts = 1'
    world.repository(TWO, f'checks = ["! grep WRONG out"]\n{setup}\n{BASH}', **files)
    commands = {"1": "echo new > requirements/dev.txt", "2": "echo WRONG > b.txt"}
    world.script(lambda request: [bash(commands[request.task]), done()])
    world.run(code=1)
    assert (
        world.states() == {"1": "done", "2": "failed"} and ran.read_text().split().count(str(world.slot)) == 2
    )


def test_the_commands_that_copy_or_build_the_source_are_told_from_those_that_do_not():
    building = ["pip install .", ".venv/bin/pip install -q '.[test]'", "uv pip install ./core pytest"]
    building += ["npm ci && npm run build", "python setup.py build_ext -i", "npx tsc -b", "go generate ./..."]
    others = ["pip install -e .", "pip install --editable '.[dev]'", "pip install -r ./requirements.txt"]
    others += [
        "npm ci",
        "uv sync",
        "python3 -m venv .venv",
        "pip install -e . --no-build-isolation",
        "mkdir -p build/",
    ]
    assert builders(building + others) == building


def attempts(world, *commands):
    """Each turn on the one task runs the next of these, and claims."""
    left = list(commands)
    world.script(lambda request: [bash(left.pop(0)), done()])


def test_setup_runs_again_when_a_file_that_it_names_changes(world):
    config = f'setup = ["cp example.json settings.json"]\nchecks = ["grep -q good settings.json"]\n{BASH}'
    world.repository(ONE, config, **{".gitignore": "settings.json\n", "example.json": "good\n"})
    attempts(world, "echo bad > example.json", "echo very good > example.json")
    world.run()
    assert world.attempts() == [2]


@pytest.mark.parametrize(
    ("command", "named", "others"),
    [
        ("./scripts/setup.sh --quick", "scripts/setup.sh", "scripts/other.sh"),
        ("cd web && npm ci && sh seed.sh", "web/seed.sh", "seed.sh web/app.js"),
        ("cp -r assets/ public; sqlite3 dev.db <schema.sql", "assets/a/b.png schema.sql", "public/a src/a"),
        ("cp ../shared/conf .", "../shared/conf", "shared/conf"),
        ("cp conf/*.ini .", "conf/a.ini", "conf/a.txt a.ini"),
        ("pip install -e '.[dev]' && make test", "", "src/a.py test/a.py"),
    ],
)
def test_which_files_a_setup_command_names(command, named, others):
    assert [name for name in f"{named} {others}".split() if names_any([command], [name])] == named.split()


@pytest.mark.parametrize(
    ("script", "tries"), [("cp index.js dist.js", 2), ("husky || true", 1), ("not-in-publish || tsc", 1)]
)
def test_an_install_that_builds_the_project_is_repeated_and_one_that_only_installs_hooks_is_not(
    world, script, tries
):
    world.install("npm", "cp index.js dist.js")
    package = json.dumps({"scripts": {"prepare": script}})
    files = {".gitignore": "dist.js\n", "index.js": "good\n", "package.json": package}
    world.repository(ONE, f'setup = ["npm ci"]\nchecks = ["grep -q good dist.js"]\n{BASH}', **files)
    attempts(world, "echo bad > index.js", "echo very good > index.js")
    world.run()
    assert world.attempts() == [tries]


@pytest.mark.parametrize("setup", ["true", "echo seeded >> data/dev.db"])
def test_no_attempt_or_rerun_passes_on_what_a_check_wrote_into_a_copy(world, setup):
    seen = world.scratch / "seen"
    check = f"paste -s data/dev.db >> {seen}; echo migrated >> data/dev.db; test ! -e wrong.txt"
    config = f'setup = ["{setup}"]\nchecks = ["{check}"]\n{BASH}[git]\ncopy = ["data"]'
    world.repository(ONE, config, **{".gitignore": "data\n", "data/dev.db": "rows\n"})
    attempts(world, "touch wrong.txt", "mv wrong.txt a.txt")
    world.run()
    assert seen.read_text().splitlines() == ["rows\tseeded" if "seeded" in setup else "rows"] * 4
    assert world.read("data/dev.db") == "rows\n"


@pytest.mark.parametrize(
    ("check", "landed"),
    [
        ("[ ! -e a.txt ] || mv a.txt a.md", ["a.md"]),
        (
            "[ ! -e a.txt ] || { touch made.py; echo import made > index.py; }",
            ["a.txt", "index.py", "made.py"],
        ),
    ],
    ids=["rename", "generator"],
)
def test_half_of_a_checks_change_never_lands(world, check, landed):
    world.repository(ONE, f'checks = ["sh check.sh"]\n{BASH}', **{"check.sh": check, "index.py": ""})
    attempts(world, "echo precious > a.txt", "grep precious a.txt && sh check.sh")
    world.run()
    assert f"made {landed[-1]}, which the commit lacks" in world.requests("TASK")[-1].prompt
    assert world.changed() == landed


@pytest.mark.parametrize(("rewritten", "flags"), [("a.txt", 0), ("expected", 1)])
def test_a_check_that_passes_by_rewriting_more_than_the_tasks_files_is_flagged(world, rewritten, flags):
    check = f"touch junit.xml; [ ! -e a.txt ] || grep -q new {rewritten} || ! echo new > {rewritten}"
    start(world, ONE, check, expected="old\n")
    world.run()
    assert world.log().count("[FLAG]") == world.log().count("passed once it had rewritten expected") == flags
    assert world.attempts() == [1] and "junit.xml" not in world.changed()


@pytest.mark.parametrize(
    ("setup", "reads"),
    [
        ("cp -r fixtures data", "data/conf"),
        ("cp -n fixtures/conf data", "data"),
        ("ln -s fixtures/conf data", "data"),
    ],
)
def test_setup_is_not_repeated_over_its_own_result(world, setup, reads):
    config = f'setup = ["{setup}"]\nchecks = ["grep -q good {reads}"]\n{BASH}'
    world.repository(ONE, config, **{".gitignore": "data\n", "fixtures/conf": "good\n"})
    attempts(world, "echo bad > fixtures/conf", "echo very good > fixtures/conf")
    world.run()
    assert world.attempts() == [2]


def test_a_setup_that_fails_on_its_own_result_is_tried_in_a_clean_folder(world):
    config = f'setup = ["mkdir logs"]\nchecks = ["true"]\n{BASH}'
    world.repository(TWO, config, **{".gitignore": "logs\n"})
    attempts(world, "echo six > requirements.txt", "touch b.txt")
    world.run()
    assert world.attempts() == [1, 1]


def test_what_a_failed_check_rebuilt_does_not_fail_the_next_attempt(world):
    makefile = "app: $(wildcard *.c)\n\tcat $^ > app\n"
    files = {".gitignore": "app\n", "Makefile": makefile, "main.c": "sound\n"}
    world.repository(ONE, f'checks = ["make && ! grep faulty app"]\n{BASH}', **files)
    attempts(world, "echo faulty > extra.c", "mv extra.c a.txt")
    world.run()
    assert world.attempts() == [2]


def test_a_copy_is_restored_with_its_folder_and_without_the_stamps_that_rest_on_it(world):
    check = """
        set -e
        test ! -e data/new
        [ -e migrated ] || { echo table >> data/dev.db; touch migrated data/new; }
        grep table data/dev.db
    """
    files = {".gitignore": "data\nmigrated\n", "data/dev.db": "rows\n"}
    start(world, TWO, check, '[git]\ncopy = ["data"]\n[limits]\ncheck_reruns = 0', **files)
    world.run()
    assert world.attempts() == [1, 1]


def test_new_attributes_reach_every_file_of_the_slot(world):
    world.repository(ONE, f'checks = ["test $(wc -c < notes) = 2"]\n{BASH}', notes="a\n")
    attempts(world, "echo 'notes text eol=crlf' > .gitattributes", "echo 'notes text' > .gitattributes")
    world.run()
    assert world.attempts() == [2]


def test_a_check_leaves_neither_the_slots_path_nor_a_report_that_only_shares_a_name(world):
    check = "echo $PWD > paths; touch report.xml; [ ! -e a.txt ] || echo import report > index.py"
    start(world, ONE, check, **{"index.py": "", "paths": ""})
    world.run()
    assert world.changed() == ["a.txt", "index.py"] and world.attempts() == [1]


def test_a_folder_that_setup_made_outlasts_a_failed_build_in_it(world):
    config = f'setup = ["mkdir -p bin"]\nchecks = ["cp main.c bin/app && grep -q good bin/app"]\n{BASH}'
    world.repository(ONE, config, **{".gitignore": "bin\n", "main.c": "good\n"})
    attempts(world, "echo bad > main.c", "echo very good > main.c")
    world.run()
    assert world.attempts() == [2]


@pytest.mark.parametrize("setup", ["true", "echo set-up >> data/env"])
def test_the_next_run_has_what_the_user_has_added_to_the_copies_in_lanes_and_slots(world, setup):
    seen = world.scratch / "seen"
    config = f'setup = ["{setup}"]\n[git]\ncopy = ["data", "extra"]'
    start(
        world,
        TWO,
        f"cat data/* $(ls extra) > {seen}",
        config,
        **{".gitignore": "data\nextra\n", "data/env": "old\n"},
    )
    world.run("--max-tasks", "1", code=1)
    for name in ("data/env", "data/more", "extra"):
        world.write(name, "new\n")
    world.run()
    environment = "new\nset-up\n" if "set-up" in setup else "new\n"
    assert (
        seen.read_text() == f"{environment}new\nnew\n"
        and (world.lane / "data/env").read_text() == environment
    )
