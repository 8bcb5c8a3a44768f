"""`init` learns a private mirror from the package managers, and a confined worker adds a dependency from it."""

import json
import subprocess
import tomllib
from pathlib import Path

import pytest

from loopwarden.rehearsal.messages import bash, done
from tests.support.registries import publish
from tests.support.sandbox import needs_programs, needs_sandbox, program, results, serving

# Asked at import, while rustup can still find its toolchain.
RUST = program("rustc") and subprocess.getoutput(f"{program('rustc')} --print sysroot")
PYTHON_TEST = "import unittest\nimport base\nclass A(unittest.TestCase):\n    def test_a(self): ...\n"
PACKAGE = {"name": "app", "dependencies": {"base": "1.0.0"}, "scripts": {"test": "node use.js"}}
NODE = {"package.json": json.dumps(PACKAGE), "use.js": "require('base')\n"}
USE = {
    "pip": ("test_app.py", "import extra"),
    "node": ("use.js", "require('extra')"),
    "cargo": ("src/lib.rs", "pub use extra;"),
}
PROJECTS = {
    "pip": (
        {"requirements.txt": "base\n", "test_app.py": PYTHON_TEST},
        ".venv/bin/pip install -q extra && echo extra >> requirements.txt",
        USE["pip"],
    ),
    "uv": (
        {
            "pyproject.toml": '[project]\nname = "app"\nversion = "1"\ndependencies = ["base"]\n[tool.uv]\n',
            "test_app.py": PYTHON_TEST,
        },
        "uv add -q extra && uv run python -c 'import extra'",
        USE["pip"],
    ),
    "npm": (NODE, "npm install extra", USE["node"]),
    "pnpm": (NODE | {"pnpm-workspace.yaml": ""}, "pnpm add extra", USE["node"]),
    "cargo": (
        {
            "Cargo.toml": '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n[lib]\ndoctest = false\n',
            "src/lib.rs": "",
            ".gitignore": "target\n",
        },
        "cargo add extra && cargo check -q",
        USE["cargo"],
    ),
}


@needs_sandbox
@pytest.mark.parametrize(
    "manager",
    [
        pytest.param("uv", marks=needs_programs("uv")),
        pytest.param("npm", marks=needs_programs("npm")),
        pytest.param("pip", marks=pytest.mark.long),
        pytest.param("pnpm", marks=[pytest.mark.long, needs_programs("pnpm")]),
        pytest.param("cargo", marks=[pytest.mark.long, needs_programs("cargo")]),
    ],
)
def test_a_worker_adds_a_dependency_from_a_private_mirror_with_the_settings_that_init_writes(world, manager):
    files, adding, (source, use) = PROJECTS[manager]

    def work(request):
        yield bash(adding)
        yield bash(f'echo "{use}" >> {source}; cat ~/.npmrc $NPM_CONFIG_USERCONFIG; true')
        yield done()

    if manager == "cargo":
        world.env["PATH"] += f":{RUST}/bin"
    for name in {"uv": ["uv"], "npm": ["node", "npm"], "pnpm": ["node", "npm", "pnpm"]}.get(manager, ()):
        (world.scratch / "bin" / name).symlink_to(Path(program(name)).resolve())
    home, folder = world.scratch / "home", world.scratch / "www"
    with serving(folder) as index, serving(folder) as downloads:
        publish(folder, home, index.address, downloads.address)
        world.repository("- [ ] Task 1: Use the package extra\n", **files)
        if manager == "pnpm":
            subprocess.run(
                ["pnpm", "install", "--lockfile-only"], cwd=world.project, env=world.env, check=True
            )
        assert "could fetch nothing" not in world.cli("init", code=0).stdout
        assert set(tomllib.loads(world.read("loopwarden.toml"))["sandbox"]["network"]) == {
            index.address,
            downloads.address,
        }
        world.commit("Set up")
        world.script(work)
        world.run()
    assert not [text for failed, text in results(world.requests()[-1]) if failed or "TOP-SECRET" in text]
    (refusal,) = (line for line in world.log().splitlines() if "Refused" in line)
    assert f"a read of {home}/.npmrc" in refusal and world.attempts() == [1] and source in world.changed()
    assert any("extra" in path for path in downloads.asked) and not list(home.rglob("extra*"))
