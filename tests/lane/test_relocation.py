"""A check judges the candidate, whatever in the user's environment leads to their own checkout."""

import json
import os
import subprocess
import sysconfig
import venv
from pathlib import Path

import pytest

from loopwarden.rehearsal.messages import bash, done
from tests.support.samples import BASH, ONE
from tests.support.sandbox import SANDBOXED, needs_programs, needs_sandbox, program, results
from tests.support.slots import candidate, slot

SITE = f"lib/python{sysconfig.get_python_version()}/site-packages"
PACKAGE = {"src/pkg/__init__.py": "", "src/pkg/a.py": "print('old')", ".gitignore": ".venv\nnode_modules\n"}
IMPORT = "-c 'import pkg.a'"
FINDER = """\
import sys
from importlib.machinery import PathFinder
MAPPING = {{"pkg": "{source}/pkg"}}
class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name.partition(".")[0] == "pkg":
            return PathFinder.find_spec(name, [MAPPING["pkg"] + ("" if "." in name else "/..")])
sys.meta_path.append(Finder)
"""


def install(site, source, how):
    """What each kind of install leaves in site-packages."""
    site.mkdir(parents=True, exist_ok=True)
    if how == "path":
        (site / "pkg.pth").write_text(f"{source}\n")
    elif how == "link":
        (site / "pkg").symlink_to(source / "pkg")
    elif how == "copy":
        subprocess.run(["cp", "-r", source / "pkg", site], check=True)
        (site / "pkg-1.dist-info").mkdir()
        (site / "pkg-1.dist-info/WHEEL").write_text("Root-Is-Purelib: true\n")
        origin = {"url": source.parent.as_uri(), "dir_info": {}}
        (site / "pkg-1.dist-info/direct_url.json").write_text(json.dumps(origin))
    else:
        (site / f"{how}.py").write_text(FINDER.format(source=source))
        (site / "pkg.pth").write_text(f"import {how}\n")


def environment(world, prefix, how="path", active=True):
    venv.create(prefix, symlinks=True)
    install(prefix / SITE, world.project / "src", how)
    (prefix / "bin/tool").write_text(f"#!{prefix}/bin/python\nimport pkg.a\n")
    (prefix / "bin/tool").chmod(0o755)
    if active:
        world.env |= {"VIRTUAL_ENV": str(prefix), "PATH": f"{prefix}/bin:{world.env['PATH']}"}
    return prefix


def assert_sees_candidate(world, *commands, file="src/pkg/a.py", change="print('new')", **settings):
    """Each command is given a commit that changes the file, and one that deletes it."""
    changed, deleted = candidate(world, f'echo "{change}" > {file}'), candidate(world, f"rm {file}")
    with slot(world, **settings) as run:
        assert not run(" && ".join(f'[ "$({command})" = new ]' for command in commands), changed).failed
        assert not run(" && ".join(f"! ({command})" for command in commands), deleted).failed


@pytest.mark.parametrize("how", ["path", "link", "copy", "__editable___pkg_finder", "_editable_impl_pkg"])
def test_an_active_environment_imports_the_candidate_however_the_project_is_installed(world, how):
    world.repository(ONE, **PACKAGE)
    prefix = environment(world, world.scratch / "venv", how)
    assert_sees_candidate(
        world, "tool", f"python -I {IMPORT}", f"PYTHONPATH=. {prefix}/bin/python -E {IMPORT}"
    )


@pytest.mark.parametrize("copied", [[], [".venv"]])
def test_so_does_one_in_the_checkout_whether_or_not_it_is_copied(world, copied):
    world.repository(ONE, **PACKAGE)
    environment(world, world.project / ".venv", active=not copied)
    command = ". .venv/bin/activate; env -u PYTHONPATH tool" if copied else "env -u PYTHONPATH tool"
    assert_sees_candidate(world, command, f"{world.project}/.venv/bin/tool", git={"copy": copied})


def test_so_do_a_user_site_and_an_environment_that_only_a_script_names(world):
    prefix = world.scratch / "venv"
    world.repository(ONE, **PACKAGE, **{"check.sh": f"{prefix}/bin/tool"})
    environment(world, prefix, active=False)
    install(world.scratch / "home/.local" / SITE, world.project / "src", "path")
    assert_sees_candidate(world, "sh check.sh", f"python3 {IMPORT}", f"PYTHONPATH=. python3 {IMPORT}")


def test_so_does_a_program_that_is_linked_from_an_environment_of_its_own(world):
    world.repository(ONE, **PACKAGE)
    prefix = environment(world, world.scratch / "venv", active=False)
    (prefix / "bin/tool").write_text(f"#!{prefix}/bin/python -E\nimport pkg.a\n")
    (world.scratch / "bin/tool").symlink_to(prefix / "bin/tool")
    assert_sees_candidate(world, "tool")


def test_a_flat_layout_keeps_its_libraries_its_metadata_and_its_own_sitecustomize(world):
    files = {"pkg/a.py": "print('old')", "pkg/__init__.py": "", ".gitignore": "*.egg-info\nvendor\n"}
    files |= {"pkg.egg-info/PKG-INFO": "Name: pkg\nVersion: 1\n", "vendor/vendored.py": ""}
    world.repository(ONE, **files)
    site = environment(world, world.scratch / "venv") / SITE
    (site / "pkg.pth").write_text(f"{world.project}\n{world.project}/vendor\n")
    if Path(os.__file__).with_name("sitecustomize.py").exists():
        # Debian's own hides an environment's, so there a user's must be on PYTHONPATH.
        (site := world.scratch / "custom").mkdir()
        world.env["PYTHONPATH"] = str(site)
    (site / "sitecustomize.py").write_text("MARK = 1")
    needs = "import vendored, importlib.metadata as m; m.version('pkg'); from sitecustomize import MARK"
    assert_sees_candidate(world, "tool", f'python -c "{needs}; import pkg.a"', file="pkg/a.py")


def test_variables_commands_and_links_that_name_the_checkout_lead_to_the_candidate(world):
    world.project = world.project.rename(world.scratch / "home/my project")
    world.repository(ONE, **{"bin/say": "#!/bin/sh\necho old", ".gitignore": "secret\n", "secret": "kept"})
    (world.scratch / "bin/linked").symlink_to(world.project / "bin/say")
    (world.scratch / "alias").symlink_to(world.project)
    world.env |= {"PATH": f"{world.project}/bin:{world.env['PATH']}", "KEY_FILE": f"{world.project}/secret"}
    world.env["OPTIONS"] = f"--root={world.scratch}/alias"
    commands = ["say", "linked", '"${OPTIONS#--root=}/bin/say"', 'grep -q kept "$KEY_FILE" && say']
    commands += [f"cd '{world.project}' && bin/say", "~/my\\ project/bin/say"]
    assert_sees_candidate(world, *commands, file="bin/say", change="echo new")


@needs_programs("node")
@pytest.mark.parametrize("copied", [[], ["node_modules"]])
def test_linked_node_packages_are_the_candidates(world, copied):
    world.repository(ONE, **{"lib/index.js": "console.log('old')", ".gitignore": "node_modules\n"})
    modules = world.project / "node_modules"
    (modules / "@us").mkdir(parents=True)
    (world.scratch / "global").symlink_to(world.project / "lib")
    for name, target in {"@us/near": "../../lib", "far": world.scratch / "global"}.items():
        (modules / name).symlink_to(target)
    world.env |= {} if copied else {"NODE_PATH": str(modules)}
    commands = (f"{program('node')} -e \"require('{name}')\"" for name in ("@us/near", "far"))
    assert_sees_candidate(
        world, *commands, file="lib/index.js", change="console.log('new')", git={"copy": copied}
    )


def test_what_setup_installs_is_the_slots_own_and_the_shared_environment_stays_as_it_was(world):
    world.repository(ONE, **PACKAGE)
    prefix = environment(world, world.scratch / "venv")
    (prefix / SITE / "pkg.pth").unlink()
    setup = ['echo "$PWD/src" > "$(python -c "import site; print(site.getsitepackages()[0])")/pkg.pth"']
    first, second = (candidate(world, f"echo 'print({n})' > src/pkg/a.py") for n in (1, 2))
    with slot(world, 1, setup=setup) as one, slot(world, 2, setup=setup) as other:
        for run, commit, says in ((one, first, 1), (other, second, 2), (one, first, 1)):
            assert not run(f'[ "$(tool)" = {says} ]', commit).failed
    assert not list((prefix / SITE).iterdir())


@pytest.mark.parametrize("config", [BASH, pytest.param(SANDBOXED, marks=needs_sandbox)])
def test_a_syntax_error_does_not_land_and_the_workers_own_run_shows_it(world, config):
    def work(request):
        mended = "The checks failed" in request.prompt
        yield bash(f"echo '{'pass' if mended else '('}' > src/pkg/a.py; tool")
        yield done()

    world.repository(ONE, f'checks = ["tool"]\n{config}', **PACKAGE)
    environment(world, world.scratch / "venv")
    world.script(work)
    world.run()
    assert "SyntaxError" in results(world.requests()[1])[0][1]
    assert world.git("show", "loopwarden/plan:src/pkg/a.py") == "pass" and world.attempts() == [2]


@pytest.mark.parametrize(
    ("recipe", "reason"),
    [("cd {project} && true", "Makefile names"), (f"PYTHONPATH=. python3 {IMPORT}", "it drops PYTHONPATH")],
)
def test_a_check_that_cannot_be_led_to_the_candidate_is_refused_before_any_work(world, recipe, reason):
    makefile = f"test:\n\t{recipe.format(project=world.project)}\n"
    world.repository(ONE, 'checks = ["make test"]', **PACKAGE, Makefile=makefile)
    install(world.scratch / "home/.local" / SITE, world.project / "src", "path")
    world.use_stand_in()
    assert reason in world.run(code=2).stderr and not world.stand_in_prompts()
    assert reason in world.cli("doctor", "--no-rehearsal", "--no-checks", code=2).stdout
