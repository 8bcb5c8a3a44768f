"""Where a run's work goes: the repository, the run branch, and how the two are kept in step."""

import os
import re
import shlex
import threading
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from loopwarden.core.model.errors import BadInput
from loopwarden.core.model.settings import GitSettings
from loopwarden.host.git.command import Git, require_git
from loopwarden.host.git.merges import has_work_of
from loopwarden.host.git.ownership import claim, owner_of
from loopwarden.host.store.places import RunFolder, content_of, slug

# In lanes; in the project's folder; or there with no repository, tracked by a private one of ours.
Kind = Literal["worktree", "in-place", "plain"]
ANONYMOUS = ("user.name=loopwarden", "user.email=loopwarden@localhost")
_LOOSE_REF = re.compile(rb"([0-9a-f]{40,64})\n")


@dataclass
class Workspace:
    run: RunFolder
    kind: Kind
    git: Git
    """At the top of the user's checkout."""
    common: Path
    branch: str = ""
    source: str = ""
    """The user's branch, whose new commits the run branch takes in."""
    detached_at: str = ""
    """The commit that stands in for that branch, if the user is on none."""
    could_follow: str = ""
    """The other branch that the user is on, if `source` has taken all the run branch's work."""
    starts_over: bool = False
    unborn: bool = False
    hooks: Path | None = None
    signs: bool = False
    object_format: str = "sha1"
    configuration: dict[Path, bytes | None] = field(default_factory=dict)
    """The files that settings come from, as the user last gave them."""
    notes: list[str] = field(default_factory=list)
    lock: "threading.RLock" = field(default_factory=threading.RLock)
    """For the run branch and the list of worktrees: git cannot read one that is half made."""

    def hook(self, name: str) -> Path | None:
        """The user's hook of this name, if git would run it."""
        path = self.hooks / name if self.hooks else None
        return path if path and path.is_file() and os.access(path, os.X_OK) else None

    @property
    def has_lanes(self) -> bool:
        return self.kind == "worktree"

    @property
    def is_repository(self) -> bool:
        return self.kind != "plain"

    @property
    def has_commit(self) -> bool:
        """Of the user's, from which a lane could be made."""
        return self.is_repository and not self.unborn

    @property
    def ref(self) -> str:
        return f"refs/heads/{self.branch}" if self.has_lanes else "HEAD"

    @cached_property
    def git_dir(self) -> Path:
        """Of the user's checkout, which may itself be a linked worktree."""
        plain = self.git.folder / ".git"
        return plain if plain.is_dir() else Path(self.git("rev-parse", "--absolute-git-dir"))

    @property
    def shelves(self) -> str:
        return f"refs/loopwarden/{self.run.path.name}"

    @property
    def merge_command(self) -> str:
        return f"git merge {shlex.quote(self.branch)}" if self.has_lanes else ""

    @property
    def limitation(self) -> str:
        """Why there can be no lanes, if there can be none."""
        if not self.is_repository:
            return "This folder is no git repository, so work happens in place: commits, a run branch and lanes are unavailable."
        if not self.unborn:
            return ""
        return (
            "This repository has no commit yet, so a run branch and lanes are unavailable. Work happens in place, "
            f"and is committed on {self.branch} after a first commit of the files that are here."
        )

    def relative(self, path: Path) -> str:
        """As git names it, or nothing if it is outside the repository."""
        return path.relative_to(self.git.folder).as_posix() if path.is_relative_to(self.git.folder) else ""

    def tip(self) -> str:
        return self.tip_of(self.branch) if self.has_lanes else self.git.commit_of("HEAD")

    def users_tip(self) -> str:
        """Of the branch that the run branch follows, if there is one."""
        return self.tip_of(self.source) if self.source else self.detached_at

    def tip_of(self, branch: str) -> str:
        """This is asked four times between two tasks. A branch that has moved lately is a file, so git need not start."""
        ref = f"refs/heads/{branch}"
        loose = _LOOSE_REF.fullmatch(content_of(self.common / ref) or b"")
        return loose[1].decode() if loose else self.git.commit_of(ref)

    def checked_out_at(self) -> str:
        """The folder in which someone has the run branch checked out, if any."""
        with self.lock:
            listing = self.git("worktree", "list", "--porcelain") if self.has_lanes else ""
        for entry in listing.split("\n\n"):
            lines = entry.split("\n")
            if f"branch {self.ref}" in lines and not any(line.startswith("prunable") for line in lines):
                folder = lines[0].removeprefix("worktree ")
                # A lane whose worker has switched to it is detached again before its work is committed.
                if not self._is_lane(Path(folder)):
                    return folder
        return self._rebased_at() if self.has_lanes else ""

    def _rebased_at(self) -> str:
        """In mid-rebase HEAD is detached, and the branch must not move until the rebase is over."""
        for data, folder in ((self.git_dir, self.git.folder), *self._other_worktrees()):
            if any(content_of(path) == f"{self.ref}\n".encode() for path in data.glob("rebase-*/head-name")):
                return str(folder)
        return ""

    def _other_worktrees(self) -> list[tuple[Path, Path]]:
        """The git data and the folder of each of the user's."""
        records = self.common.glob("worktrees/*/gitdir")
        found = ((path.parent, Path(os.fsdecode(content_of(path) or b"").strip()).parent) for path in records)
        return [(data, folder) for data, folder in found if folder.is_dir() and not self._is_lane(folder)]

    def _is_lane(self, folder: Path) -> bool:
        return folder.parent in self.run.lane_homes

    def start_over(self) -> None:
        """Have `establish` begin the run branch again, from the branch that it could follow."""
        self.notes.remove(_following(self))
        self.notes.append(
            f"{self.source} has all the work of {self.branch}, which begins again from {self.could_follow}."
        )
        self.source, self.starts_over = self.could_follow, True

    def establish(self) -> None:
        """The first change that a run makes. All that could be refused has been by now."""
        if self.kind == "plain" and not (self.common / "HEAD").exists():
            Git(self.run.path, _without_location(self.git))("init", "--quiet", "--bare", str(self.common))
        # A git that was killed with us leaves locks, and only we write these.
        locks = [*(self.common / self.shelves if self.is_repository else self.common).rglob("*.lock")]
        for lock in locks:
            lock.unlink(missing_ok=True)
        if self.has_lanes:
            (self.common / f"{self.ref}.lock").unlink(missing_ok=True)
            if self.starts_over:
                self.git("update-ref", "-d", self.ref)
            claim(self.common, self.branch, self.run.plan, self.source)
            if not self.git.commit_of(self.ref):
                self.git("update-ref", "--create-reflog", "-m", "loopwarden: start", self.ref, "HEAD", "")


def _without_location(git: Git) -> dict[str, str]:
    location = ("GIT_DIR", "GIT_WORK_TREE")
    return {name: value for name, value in git.environment.items() if name not in location}


def survey(run: RunFolder, settings: GitSettings, git: Git, interrupted: str = "") -> Workspace:
    """Decide how the run will work, changing nothing. `interrupted` is the kind that unfinished work is in."""
    require_git()
    found = git.attempt("rev-parse", "--show-toplevel")
    if found.returncode and any((folder / ".git").exists() for folder in (run.project, *run.project.parents)):
        raise BadInput(f"git cannot open this repository: {found.stderr.decode(errors='replace').strip()}")
    if found.returncode or interrupted == "plain":
        shadow = run.shadow
        private = git.using(GIT_DIR=str(shadow), GIT_WORK_TREE=str(run.project))
        return Workspace(run, "plain", replace(private, options=ANONYMOUS), shadow)
    git = replace(git, folder=Path(git("rev-parse", "--show-toplevel")))
    common = git.folder / git("rev-parse", "--git-common-dir")
    # The last value is our own, which keeps hooks out of our plumbing.
    configured = git.maybe("config", "--path", "--get-all", "core.hooksPath").split("\n")[:-1]
    hooks = git.folder / configured[-1] if configured else common / "hooks"
    space = Workspace(run, "in-place", git, common, hooks=hooks, unborn=not git.commit_of("HEAD"))
    space.signs = git.maybe("config", "--bool", "commit.gpgSign") == "true"
    space.object_format = git.maybe("rev-parse", "--show-object-format")
    space.branch = git.maybe("symbolic-ref", "--short", "--quiet", "HEAD") or "HEAD"
    if not git.succeeds("var", "GIT_COMMITTER_IDENT"):
        space.git = replace(git, options=ANONYMOUS)
        text = "Git does not know your name, so commits are made as loopwarden. Set user.name and user.email."
        space.notes.append(text)
    kind = interrupted or ("in-place" if space.unborn else settings.workspace)
    if interrupted and interrupted != settings.workspace:
        text = f"A task was interrupted with workspace = {interrupted}, so this run keeps to that."
        space.notes.append(text)
    if kind == "worktree":
        space.kind, space.source = "worktree", "" if space.branch == "HEAD" else space.branch
        _choose_branch(space, settings.branch)
        space.detached_at = "" if space.source else git.commit_of("HEAD")
    return space


def _choose_branch(space: Workspace, pattern: str) -> None:
    git, plan = space.git, space.run.plan
    space.branch = pattern.replace("{plan}", slug(plan.stem))
    owner = owner_of(space.common, space.branch)
    theirs = owner.get("plan", str(plan))
    taken = theirs != str(plan) and Path(theirs).exists() and git.commit_of(space.ref)
    suffixed = f"{space.branch}-{space.run.path.name.rpartition('-')[2]}"
    if taken or owner_of(space.common, suffixed):
        space.branch = suffixed
        owner = owner_of(space.common, suffixed)
    if space.branch.startswith("-") or not git.succeeds("check-ref-format", space.ref):
        raise BadInput(f"`{space.branch}` is not a valid branch name", "Change git.branch.")
    parents = [space.ref.rsplit("/", depth)[0] for depth in range(1, space.branch.count("/") + 1)]
    if clash := next((parent for parent in parents if git.commit_of(parent)), ""):
        problem = f"{clash} stands in the way of the branch {space.branch}"
        raise BadInput(problem, "Rename it, or change git.branch.")
    former = owner.get("plan", str(plan))
    if former != str(plan) and git.commit_of(space.ref):
        space.notes.append(
            f"{space.branch} was begun for {former}, which is gone. History is kept by path, so if you moved it, "
            "costs and attempts start from zero, and interrupted tasks and those without a box start again."
        )
    earlier = owner.get("source", "")
    unmerged = git.commit_of(space.ref) and not has_work_of(git, "HEAD", git.commit_of(space.ref))
    # Looking at another branch, or at ours, is no request to merge it into the night's work.
    elsewhere = earlier not in ("", space.source)
    if elsewhere and (unmerged or space.source == space.branch) and git.commit_of(earlier):
        if space.source not in ("", space.branch) and has_work_of(git, earlier, git.commit_of(space.ref)):
            space.could_follow = space.source
        space.source = earlier
        space.notes.append(_following(space))


def _following(space: Workspace) -> str:
    return f"{space.branch} began from {space.source}, and goes on following that branch."
