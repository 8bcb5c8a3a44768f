"""Which commands of `setup` make something of the project's own files, and so go out of date with them."""

import fnmatch
import os
import re
from collections.abc import Iterable, Sequence

from loopwarden.formats.jsonl import as_dict, parse_record
from loopwarden.host.git.checkout import Checkout
from loopwarden.host.store.places import content_of
from loopwarden.lane.native import NODE_INSTALLS

# These install a copy of the project, or make something of its source.
_COPIES = re.compile(
    r"""\bpip3? install\b[^;&|]*(?<!-[erc])(?<!--editable) ['"]?\.(/[\w/.-]*)?(\[[^]]*\])?['"]?(\s|$)"""
)
_BUILDS = re.compile(
    r"(?<![\w./-])(build(_ext|:\w+)?|compile|generate|codegen|develop|protoc|tsc|setup\.py install)(?![\w./-])"
)
_RUN_BY_INSTALL = ("preinstall", "install", "postinstall", "prepublish", "prepare")
_INSTALLS_HOOKS = re.compile(r"husky|lefthook|git-hooks|only-allow|core\.hooksPath|^(is-ci|true|exit 0|)$")
_SAMPLE = re.compile(r"(^|/)_*(tests?|fixtures?|examples?|templates?)_*/")
_SEPARATOR = re.compile(r"[;&|\n]+")
_WORD = re.compile(r"""[^\s'"<>=()]+""")


def builders(commands: Iterable[str]) -> list[str]:
    return [command for command in commands if _COPIES.search(command) or _BUILDS.search(command)]


def building_installs(commands: Iterable[str], tree: Checkout) -> list[str]:
    """`npm ci` and the like, if they run a script of the project's that does more than install git hooks."""
    installs = [each for each in commands if NODE_INSTALLS.search(each) and "--ignore-scripts" not in each]
    names = tree.git.names("ls-files", "-z") if installs else []
    own = (name for name in names if os.path.basename(name) == "package.json" and not _SAMPLE.search(name))
    packages = (content_of(tree.top / name) for name in own)
    return installs if any(map(_builds_on_install, filter(None, packages))) else []


def _builds_on_install(package: bytes) -> bool:
    scripts = as_dict(as_dict(parse_record(package)).get("scripts"))
    texts = [str(scripts.get(name, "")) for name in _RUN_BY_INSTALL]
    # That guard lets a script run only when the package is published.
    steps = (step for text in texts if "in-publish" not in text for step in _SEPARATOR.split(text))
    return not all(_INSTALLS_HOOKS.search(step.strip()) for step in steps)


def names_any(commands: Iterable[str], changed: Sequence[str]) -> bool:
    """As a script or an input. A folder counts only where it is copied, since `cd web` names one too."""
    for command in commands:
        folder = ""
        for words in filter(None, map(_WORD.findall, _SEPARATOR.split(command))):
            paths = [os.path.normpath(os.path.join(folder, word)) for word in words]
            folder = paths[-1] if words[0] == "cd" else folder
            copied = paths[1:-1] if words[0] in ("cp", "rsync") else []
            patterns = [*copied, *(f"{path}/*" for path in copied)]
            if {*paths} & {*changed} or any(fnmatch.filter(changed, pattern) for pattern in patterns):
                return True
    return False
