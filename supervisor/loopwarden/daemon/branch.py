"""The only writer of the run branch, which it moves by compare-and-swap.

In place the branch is the user's own, and the checkout also moves it back to fold in a worker's commits.
"""

import os
from collections import deque
from collections.abc import Callable
from dataclasses import replace

from loopwarden.core.model.actions import BranchRead, Land, Landed, ReadBranch
from loopwarden.core.model.inputs import Alerted
from loopwarden.core.model.wording import some
from loopwarden.host.git import links, reflogs
from loopwarden.host.git.command import GitError
from loopwarden.host.git.merges import existing, has_work_of
from loopwarden.host.git.picture import Change, dated
from loopwarden.host.git.rewrites import named, rewrite, way_out
from loopwarden.host.git.workspace import Workspace
from loopwarden.host.store.places import content_of, slug, write_if_changed


class RunBranch:
    def __init__(
        self, space: Workspace, who_moved: Callable[[Change], tuple[str, ...]] = lambda _: ()
    ) -> None:
        self._space, self._git, self._who_moved = space, space.git, who_moved
        self._reported = space.run.path / "branch-reported"
        ours = reflogs.as_we_left(space.git, space.ref) or space.tip()
        after, _, reported = (content_of(self._reported) or b"").decode(errors="replace").partition(" ")
        self._last_tip = reported if reported and after == ours else ours
        """Where the branch stood when we last moved it or accounted for it, even in an earlier run."""
        self._alerts: deque[Alerted] = deque()
        self._notes: list[str] = []
        self._settled = ""
        """The user's last commit that needs no further look."""
        self._followed = False

    def _move(self, why: str, new: str, old: str) -> bool:
        """False if the branch is no longer at `old`."""
        # Someone's `git gc` may hold the ref for a moment.
        git = replace(self._git, options=(*self._git.options, "core.filesRefLockTimeout=3000"))
        done = git.attempt(
            "update-ref", "--create-reflog", "-m", f"loopwarden: {why}", self._space.ref, new, old
        )
        if not done.returncode:
            self._last_tip = new
        elif self._space.tip() == old:
            raise GitError(f"git update-ref failed: {os.fsdecode(done.stderr).strip()[:500]}")
        return not done.returncode

    def land(self, order: Land) -> Landed | None:
        """Returns why not, if the commit did not land."""
        space = self._space
        with space.lock:
            if where := space.checked_out_at():
                obstacle = f"{space.branch} is checked out in {where}. Switch to another branch there"
                return Landed(obstacle=obstacle)
            if space.has_lanes and order.base != self._last_tip:
                self.review()
            return None if self._move("land", order.commit, order.base) else Landed(moved=True)

    def take_alerts(self) -> list[Alerted]:
        return [self._alerts.popleft() for _ in range(len(self._alerts))]

    def take_followed(self) -> bool:
        """Whether the user's commits have changed its files since this was last asked."""
        followed, self._followed = self._followed, False
        return followed

    def tip(self) -> str:
        """The commit to build on."""
        with self._space.lock:
            return self.review() or (self._begin_again() if self._space.has_lanes else "")

    def review(self) -> str:
        """A worker's move is undone, and a person's is respected and reported. Returns the tip, if there is one."""
        space = self._space
        with space.lock:
            tip = space.tip()
            if tip in ("", self._last_tip) or not space.has_lanes:
                return tip
            # Any task may be the one to come across the move, so the blame goes by when it was made.
            move = dated(space, "ref", space.ref, self._last_tip, tip)
            tip, undone = reflogs.take_back(space, space.ref, tip)
            if undone:
                self._alerts.append(Alerted(undone, self._who_moved(move)))
            if tip != self._last_tip:
                self._account_for(self._last_tip, tip)
                write_if_changed(self._reported, f"{reflogs.as_we_left(self._git, space.ref)} {tip}")
            self._last_tip = tip
            return tip

    def _account_for(self, old: str, new: str) -> None:
        branch, (dropped, added) = self._space.branch, rewrite(self._git, old, new, self._space.users_tip())
        for commit in dropped:
            text = f"the commit of {commit.task} is no longer on {branch}, and stays out even if its box is ticked"
            remedy = f"`git cherry-pick {commit.hash[:12]}` brings it back, and `retry` does the task again"
            self._alerts.append(Alerted(f"{text}. {remedy}", (commit.task,)))
        if added:
            names = named(added)
            text = f"{branch} has commits that this run did not make or check, and work is built on them: {names}"
            self._alerts.append(Alerted(text))

    def _begin_again(self) -> str:
        """Merging the branch and deleting it is how a morning ends, and the daemon may still be watching."""
        space, old = self._space, self._last_tip
        tip = self._space.users_tip() or self._git.commit_of("HEAD")
        if not tip or not self._move("start", tip, ""):
            raise GitError(
                f"the run branch {space.branch} is gone. Make it again with `git branch {space.branch}`"
            )
        self._notes.append(f"{space.branch} was deleted, so it begins again from {space.source or 'HEAD'}.")
        if dropped := rewrite(self._git, old, tip, "").dropped:
            kept = f"{space.shelves}/{slug(space.branch)}/deleted-{old[:12]}"
            self._git("update-ref", kept, old)
            tasks = tuple(commit.task for commit in dropped)
            text = (
                f"{space.branch} was deleted with the unmerged work of {some(tasks)}, whose boxes stay ticked"
            )
            remedy = f"`git merge {kept}` brings it back, and `retry` does a task again"
            self._alerts.append(Alerted(f"{text}. {remedy}", tasks))
        return tip

    def catch_up(self) -> list[str]:
        """Before a task starts, take in the commits that the user goes on making. Returns lines for the log."""
        if not self._space.has_lanes:
            return []
        with self._space.lock:
            followed = self._follow(self.tip(), self._space.users_tip())
            notes, self._notes = self._notes, []
            return notes + followed

    def read(self, order: ReadBranch) -> BranchRead:
        git, notes, tip = self._git, tuple(self.catch_up()), self._space.tip()
        if not tip:
            return BranchRead("", "", "", ())
        if self._space.has_lanes:
            base = git.maybe("merge-base", tip, self._space.users_tip() or "HEAD") or tip
        else:
            base = self._before(existing(git, order.landed), tip)
        tree, base_tree = git("rev-parse", f"{tip}^{{tree}}", f"{base}^{{tree}}").split()
        work = git("rev-list", "--first-parent", "--reverse", f"{base}..{tip}").split()
        # After a squash the commits are still here, though the user has all that they hold.
        commits = (git.commit_of(f"{work[0]}^") or base, *work) if work and tree != base_tree else ()
        return BranchRead(tip, tree, base, commits, notes)

    def _before(self, commits: set[str], tip: str) -> str:
        """The parent of the oldest of these in the tip's history, or else the tip."""
        history = self._git("rev-list", "--first-parent", tip).split() if commits else []
        oldest = max((place for place, commit in enumerate(history[:-1]) if commit in commits), default=None)
        return tip if oldest is None else history[oldest + 1]

    def bring_in(self, theirs: str, message: str, *, spent: bool) -> str:
        """Returns the new tip, unless they conflict. What is `spent` was merged long ago, and changes no file."""
        with self._space.lock:
            if self._space.checked_out_at():
                return ""
            tip = self.tip()
            merged = self._same_files(tip, message, theirs) if spent else self._merge(tip, theirs, message)
            return merged if merged and self._move("follow", merged, tip) else ""

    def mark(self, message: str) -> str:
        """Adds an empty commit, since a forge opens no request without one. Returns the tip."""
        with self._space.lock:
            tip = self.tip()
            if not self._space.checked_out_at():
                self._move("mark", self._same_files(tip, message), tip)
            return self._space.tip()

    def _same_files(self, tip: str, message: str, *others: str) -> str:
        signing = "--gpg-sign" if self._space.signs else "--no-gpg-sign"
        parents = (word for parent in (tip, *others) for word in ("-p", parent))
        return self._git("commit-tree", signing, *parents, f"{tip}^{{tree}}", stdin=f"{message}\n")

    def _follow(self, tip: str, theirs: str) -> list[str]:
        space, git = self._space, self._git
        source = space.source or "the detached HEAD"
        if theirs == self._settled:
            return []
        if not theirs:
            self._settled = ""
            return [
                f"Warning: {source} was renamed or deleted, so this run takes in no more of your commits."
            ]
        self._mind_rewritten_source(tip, theirs)
        if git.contains(tip, theirs):
            self._settled = theirs
            return []
        if space.checked_out_at():
            return []
        if not (merged := self._merge(tip, theirs, f"Merge {source} into {space.branch}")):
            self._settled = theirs
            clash = f"your new commits on {source} conflict with {space.branch}"
            anew = "If you already have its work, delete that branch, and it begins again from yours."
            return [f"Warning: {clash}, so workers do not see them. {anew}"]
        if not self._move("follow", merged, tip):
            return []
        self._settled, self._followed = theirs, self._followed or bool(git.changes(tip, merged))
        how = "a fast-forward" if merged == theirs else "a merge"
        return [f"Brought your new commits on {source} into {space.branch}, by {how}."]

    def _mind_rewritten_source(self, tip: str, theirs: str) -> None:
        """A merge cannot take out what the run branch has already taken in."""
        git, space, earlier = self._git, self._space, self._settled
        if earlier and not git.contains(theirs, earlier) and git.contains(tip, earlier):
            self._settled = ""
            text = f"you rewrote {space.source}, and {space.branch} still has its earlier commits, up to {earlier[:7]}"
            remedy = way_out(git, space.source, space.branch, earlier)
            self._alerts.append(Alerted(f"{text}. A merge would bring them back. {remedy}", grave=False))

    def _merge(self, tip: str, theirs: str, message: str) -> str:
        """The commit that has both, unless they conflict."""
        space, git = self._space, self._git
        if git.contains(theirs, tip):
            return theirs
        if has_work_of(git, theirs, tip):
            # After a squash, a true merge would conflict with, or undo, what the user has done to the work since.
            signing = "--gpg-sign" if space.signs else "--no-gpg-sign"
            return git("commit-tree", signing, "-p", tip, "-p", theirs, f"{theirs}^{{tree}}", stdin=message)
        with links.temporary(space, tip) as scratch:
            options = ("--quiet", "--ff", "--no-edit", "--no-verify-signatures", "-m", message)
            return scratch.commit_of("HEAD") if scratch.succeeds("merge", *options, theirs) else ""
