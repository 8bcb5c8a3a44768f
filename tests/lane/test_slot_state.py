"""Nothing that a worker or an earlier commit left behind lets a commit pass that a fresh clone would fail."""

import venv

import pytest

from loopwarden.host.git.namesakes import Namesakes
from loopwarden.lane.native import compilers
from tests.support.lanes import BareLane
from tests.support.samples import ONE
from tests.support.slots import candidate, slot

SITE = "\"$({python} -c 'import site; print(site.getsitepackages()[0])')\""
INSTALL = f"for name in $(cat requirements.txt); do touch {SITE}/$name.py; done"


def activate(world):
    prefix = world.scratch / "venv"
    venv.create(prefix, symlinks=True)
    world.env |= {"VIRTUAL_ENV": str(prefix), "PATH": f"{prefix}/bin:{world.env['PATH']}"}
    return prefix


def test_what_a_worker_installs_without_a_setup_reaches_neither_the_user_nor_the_checks(world):
    world.repository(ONE, **{"requirements.txt": ""})
    prefix = activate(world)
    installing = f"touch {SITE.format(python='python')}/extra.py && python -c 'import extra'"
    assert BareLane(world).sh(installing).returncode == 0
    assert not list(prefix.rglob("extra.py"))
    with slot(world) as run:
        checked = run("python -c 'import extra'", candidate(world, "echo extra > requirements.txt"))
    assert "No module named" in checked.output and checked.uninstalled == ("requirements.txt",)


@pytest.mark.parametrize("python", ["python", "env/bin/python"])
def test_a_package_goes_when_its_line_does_and_the_environment_is_kept_while_lines_are_added(world, python):
    world.repository(ONE, **{"requirements.txt": "one\n"})
    activate(world)
    making = [] if python == "python" else ["python -m venv --without-pip env && echo '*' > env/.gitignore"]
    added, other = candidate(world, "echo two >> requirements.txt"), candidate(world, "touch a")
    with slot(world, setup=[*making, INSTALL.format(python=python)]) as run:
        assert not run(f"touch {SITE.format(python=python)}/warm.py", other).failed
        assert not run(f"{python} -c 'import one, two, warm'", added).failed
        checked = run(f"{python} -c 'import one, two'", other)
    assert "No module named 'two'" in checked.output and not checked.uninstalled


def test_an_editable_install_is_repeated_when_native_source_changes_and_only_then(world):
    ran = world.scratch / "ran"
    world.repository(ONE, **{"fast.c": "old", ".gitignore": "*.so\n"})
    (world.scratch / "bin/pip").write_text(
        f"#!/bin/sh\necho pip >> {ran}; cp fast.c fast.so; ! grep bad fast.c"
    )
    (world.scratch / "bin/pip").chmod(0o755)
    plain, other, bad = (candidate(world, each) for each in ("touch a", "touch b", "echo bad > fast.c"))
    with slot(world, setup=[f"echo once >> {ran}", "pip install -e ."]) as run:
        failures = [run("grep old fast.so", commit).failed for commit in (plain, other, bad, bad, plain)]
    assert failures == ["", "", "pip install -e .", "pip install -e .", ""]
    assert ran.read_text().split() == ["once", "pip", "pip", "pip", "pip"]


def test_the_commands_that_may_build_an_extension_are_told_from_those_that_do_not(tmp_path):
    installs = [
        "pip install -qe '.[dev]'",
        ".venv/bin/pip -q install -r dev.txt",
        "uv sync",
        "poetry install",
    ]
    commands = [*installs, "make dev", "npm ci", "cargo fetch", "python3 -m venv .venv", "pip install pytest"]
    assert compilers(commands, tmp_path) == installs
    (tmp_path / "setup.py").touch()
    assert compilers(commands, tmp_path) == [*installs, "make dev"]
    (tmp_path / "binding.gyp").touch()
    assert compilers(commands, tmp_path) == [*installs, "make dev", "npm ci"]


def test_a_deleted_package_is_not_kept_importable_by_its_bytecode(world):
    world.repository(ONE, **{"pkg/__init__.py": "", "pkg/legacy/__init__.py": ""})
    importing = "env -u PYTHONDONTWRITEBYTECODE python3 -c 'import pkg.legacy'"
    with slot(world) as run:
        assert not run(f"{importing} && test -d pkg/legacy/__pycache__", candidate(world, "true")).failed
        assert "No module named" in run(importing, candidate(world, "rm -r pkg/legacy")).output


def test_the_outputs_of_a_commit_that_never_landed_go_and_all_else_stays_warm(world):
    ignored = "dist\nnode_modules\nlocal\nlinked\n"
    world.repository(ONE, **{"src/a.js": "", ".gitignore": ignored, "local/old.js": ""})
    (outside := world.scratch / "outside").mkdir()
    adding = "mkdir src/part && touch src/old.js src/part/index.js"
    kept = "dist/a.js dist/index.js node_modules/old.js local/old.js linked/old.js"
    building = (
        f"mkdir node_modules && ln -s {outside} linked && cp -r src dist && touch dist/.tsbuildinfo {kept}"
    )
    with slot(world, git={"copy": ["local"]}) as run:
        assert not run(building, candidate(world, adding)).failed
        listing = run(f"ls {kept} > /dev/null && ls -A dist; false", candidate(world, "true"))
    assert listing.output.split() == ["a.js", "index.js"]


def test_what_setup_made_is_made_again_if_it_only_shared_a_deleted_files_name(world):
    world.repository(ONE, **{"schema.md": "", ".gitignore": "*.db\n"})
    with slot(world, setup=["touch schema.db"]) as run:
        for script in ("true", "rm schema.md"):
            assert not run("test -f schema.db", candidate(world, script)).failed


@pytest.mark.parametrize(
    ("deleted", "remaining", "orphans", "others"),
    [
        ("src/old.ts", "test/old.test.ts docs/old.md", "dist/old.js dist/old.js.map", "dist/old.test.js"),
        ("src/a.test.js", "src/a.js", "dist/a.test.js", "dist/a.js"),
        ("src/a/x.js", "src/a/y.js src/b/x.js", "dist/a/x.js", "dist/b/x.js"),
        ("src/a/index.js", "src/a/y.js", "dist/a/index.js", "dist/index.js coverage/b/index.html"),
        ("src/index.js", "src/a/index.js", "dist/index.js", "dist/a/index.js"),
        ("src/old/a.py", "src/old.py docs/old/b", "src/old/x.so", "src/__pycache__/old.cpython-312.pyc"),
        ("src/Old.java fast.c", "src/New.java fast.h", "out/Old$1.class fast.abi3.so", "out/Older.class"),
        ("build.sh tools/dist/a.sh x.h", "x.c", "tools/dist/log", "build/b.o dist/b.js x.o"),
    ],
)
def test_an_output_belongs_to_the_source_that_it_is_most_like(deleted, remaining, orphans, others):
    names = Namesakes(deleted.split(), remaining.split())
    found = [name for name in f"{orphans} {others}".split() if names.is_orphan(name, is_folder=False)]
    assert found == orphans.split()


def test_a_copy_is_never_restored_through_a_link_that_a_check_left(world):
    world.repository(ONE, **{".gitignore": "local\n", "local/data/rows": "rows"})
    (outside := world.scratch / "outside/data").mkdir(parents=True)
    (outside / "precious").touch()
    with slot(world, git={"copy": ["local/data"]}) as run:
        assert not run(f"rm -r local; ln -s {outside.parent} local", candidate(world, "true")).failed
        assert not run("test -f local/data/rows", candidate(world, "touch a")).failed
    assert [path.name for path in outside.iterdir()] == ["precious"]
