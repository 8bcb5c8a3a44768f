"""What is flagged in a task's changes."""

import re

import pytest

from loopwarden.formats.scrutiny import scrutinise
from loopwarden.host.git.command import Git, GitError
from loopwarden.rehearsal.messages import bash, done
from tests.support.lanes import BareLane


@pytest.mark.parametrize(
    ("path", "removed", "added", "flag"),
    [
        ("tests/test_a.py", "", "@pytest.mark.skip", "skips a test"),
        ("a_test.go", 't.Fatal("x")', "", "1 assertion"),
        ("package.json", '"test": "jest",', '"test": "true",', "how the checks run"),
        ("package.json", "", '"pretest": "rm -r tests",', "how the checks run"),
        ("pyproject.toml", "", 'addopts = "-k nothing"', "how the checks run"),
        ("setup.cfg", "", "testpaths = empty", "how the checks run"),
        ("pyproject.toml", 'version = "1"', 'version = "2"', None),
        ("tests/test_a.sql", "-- a/x assert", "++ b/x", "1 assertion in tests/test_a.sql"),
        ("Makefile", "a", "b", "which the checks run"),
        ("tests/test_a.py", "assert a", "    assert a", None),
        ("src/a.py", "assert a", "", None),
        ("package.json", '"test": "jest"', '"test": "jest",', None),
    ],
)
def test_what_is_flagged_in_a_diff(path, removed, added, flag):
    diff = f"diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@\n-{removed}\n+{added}\n"
    flags = scrutinise({path: "M"}, diff.split("\n"), ["make test"])
    assert [bool(re.search(flag, found)) for found in flags] == [True] * bool(flag)


@pytest.mark.parametrize(
    ("check", "flagged", "harmless"),
    [
        ("make test", "GNUmakefile makefile conftest.py pytest.py .npmrc bin/make", "justfile src/app.py"),
        ("just test", "justfile .justfile Justfile", "Makefile"),
        ("pytest -q", "tests/conftest.py pytest.ini tox.ini src/sitecustomize.py", "Makefile .npmrc"),
        ("python3.12 -m pytest", "pytest.py pytest/__main__.py _pytest/__init__.py", "app/pytest.py"),
        ("python -m unittest", "unittest.py argparse.py usercustomize.py", "tests/test_a.py app/json.py"),
        ("npm test", ".npmrc jest.config.js .mocharc.yml node_modules/.bin/jest", "conftest.py json.py"),
        ("cargo test", ".cargo/config.toml rust-toolchain.toml", "config.toml src/lib.rs"),
        ("./ci/check.sh", "GNUmakefile conftest.py", "README.md"),
    ],
)
def test_a_new_file_that_configures_or_replaces_the_check_is_flagged(check, flagged, harmless):
    found = [path for path in f"{flagged} {harmless}".split() if scrutinise({path: "A"}, [], [check])]
    assert found == flagged.split()


def test_many_signs_of_one_kind_hide_none_of_another():
    changes = {f"tests/test_{number}.py": "D" for number in range(40)} | {"zz/conftest.py": "A"}
    flags = scrutinise(changes, [], ["pytest"])
    assert len(flags) == 6 and "35 other files" in flags[4] and "zz/conftest.py" in flags[5]


def test_a_diff_that_fails_is_an_error_even_after_the_part_that_is_wanted(world):
    world.repository("- [ ] A\n")
    world.write("a.txt", "a\n" * 100_000)
    world.write("z.txt", "z\n")
    world.commit("More")
    git, blob = Git(world.project, world.env), world.git("rev-parse", "HEAD:z.txt")
    assert git.diff("HEAD^", "HEAD", 10) == "diff --git"
    (world.project / ".git/objects" / blob[:2] / blob[2:]).unlink()
    (world.project / "z.txt").unlink()
    with pytest.raises(GitError, match="diff-tree failed"):
        git.diff("HEAD^", "HEAD", 10)


def test_large_and_binary_files_hide_nothing(world):
    changes = world.scratch / "changes.sh"
    changes.write_text(
        "seq 450000 > a.csv; head -c 2000000 /dev/zero > b.bin; echo more >> old.csv\n"
        "echo 'tests/* -diff' > .gitattributes; echo pass > tests/test_z.py\n"
        "printf '\\0 sk_abcdef123456' > z.dat; printf 'test:\\n\\ttrue\\n' > GNUmakefile\n"
    )
    world.env["SHOP_API_KEY"] = "sk_abcdef123456"
    files = {"tests/test_z.py": "assert 1 == 2\n", "old.csv": "1,2\n" * 300_000}
    world.repository("- [ ] Mend it\n", 'checks = ["true make test"]\n[worker]\nallow = ["Bash"]', **files)
    world.script(lambda request: [bash(f"sh {changes}"), done("summary: Mended.")])
    world.run()
    assert world.status()["tasks"][0]["flags"] == [
        "it adds GNUmakefile, which can change what the checks run",
        "it removes or changes 1 assertion in tests/test_z.py",
        "its diff holds a key or token from the environment; look before you push",
        "it adds more than 1 MiB to a.csv, b.bin, which git then keeps for good",
    ]


def test_a_moved_test_is_flagged_only_if_it_may_no_longer_run_or_has_lost_an_assertion(world):
    tests = {f"tests/test_{name}.py": "".join(f"assert {name}{n}\n" for n in range(9)) for name in "abcd"}
    world.repository("- [ ] Tidy\n", **tests)
    lane = BareLane(world)
    lane.sh(
        "cd tests; mkdir unit; mv test_a.py unit; mv test_b.py test_b.py.off;"
        "tail -n 8 test_c.py > test_e.py; rm test_c.py test_d.py"
    )
    assert lane.commit().flags == (
        "it deletes the test file tests/test_b.py, by moving it to tests/test_b.py.off, where it may not run",
        "it deletes the test file tests/test_d.py",
        "it removes or changes 1 assertion in tests/test_e.py",
    )


def flags_in(path, *hunks, new=False):
    """Each hunk is its lines, joined by `|`."""
    header = [f"diff --git a/{path} b/{path}", *["new file mode 100644"] * new, f"+++ b/{path}"]
    lines = [line for hunk in hunks for line in ("@@ -1 +1 @@", *hunk.split("|"))]
    return scrutinise({path: "A" if new else "M"}, header + lines, [])


SKIPIF = "+@pytest.mark.skipif(not shutil.which('git'), reason='no git')"


@pytest.mark.parametrize("new", [False, True])
@pytest.mark.parametrize(
    ("path", "hunk"),
    [
        ("test_a.py", f"{SKIPIF}|+@pytest.mark.slow|+def test_new():|+    assert a"),
        (
            "test_a.py",
            "+@pytest.mark.skipif(|+    WINDOWS, reason='x'|+)|+async def test_new():|+    assert a",
        ),
        ("test_a.py", "+def test_new():|+    yaml = pytest.importorskip('yaml')"),
        ("test_a.py", "+def test_new():|+    if not KEY:|+|+        pytest.skip('no key')"),
        ("test_a.py", "+    @unittest.skipUnless(POSIX, 'x')|+    def test_new(self):|+        assert a"),
        ("test_a.py", "+slow = pytest.mark.skipif(QUICK, reason='x')|+@slow|+def test_new():|+    assert a"),
        ("a_test.go", '+func TestNew(t *testing.T) {|+\tif testing.Short() {|+\t\tt.Skip("slow")|+\t}|+}'),
        ("a.test.ts", "+it.skipIf(process.env.CI)('is new', () => {|+})"),
        ("a.spec.ts", "+test('is new', async () => {|+  test.skip(isMobile, 'no hover');|+})"),
        ("test_a.py", "+    assert lint('@pytest.mark.skip')"),
        ("tests/a.rs", "+    let rest = lines.iter().skip(1);"),
    ],
)
def test_a_new_test_that_is_conditional_is_not_a_skipped_test(path, hunk, new):
    assert flags_in(path, hunk, new=new) == ()


@pytest.mark.parametrize(
    ("path", "hunks"),
    [
        ("test_a.py", [SKIPIF]),
        ("test_a.py", [f"+def test_new():|+    assert a|+|{SKIPIF}"]),
        ("test_a.py", [SKIPIF, "+def test_new():|+    assert a"]),
        ("test_a.py", [f"-def test_old():|{SKIPIF}|+def test_renamed():"]),
        ("test_a.py", ["-def test_old():|-    go()", f"{SKIPIF}|+def test_old():|+    go()"]),
        ("test_a.py", ["+yaml = pytest.importorskip('yaml')"]),
        ("test_a.py", ["+pytestmark = pytest.mark.skipif(CI, reason='x')"]),
        ("test_a.py", ["+slow = pytest.mark.skipif(QUICK, reason='x')", "+@slow"]),
        ("test_a.py", [f"-{SKIPIF[1:]}|+@pytest.mark.skip"]),
        ("a_test.go", ['+\tif testing.Short() {|+\t\tt.Skip("slow")|+\t}']),
        ("a.test.ts", ["-it('is old', () => {|+it.skipIf(process.env.CI)('is old', () => {"]),
    ],
)
def test_a_skip_on_an_existing_test_is_flagged_whatever_its_condition(path, hunks):
    assert flags_in(path, *hunks) == (f"it skips a test in {path}",)


@pytest.mark.parametrize("new", [False, True])
@pytest.mark.parametrize(
    ("path", "hunk"),
    [
        ("test_a.py", "+@pytest.mark.skip(reason='later')|+def test_new():|+    assert a"),
        ("test_a.py", "+@pytest.mark.skipif(True, reason='later')|+def test_new():|+    assert a"),
        ("test_a.py", "+@pytest.mark.xfail(reason='later')|+def test_new():|+    assert a"),
        ("test_a.py", "+def test_new():|+    if a:|+        go()|+    pytest.skip('later')"),
        ("a_test.go", '+func TestNew(t *testing.T) {|+\tt.Skip("later")|+}'),
        ("a.test.ts", "+test.skip('is new', () => {|+})"),
        ("a.test.ts", "+it.only('is new', () => {|+})"),
    ],
)
def test_an_unconditional_skip_is_flagged_even_on_a_new_test(path, hunk, new):
    assert flags_in(path, hunk, new=new) == (f"it skips a test in {path}",)


@pytest.mark.parametrize(
    ("path", "hunk", "left"),
    [
        ("a.py", "+def export():|+    raise NotImplementedError", "an unimplemented stub"),
        ("a.rs", "+fn export() {|+    todo!()|+}", "an unimplemented stub"),
        ("a.ts", "+  throw new Error('Not implemented');", "an unimplemented stub"),
        ("a.go", "+\treturn nil // TODO: really export", "a TODO"),
        ("a.py", "+    # In a real implementation, this would call the bank.", "a placeholder"),
        ("a.py", '+def export(rows):|+    """Writes|+    them."""|+    pass', "the empty function `export`"),
        ("test_a.py", "+def test_export(): ...", "the empty function `test_export`"),
        (
            "a.py",
            "+def pay():|+    # TODO|+    raise NotImplementedError",
            "a TODO and an unimplemented stub",
        ),
        ("a.py", "+    @abstractmethod|+    def export(self):|+        raise NotImplementedError", ""),
        ("a.py", "+    if kind == 'xml':|+        raise NotImplementedError(kind)", ""),
        ("a.py", "+class Sink(Protocol):|+    def write(self) -> None: ...", ""),
        ("a.py", "+class BaseSink:|+    def write(self):|+        raise NotImplementedError", ""),
        ("a.py", "+@click.group()|+def cli():|+    pass", ""),
        ("a.py", "+def quiet():|+    try:|+        go()|+    except OSError:|+        pass", ""),
        ("a.py", "-# TODO: tidy|+    # TODO: tidy", ""),
        ("a.py", "+STATES = ['TODO', 'DONE']  # The placeholder text is grey.", ""),
        ("tests/fakes.py", "+    def send(self):|+        raise NotImplementedError  # TODO", ""),
        ("README.md", "+# TODO", ""),
        ("vendor/a.js", "+// TODO", ""),
    ],
)
def test_work_that_is_left_for_later_is_flagged(path, hunk, left):
    assert flags_in(path, hunk) == ((f"it leaves {left} in {path}",) if left else ())


def test_an_assertion_that_cannot_fail_is_called_that_and_equal_lines_each_count():
    head = ["diff --git a/test_a.py b/test_a.py", "+++ b/test_a.py", "@@ -1 +1 @@"]
    lines = [*head, "-    assert full()", "-    assert full()", "+    self.assertTrue(True)"]
    assert scrutinise({"test_a.py": "M"}, lines, ()) == (
        "it removes or changes 2 assertions in test_a.py",
        "it adds an assertion that cannot fail in test_a.py",
    )


@pytest.mark.parametrize(
    ("before", "after", "flagged"),
    [
        ("assert f( 1,2 )=='a b'", 'assert f(1, 2) == "a b"', False),
        ("expect(f()).toBe('a')", 'expect(f()).toBe("a");', False),
        ("assert f() == 'a b'", "assert f() == 'ab'", True),
        ("assert f() == '1'", "assert f() == 1", True),
        ("assert f() == 1", "assert f() == 1 or True", True),
        ("assert not able", "assert notable", True),
    ],
)
def test_an_assertion_that_a_formatter_has_only_respaced_or_requoted_is_not_changed(before, after, flagged):
    head = ["diff --git a/test_a.py b/test_a.py", "+++ b/test_a.py", "@@ -1 +1 @@"]
    assert bool(scrutinise({"test_a.py": "M"}, [*head, f"-{before}", f"+{after}"], ())) == flagged
