"""The variables and commands of one lane, changed so that nothing in them leads to the user's checkout."""

import contextlib
import hashlib
import os
import re
import shlex
import threading
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path

from loopwarden.host.folders import remove_tree
from loopwarden.host.git.command import Git
from loopwarden.host.git.workspace import Workspace
from loopwarden.host.relocation import pythons
from loopwarden.host.relocation.paths import in_lane, with_paths_moved, within
from loopwarden.host.store.places import write_if_changed

# These say where the user and their tools are, and not where the code is.
_LEFT_ALONE = re.compile(r"_|HOME|(OLD)?PWD|TMPDIR|(XDG|GIT|CLAUDE|LOOPWARDEN|DIRENV|BASH_FUNC)_.*")
_EDITABLE_INSTALL = re.compile(r"\binstall\b.*\s(-e|--editable)\b|\bdevelop\b|\b(poetry|flit|pdm) install\b")


@cache
def _ignored_folders(checkout: Path) -> list[str]:
    ignored = ("--others", "--ignored", "--exclude-standard", "--exclude=*.egg-info", "--directory")
    names = Git(checkout).names("ls-files", "-z", *ignored)
    return [name[:-1] for name in names if name.endswith("/") and not name.endswith("__pycache__/")]


@cache
def _links_in(folder: Path) -> dict[str, Path]:
    """Where each leads, by name. `npm link`, workspaces and pipx leave such links."""
    found: dict[str, Path] = {}
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink():
                found[entry.name] = Path(os.path.realpath(entry))
            elif entry.name.startswith("@"):
                found |= {f"{entry.name}/{name}": real for name, real in _links_in(Path(entry)).items()}
    return found


@cache
def _links_into(checkout: Path, folder: Path) -> dict[str, Path]:
    links = _links_in(folder.resolve())
    inside = {name: real for name, real in links.items() if real.is_relative_to(checkout)}
    return {
        name: real for name, real in inside.items() if "node_modules" not in real.relative_to(checkout).parts
    }


@cache
def _linked_programs(checkout: Path, folder: Path) -> dict[str, Path]:
    """Those that are in the checkout, or in an environment in which the project is installed."""
    found = dict(_links_into(checkout, folder))
    links = {name: real for name, real in _links_in(folder.resolve()).items() if real.parent.name == "bin"}
    # Hundreds of links lead to a few folders.
    for home in {real.parent for real in links.values()}:
        prefix = pythons.environment_around(home)
        if prefix and any(pythons.leads_into(checkout, site) for site in pythons.site_folders(prefix)):
            found |= {name: real for name, real in links.items() if real.parent == home}
    return found


class Relocation:
    """All that it makes is in `folder`, which confined code can read and cannot write."""

    def __init__(self, space: Workspace, lane: Path, folder: Path) -> None:
        self._space, self._checkout, self._lane, self._folder = space, space.git.folder, lane, folder
        self._startup = folder / "python"
        self._in_lane = partial(in_lane, space, lane)
        self._overlays: dict[Path, Path] = {}
        self._lock = threading.Lock()

    def variables(self, environment: Mapping[str, str], setup: tuple[str, ...]) -> dict[str, str]:
        """Those that must differ."""
        if not self._space.has_lanes:
            return {}
        pythons.write_startup(self._startup, self._checkout, self._lane, _ignored_folders(self._checkout))
        moved = {name: self._value(name, value, setup) for name, value in environment.items()}
        moved["PYTHONPATH"] = os.pathsep.join(filter(None, [str(self._startup), moved.get("PYTHONPATH")]))
        return {name: value for name, value in moved.items() if value != environment.get(name)}

    def check_command(self, command: str, setup: tuple[str, ...]) -> str:
        if not self._space.has_lanes:
            return command
        moved = with_paths_moved(command, self._checkout, partial(self._moved, setup=setup), shell=True)
        ours = shlex.quote(f"{self._startup}{os.pathsep}")
        return re.sub(r"(?<![\w'\"])PYTHONPATH=(?=\S)", lambda found: found[0] + ours, moved)

    def setup_command(self, command: str, setup: tuple[str, ...]) -> str:
        """Only its Python changes, since `setup` may well mean to fetch something from the checkout."""

        def move(path: Path) -> Path:
            prefix = pythons.environment_around(path)
            return self._moved(path, setup) if prefix and prefix != path else path

        return (
            with_paths_moved(command, self._checkout, move, shell=True) if self._space.has_lanes else command
        )

    def drop_overlays(self) -> None:
        """With all that was installed in them, in earlier runs too. The next command lays them anew."""
        with self._lock:
            self._overlays.clear()
            for mark in list(self._folder.glob("*/pyvenv.cfg")):
                remove_tree(mark.parent)

    def _value(self, name: str, value: str, setup: tuple[str, ...]) -> str:
        if "/" not in value or _LEFT_ALONE.fullmatch(name) or not name.isidentifier():
            return value
        if name.endswith("PATH"):
            entries = value.split(os.pathsep)
            return os.pathsep.join(new for entry in entries for new in self._searched(name, entry, setup))
        # Conda must go on finding its own records.
        move = self._in_lane if name.startswith(("CONDA", "_CONDA")) else partial(self._moved, setup=setup)
        return with_paths_moved(value, self._checkout, move)

    def _searched(self, variable: str, entry: str, setup: tuple[str, ...]) -> list[str]:
        """What takes the place of one entry in a list of folders."""
        path = Path(entry)
        if not path.is_absolute():
            return [entry]
        moved = self._moved(path, setup)
        if prefix := pythons.environment_around(path):
            # The user's environment may have a program that the lane's own lacks.
            shared = self._overlay(prefix, setup) / path.relative_to(prefix)
            return list(dict.fromkeys([str(moved), str(shared), entry]))
        if moved != path:
            return [str(moved)]
        if variable == "NODE_PATH" and _links_into(self._checkout, path):
            return [str(self._packages(path))]
        if variable == "PATH" and _linked_programs(self._checkout, path):
            return [str(self._programs(path)), entry]
        return [entry]

    def _moved(self, path: Path, setup: tuple[str, ...]) -> Path:
        if not (prefix := pythons.environment_around(path)):
            return self._in_lane(path)
        name = within(self._checkout, prefix)
        has_own = name is not None and (self._lane / name).is_dir()
        return (self._in_lane(prefix) if has_own else self._overlay(prefix, setup)) / path.relative_to(prefix)

    def _stand_in(self, original: Path) -> Path:
        return self._folder / hashlib.sha256(os.fsencode(original)).hexdigest()[:8]

    def _overlay(self, prefix: Path, setup: tuple[str, ...]) -> Path:
        """A conda environment itself, if it neither leads to the checkout nor is installed into by `setup`."""
        with self._lock:
            if prefix not in self._overlays:
                # Any worker may run `pip install`.
                installs = pythons.is_virtual(prefix) or any(map(_EDITABLE_INSTALL.search, setup))
                sites = pythons.site_folders(prefix)
                if not installs and not any(pythons.leads_into(self._checkout, site) for site in sites):
                    return prefix
                pythons.lay_over(prefix, self._stand_in(prefix), self._startup, self._checkout)
                self._overlays[prefix] = self._stand_in(prefix)
            return self._overlays[prefix]

    def _programs(self, original: Path) -> Path:
        """Scripts and not links, since the shell would pass over a link to a program that a task has deleted."""
        for name, real in _linked_programs(self._checkout, original).items():
            script = f'#!/bin/sh\nexec {shlex.quote(str(self._moved(real, ())))} "$@"\n'
            write_if_changed(self._stand_in(original) / name, script, 0o700)
        return self._stand_in(original)

    def _packages(self, original: Path) -> Path:
        linked = _links_into(self._checkout, original)
        for path in (*original.glob("[!@]*"), *original.glob("@*/*")):
            name = path.relative_to(original).as_posix()
            target = self._lane / linked[name].relative_to(self._checkout) if name in linked else path
            pythons.link(self._stand_in(original) / name, target)
        return self._stand_in(original)
