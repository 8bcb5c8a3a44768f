"""A repository for the git commands of a worker, so that they never change the user's."""

import json
import os
import re
import shutil
from pathlib import Path

from loopwarden.host.folders import remove_tree
from loopwarden.host.git import guard, operations, stashes
from loopwarden.host.git.checkout import Checkout
from loopwarden.host.git.command import Git
from loopwarden.host.git.reflogs import last_moved_by_worker, visited_by_worker
from loopwarden.host.sandbox import placeholders, prelude
from loopwarden.host.sandbox.policy import Rule
from loopwarden.host.store.places import content_of, private_folder, slug, write_if_changed
from loopwarden.host.system import is_macos

_HASH = re.compile(r"\b[0-9a-f]{40,64}\b")
_VARIABLE = "LOOPWARDEN_PRIVATE_GIT"
# Its commits are thrown away, so they need no real name, signature or upkeep.
_CONFIG = """\
[core]
repositoryformatversion = {version}
{extensions}[user]
name = worker
email = worker@localhost
[include]
path = real-config
[core]
bare = false
fsmonitor = false
[commit]
gpgSign = false
[tag]
gpgSign = false
[gc]
auto = 0
[maintenance]
auto = false
"""


class PrivateGit:
    """Confined code can write in `folder`, so the stand-in fills it and we only read it and remove from it."""

    def __init__(self, tree: Checkout, files: Path) -> None:
        self.folder = tree.scratch / "git"
        self._tree, self._files = tree, files

    def install(self) -> Path | None:
        """Write the stand-in and what it reads. Returns the folder to put on the PATH."""
        tree, space = self._tree, self._tree.space
        if not space.is_repository:
            return None
        private_folder(self.folder)
        sha256 = space.object_format == "sha256"
        extensions = "[extensions]\nobjectformat = sha256\n" if sha256 else ""
        config = _CONFIG.format(version=int(sha256), extensions=extensions)
        excluded = tree.exclusions.for_worker()
        excluded += [f"/{name}" for name in self._absent_names()]
        values = {"git": shutil.which("git"), "real": tree.git_dir, "top": tree.top, "files": self._files}
        values |= {"stash_bar": guard.stash_variable(), "worker": guard.WORKER_ACTION}
        script = guard.filled("private-git.sh", values)
        write_if_changed(self._files / "git-config", config)
        write_if_changed(self._files / "git-exclude", "\n".join(excluded) + "\n")
        write_if_changed(self._files / "git-untouched", "".join(f"{name}\n" for name in tree.owners_files()))
        write_if_changed(self._files / "bin/git", script, 0o700)
        return self._files / "bin"

    def lines(self, repository: Path, *, only_stash: bool = False) -> list[str]:
        """The shell lines that put the stand-in to use, with this folder for its repository."""
        if not (folder := self.install()):
            return []
        variables = {_VARIABLE: str(repository), "LOOPWARDEN_ONLY_STASH": "1" if only_stash else ""}
        return prelude.first_on_path([folder]) + prelude.exports(variables)

    def for_hook(self, scratch: Path) -> tuple[list[Rule], list[str]]:
        """Tools such as lint-staged stage and stash, and find a git of their own. So `.git` itself is replaced."""
        link, repository = self._tree.top.resolve() / ".git", private_folder(scratch / ".git-private")
        lines = [*self.lines(repository), "git --prepare-for-hook || exit"]
        if is_macos():
            return [], [*lines, f"export GIT_DIR=${_VARIABLE}"]
        if link.is_dir():
            real = private_folder(scratch / ".git-real")
            rules = [Rule(real, "read", source=link), Rule(link, "write", source=repository)]
            return rules, prelude.exports({"LOOPWARDEN_REAL_GIT": str(real)}) + lines
        write_if_changed(scratch / ".git-link", f"gitdir: {repository}\n")
        return [Rule(link, "read", source=scratch / ".git-link")], lines

    def _absent_names(self) -> list[str]:
        """The sandbox's placeholders, which `git status` would list and `git stash -u` could not remove."""
        top = self._tree.top
        return [name for name in placeholders.names_from(top, self._tree.folder) if not (top / name).is_dir()]

    def outdate(self) -> None:
        """The lane's HEAD or index has moved, and the next call copies them again."""
        (self.folder / "current").unlink(missing_ok=True)

    def discard(self) -> None:
        for path in self.folder.glob("*"):
            remove_tree(path)

    def _read(self, name: str) -> str:
        path = self.folder / name
        return (content_of(path) or b"").decode(errors="replace").strip()

    def _commit_of(self, ref: str) -> str:
        """From the files, since git would obey a configuration that the worker can write."""
        value = self._read(ref)
        if value.startswith("ref: refs/"):
            ref = value.removeprefix("ref: ")
            packed = re.search(rf"(?m)^(\w+) {re.escape(ref)}$", self._read("packed-refs"))
            value = self._read(ref) or (packed[1] if packed else "")
        return value if _HASH.fullmatch(value) else ""

    @property
    def _with_its_objects(self) -> Git:
        objects = json.dumps(str(self.folder / "objects"), ensure_ascii=False)
        return self._tree.git.using(GIT_ALTERNATE_OBJECT_DIRECTORIES=objects)

    def switched_back(self, base: str) -> tuple[str, list[str]]:
        """If the worker has checked out something older: where that forks off, and the files that lack later work."""
        start, head, tree = self._commit_of("current"), self._commit_of("HEAD"), self._tree
        # It may also have moved the lane's real HEAD.
        at_base = (content_of(tree.git_dir / "HEAD") or b"").strip() == base.encode()
        if not at_base and last_moved_by_worker(tree.git, "HEAD"):
            start, head = base, head or tree.git.commit_of("HEAD")
        git = self._with_its_objects
        fork = git.maybe("merge-base", head, start) if start and head not in ("", start) else ""
        if fork in ("", start):
            return "", []
        lacking = git.changes(fork, start).keys() - git.changes(fork, head).keys()
        return fork, sorted(lacking & self._tree.capture(base)[1].keys())

    def unfinished(self) -> str:
        """What to tell a worker that has left an operation half done, here or in the lane's real git data."""
        here = operations.unfinished(self.folder) if (self.folder / "current").exists() else ""
        return here or operations.unfinished(self._tree.git_dir)

    @property
    def has_stash(self) -> bool:
        return bool(self._commit_of("refs/stash"))

    def keep_stashes(self, name: str) -> tuple[str, ...]:
        """Copy each to a ref of the real repository, and name those."""
        if not self.has_stash:
            return ()
        found = dict.fromkeys([*stashes.entries(self.folder), self._commit_of("refs/stash")])
        commits = [each for each in found if _HASH.fullmatch(each) and self._with_its_objects.commit_of(each)]
        return tuple(self._keep(name, "stashed", commit) for commit in commits)

    def keep_commits(self, name: str, base: str) -> tuple[str, ...]:
        """The same for commits whose changes the files lack, since the worker switched away or is in mid-rebase."""
        git, made = self._with_its_objects, set(_HASH.findall(self._read("logs/HEAD")))
        made |= set(visited_by_worker(self._tree.git, "HEAD"))
        known = ("--branches", "--tags", "--remotes", base)
        own = git.maybe("rev-list", "--ignore-missing", *made, "--not", *known, "--").split() if made else []
        if not own:
            return ()
        files, refs = self._tree.capture(base)[0], []
        head = self._commit_of("HEAD") if self._commit_of("current") else git.commit_of("HEAD")
        for tip in git("merge-base", "--independent", *own).split():
            lacking = git.changes(base, tip).keys() & git.changes(tip, files).keys()
            if lacking and not git.contains(head, tip):
                refs.append(self._keep(name, "stray", tip))
        return tuple(refs)

    def _keep(self, name: str, label: str, commit: str) -> str:
        space = self._tree.space
        packs = space.common / "objects/pack/pack"
        self._with_its_objects("pack-objects", "--quiet", "--revs", str(packs), stdin=f"{commit}\n^HEAD\n")
        ref = f"{space.shelves}/{slug(name)}/{label}-{commit[:12]}"
        self._tree.git("update-ref", ref, commit)
        return ref

    def pass_on_tracking(self) -> None:
        """What `git add -f` and `git rm --cached` did is in the index alone, so the files cannot show it."""
        index, git = self.folder / "index", self._tree.git
        if not (self.folder / "current").exists() or not index.is_file():
            return
        listing = self._with_its_objects.using(GIT_INDEX_FILE=str(index)).maybe("ls-files", "-z", "-t")
        if not listing:
            return
        entries = list(filter(None, listing.split("\0")))
        theirs, ours = {entry[2:] for entry in entries}, set(git.names("ls-files", "-z"))
        # What the worker's sparse checkout took off the disk was not deleted.
        skipped = (entry[2:] for entry in entries if entry[0] == "S")
        if absent := [
            name for name in skipped if name in ours and not os.path.lexists(self._tree.top / name)
        ]:
            git.attempt("checkout-index", "-z", "--stdin", stdin="\0".join(absent))
        added = [name for name in theirs - ours if (self._tree.top / name).is_file()]
        for option, names in (("--add", added), ("--force-remove", ours - theirs)):
            if names:
                git.attempt("update-index", option, "-z", "--stdin", stdin="\0".join(names))
