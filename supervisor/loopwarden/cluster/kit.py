"""What a lane takes from the user's checkout and git does not track: hooks, `git.copy` files and personal settings."""

import os
import tarfile
from pathlib import Path
from typing import IO

from loopwarden.core.model.settings import Settings
from loopwarden.host.folders import remove_tree
from loopwarden.host.git.exclusions import users_ignore_file
from loopwarden.host.git.workspace import Workspace
from loopwarden.host.watch import fingerprint

_PERSONAL = ("CLAUDE.local.md", ".claude/settings.local.json")
_HOOKS = ".git/hooks"
_GIT_SETTINGS = ("core.autocrlf", "core.eol")


def hooks_at(space: Workspace) -> str:
    """Hooks that are among the project's files keep their place, since they may run their neighbours."""
    name = space.relative(Path(os.path.normpath(space.hooks))) if space.hooks else ""
    return _HOOKS if name in ("", ".") or name.startswith(".git/") else name


def git_settings(space: Workspace) -> dict[str, str]:
    """Who makes the commits, and what decides the bytes of a checked-out file."""
    settings = {name: value for name in _GIT_SETTINGS if (value := space.git.maybe("config", name))}
    for role in ("committer", "author"):
        name, _, rest = space.git("var", f"GIT_{role.upper()}_IDENT").partition(" <")
        settings |= {f"{role}.name": name, f"{role}.email": rest.partition(">")[0]}
    return settings | {"user.name": settings["author.name"], "user.email": settings["author.email"]}


def copies(space: Workspace, settings: Settings) -> list[Path]:
    return [path for pattern in settings.git.copied for path in sorted(space.run.project.glob(pattern))]


def contents(space: Workspace, settings: Settings) -> dict[str, Path]:
    """By their names in the node's checkout."""
    project, program = space.run.project, settings.worker.command[0]
    paths = [folder / name for folder in (space.git.folder, project) for name in _PERSONAL]
    paths += copies(space, settings)
    if os.sep in program:
        paths.append(Path(os.path.normpath(project / program)))
    found = {space.relative(path): path for path in paths if space.relative(path)}
    if space.hooks:
        hooks, name = space.hooks, Path(hooks_at(space))
        # Husky's own hooks only start those in the folder above.
        hooks, name = (hooks.parent, name.parent) if name.name == "_" else (hooks, name)
        found |= {str(name / path.name): path for path in hooks.glob("*") if path.suffix != ".sample"}
    found |= {f".git/info/{name}": space.common / "info" / name for name in ("exclude", "attributes")}
    found[".git/info/ignore"] = users_ignore_file(space.git)
    return {name: path for name, path in found.items() if path.exists()}


def stamp(files: dict[str, Path]) -> dict[str, tuple[int, ...]]:
    return {name: fingerprint(path) for name, path in files.items()}


def write(files: dict[str, Path], into: IO[bytes]) -> None:
    with tarfile.open(fileobj=into, mode="w|") as archive:
        for name, path in files.items():
            _add(archive, path, Path(name))
    into.seek(0)


def _add(archive: tarfile.TarFile, path: Path, name: Path, above: tuple[Path, ...] = ()) -> None:
    """A link is replaced by what it points to, but for those with which packages find each other."""
    if path.is_symlink() and "node_modules" in name.parts[:-1]:
        target = os.path.normpath(name.parent / path.readlink())
        if not target.startswith(("/", "..")):
            archive.add(path, str(name))
            return
    real = Path(os.path.realpath(path))
    if real.is_file():
        archive.add(real, str(name))
    elif real.is_dir() and not any(folder.is_relative_to(real) for folder in above):
        archive.add(real, str(name), recursive=False)
        for entry in sorted(real.iterdir()):
            _add(archive, entry, name / entry.name, (*above, real))


def unpack(space: Workspace, file: IO[bytes]) -> None:
    """On the node, in place of the last one."""
    top = space.git.folder
    for path in (*top.iterdir(), top / _HOOKS, top / ".git/info"):
        if path != space.common:
            remove_tree(path)
    with tarfile.open(fileobj=file, mode="r:") as archive:
        # Debian 12's Python 3.11.2 has no filters. The archive is home's own, and home may run any code here.
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(top)
    space.run.project.mkdir(parents=True, exist_ok=True)
