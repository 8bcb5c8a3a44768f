"""What someone's rewriting of the run branch, or of the branch that it follows, has done to it."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from loopwarden.core.model.wording import some
from loopwarden.host.git.command import Git
from loopwarden.host.git.merges import lacking

_FORMAT = "--format=%H%x1f%(trailers:key=Loopwarden-Task,valueonly,separator=%x20)%x1f%s"
_PATHS_ASKED = 100


class Commit(NamedTuple):
    hash: str
    task: str
    subject: str


class Rewrite(NamedTuple):
    dropped: list[Commit]
    """Of tasks whose work is now neither on the run branch nor on the user's."""
    added: list[Commit]
    """No check has seen these as they stand."""


def named(commits: Sequence[Commit]) -> str:
    return some([f"{commit.hash[:7]} {commit.subject[:60]}" for commit in commits])


def commits_in(git: Git, tip: str, without: list[str], paths: Sequence[str] = ()) -> list[Commit]:
    """The oldest first. With `paths`, only those that change one of them."""
    options = ("--reverse", "--no-merges", "--no-show-signature", "--ignore-missing", "-z", _FORMAT)
    entries = git.names("log", *options, tip, *(f"^{each}" for each in without), "--", *paths[:_PATHS_ASKED])
    return [Commit(*entry.split("\x1f", 2)) for entry in entries]


def rewrite(git: Git, old: str, new: str, users: str) -> Rewrite:
    """`users` is the tip of the branch that the run follows, if there is one."""
    others = [users] if users else []
    added = commits_in(git, new, [old, *others])
    remade = {commit.task for commit in added}
    left = [each for each in commits_in(git, old, [new, *others]) if each.task and each.task not in remade]
    absent = lacking(git, [new, *others], {commit.hash for commit in left})
    return Rewrite([commit for commit in left if commit.hash in absent], added)


def withdrawn(git: Git, source: str, tip: str) -> list[Commit]:
    """The commits that the user has taken off their branch, and that a merge of `tip` would bring back."""
    ref = f"refs/heads/{source}"
    if not (earlier := git.maybe("reflog", "-n", "200", "--format=%H", ref, "--").split()):
        return []
    gone = set(git("rev-list", "--ignore-missing", *earlier, f"^{ref}", "--").split())
    unmerged = commits_in(git, tip, [ref]) if gone else []
    if not (found := [each for each in unmerged if each.hash in gone and not each.task]):
        return []
    # A commit that was only rebased or reworded does no harm, unless no history is left in common.
    is_related = git.succeeds("merge-base", ref, tip)
    return found if not is_related or lacking(git, [ref], {each.hash for each in found}) else []


def way_out(git: Git, source: str, branch: str, last: str) -> str:
    """For a run branch that still has withdrawn commits, up to `last`."""
    # The run's own ticks leave the plan modified.
    rebase = shlex.join(["git", "rebase", "--autostash", "--onto", source, last[:12], branch])
    tasks = [commit.task for commit in commits_in(git, last, [f"refs/heads/{source}"]) if commit.task]
    also = f", with the work of {some(tasks)} that came before them" if tasks else ""
    return (
        f"`{rebase}` takes them out{also}, and `git switch {shlex.quote(source)}` then returns to your branch"
    )
