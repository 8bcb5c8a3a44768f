"""What someone else's move of the run branch has taken off it, and put on it."""

from collections.abc import Sequence
from typing import NamedTuple

from loopwarden.host.git.command import Git
from loopwarden.host.git.merges import lacking

_FORMAT = "--format=%H%x1f%(trailers:key=Loopwarden-Task,valueonly,separator=%x20)%x1f%s"


class Commit(NamedTuple):
    hash: str
    task: str
    subject: str


class Rewrite(NamedTuple):
    dropped: list[Commit]
    """Of tasks whose work is now neither on the run branch nor on the user's."""
    added: list[Commit]
    """No check has seen these as they stand."""


def commits_in(git: Git, tip: str, without: list[str], paths: Sequence[str] = ()) -> list[Commit]:
    """The oldest first. With `paths`, only those that change one of them."""
    options = ("--reverse", "--no-merges", "--no-show-signature", "--ignore-missing", "-z", _FORMAT)
    entries = git.names("log", *options, tip, *(f"^{each}" for each in without), "--", *paths)
    return [Commit(*entry.split("\x1f", 2)) for entry in entries]


def rewrite(git: Git, old: str, new: str, users: str) -> Rewrite:
    """`users` is the tip of the branch that the run follows, if there is one."""
    others = [users] if users else []
    added = commits_in(git, new, [old, *others])
    remade = {commit.task for commit in added}
    left = [each for each in commits_in(git, old, [new, *others]) if each.task and each.task not in remade]
    absent = lacking(git, [new, *others], {commit.hash for commit in left})
    return Rewrite([commit for commit in left if commit.hash in absent], added)
