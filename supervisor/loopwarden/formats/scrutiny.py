"""Signs in a task's changes that the checks were made to pass, or that the work was left for later."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import PurePosixPath

from loopwarden.core.model.wording import counted, some
from loopwarden.formats.check_files import CheckFiles
from loopwarden.formats.placeholders import Placeholders, is_code
from loopwarden.formats.skips import Skips

_TEST_FOLDER = re.compile(r"(^|/)(tests?|specs?|__tests__)/")
_TEST_NAME = re.compile(r"(^|/)test_[^/]*$|[._-](test|spec)s?\.\w+$|Tests?\.\w+$")
_TEST_FILE = re.compile(f"{_TEST_FOLDER.pattern}|{_TEST_NAME.pattern}")
_ASSERTION = re.compile(r"\bassert|\bexpect\(|\brequire\.\w|\bt\.(Error|Fatal)|\.should\b|\braises\(")
_CANNOT_FAIL = re.compile(
    r"\s*((self\.)?assert(True\(| |!\(|\.ok\()[Tt]rue\s*([,)#]|$)|expect\(true\)\.toBe\(true\))"
)
_PYTHON_SETTING = re.compile(
    r"\b(addopts|testpaths|norecursedirs|python_(files|classes|functions)|ignore|ignore_errors|exclude|strict"
    r"|fail_under|pytest11)\b\s*[=\]]|--(deselect|ignore|collect-only)\b"
)
# In each manifest, the lines that matter when they go, and those that matter when they come.
_MANIFESTS = {
    "package.json": (
        re.compile(r'"(test|lint|check|build|typecheck)[\w:-]*"\s*:'),
        re.compile(
            r'"(pre(test|lint|check|build|typecheck)|(test|modulePath)\w*Patterns|testMatch|testRegex)"\s*:'
        ),
    ),
    "pyproject.toml": (_PYTHON_SETTING, _PYTHON_SETTING),
    "setup.cfg": (_PYTHON_SETTING, _PYTHON_SETTING),
}
# Only these lines are kept, since a test's data may be of any size.
_TELLING = re.compile("|".join(each.pattern for each in chain((_ASSERTION,), *_MANIFESTS.values())))
_TOKEN = re.compile(r"""\w+|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\S""")
_NAME_LINE = re.compile(r'(?:--- "?a|\+\+\+ "?b)/(.*?)"?\t?')
# Of each kind, so that many signs of one kind cannot crowd out another.
_MOST = 5
# A longer line is data, which is slow to search.
_LONGEST_CODE = 1000

_Sign = tuple[str, str]
"""Its kind, and its words."""


def scrutinise(
    changes: Mapping[str, str],
    diff: Iterable[str],
    checks: Sequence[str],
    moves: Mapping[str, str] | None = None,
) -> tuple[str, ...]:
    """`changes` has git's status letters. `diff` is the patch's lines, and is read only once.

    `moves` has the new path of each file that was renamed.
    """
    by_kind: dict[str, list[str]] = defaultdict(list)
    for kind, flag in (*_in_names(changes, moves or {}, CheckFiles(checks)), *_in_lines(diff, bool(checks))):
        by_kind[kind].append(flag)
    flags = []
    for found in by_kind.values():
        if more := len(found[_MOST:]):
            found[_MOST - 1] += f" (and the like in {counted(more, 'other file')})"
        flags += found[:_MOST]
    return tuple(flags)


def _still_runs(old: str, new: str) -> bool:
    """Runners find a test by its folder, its name and its ending."""
    marks = (mark for mark in (_TEST_FOLDER, _TEST_NAME) if mark.search(old))
    return all(mark.search(new) for mark in marks) and PurePosixPath(old).suffix == PurePosixPath(new).suffix


def _listed(names: list[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if 1 < len(names) <= 3 else some(names, 3)


def _in_names(changes: Mapping[str, str], moves: Mapping[str, str], files: CheckFiles) -> Iterator[_Sign]:
    for path, status in changes.items():
        is_test = bool(_TEST_FILE.search(path))
        if is_test and path in moves and not _still_runs(path, moves[path]):
            yield (
                "deleted",
                f"it deletes the test file {path}, by moving it to {moves[path]}, where it may not run",
            )
        # With "T", a link has taken the file's place.
        elif is_test and status in "DT" and path not in moves:
            yield "deleted", f"it deletes the test file {path}"
        elif PurePosixPath(path).name == "loopwarden.toml":
            yield "ours", f"it changes {path}; the checks still came from your own copy"
        elif status != "A" and (files.is_script(path) or files.configures(path)):
            yield "changed", f"it changes {path}, which the checks run"
        elif status == "A" and files.configures(path):
            yield "added", f"it adds {path}, which can change what the checks run"
        elif status == "A" and files.shadows(path):
            yield "shadow", f"it adds {path}, which can take the place of what the checks run"


def _in_lines(diff: Iterable[str], has_checks: bool) -> Iterator[_Sign]:
    for edit in _edits(diff):
        path, removed, added = edit.path, edit.telling["-"], edit.telling["+"]
        if manifest := _MANIFESTS.get(PurePosixPath(path).name):
            before, after = ({line.strip(" ,") for line in lines} for lines in (removed, added))
            went, came = manifest
            if has_checks and (
                any(map(went.search, before - after)) or any(map(came.search, after - before))
            ):
                yield "manifest", f"it changes how the checks run, in {path}"
        elif lost := Counter(map(_tokens, filter(_ASSERTION.search, removed))) - Counter(map(_tokens, added)):
            yield "assertion", f"it removes or changes {counted(lost.total(), 'assertion')} in {path}"
        if edit.idle_assertions > 0:
            yield "idle", f"it adds an assertion that cannot fail in {path}"
        if edit.skips.found():
            yield "skip", f"it skips a test in {path}"
        if left := edit.placeholders.found():
            yield "placeholder", f"it leaves {_listed(left)} in {path}"


def _tokens(line: str) -> tuple[str, ...]:
    """What a formatter leaves alone: not the spaces outside a string, its kind of quotes or a last semicolon."""
    if len(line) > _LONGEST_CODE:
        return (line,)
    found = _TOKEN.findall(line.removesuffix(";"))
    return tuple(f'"{token[1:-1]}"' if token[0] == "'" else token for token in found)


class _Edit:
    """What matters of one file's changes. Each listener hears only the kind of file that it knows."""

    def __init__(self, path: str, is_new: bool) -> None:
        is_test, is_manifest = bool(_TEST_FILE.search(path)), PurePosixPath(path).name in _MANIFESTS
        self.path, self.skips, self.placeholders = path, Skips(is_new), Placeholders(is_test)
        self.telling: dict[str, list[str]] = {"-": [], "+": []}
        self.idle_assertions, self._is_test = 0, is_test and is_code(path)
        self._keeps_lines = is_manifest or (is_test and not is_new)
        self._listeners: list[Skips | Placeholders] = [self.placeholders] if is_code(path) else []
        if is_test and (is_code(path) or not is_new):
            self._listeners.append(self.skips)

    def hear(self, line: str) -> None:
        sign, text = line[:1], line[1:]
        if self._keeps_lines and sign in self.telling and _TELLING.search(text):
            self.telling[sign].append(text.strip())
        if self._is_test and sign in self.telling and _CANNOT_FAIL.match(text):
            self.idle_assertions += 1 if sign == "+" else -1
        for listener in self._listeners:
            if sign == "+":
                listener.added(text[:_LONGEST_CODE])
            elif sign == "-":
                listener.removed(text[:_LONGEST_CODE])
            elif sign == "@":
                listener.end_hunk()


def _is_examined(path: str) -> bool:
    return PurePosixPath(path).name in _MANIFESTS or bool(_TEST_FILE.search(path)) or is_code(path)


def _edits(diff: Iterable[str]) -> Iterator[_Edit]:
    edit, is_new, in_header = None, False, False
    for line in chain(diff, ["diff --git "]):
        if line.startswith("diff --git "):
            if edit:
                yield edit
            edit, is_new, in_header = None, False, True
        elif in_header:
            in_header = not line.startswith("@@")
            is_new = is_new or line.startswith("new file")
            if (named := _NAME_LINE.fullmatch(line)) and _is_examined(named[1]):
                edit = _Edit(named[1], is_new)
        elif edit:
            edit.hear(line)
