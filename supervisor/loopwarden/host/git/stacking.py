"""Builds one commit on another, with no checkout."""

from dataclasses import replace

from loopwarden.core.model.actions import Stack, Stacked
from loopwarden.host.git.command import Git
from loopwarden.host.git.spellings import clash_by_case
from loopwarden.host.git.stranded import stranded
from loopwarden.host.git.workspace import Workspace


def with_parent(git: Git, commit: str, parent: str) -> str:
    """A throwaway commit with that one's files. Merged with a child of `parent`, only what differs from it counts."""
    return git("commit-tree", "--no-gpg-sign", "-p", parent, f"{commit}^{{tree}}", stdin="Newer work\n")


def remade(space: Workspace, commit: str, tree: str, parent: str) -> Stacked:
    """With that commit's message."""
    if tree == space.git("rev-parse", f"{parent}^{{tree}}"):
        return Stacked(parent, "", tree)
    message = space.git("cat-file", "commit", commit).partition("\n\n")[2]
    signing = "--gpg-sign" if space.signs else "--no-gpg-sign"
    return Stacked(parent, space.git("commit-tree", signing, "-p", parent, tree, stdin=f"{message}\n"), tree)


def stack(space: Workspace, order: Stack) -> Stacked:
    """What cannot be merged here goes back to a lane, as does everything with git before 2.38."""
    git, onto = space.git, order.onto or space.tip()
    if onto == order.base:
        tree = order.tree or git.maybe("rev-parse", "--verify", "--quiet", f"{order.commit or onto}^{{tree}}")
        return Stacked(onto, order.commit, tree) if tree else Stacked()
    # In place, the files themselves would have to follow.
    if not space.has_lanes or not onto or not git.commit_of(order.commit or order.base):
        return Stacked()
    tree = git.maybe(
        "merge-tree", "--write-tree", with_parent(git, onto, order.base), order.commit or order.base
    )
    theirs = git.changes(order.base, onto)
    ours = git.changes(order.base, order.commit) if order.commit else {}
    if not tree or clash_by_case(ours, theirs) or stranded(git, ours, theirs, onto):
        return Stacked()
    return replace(remade(space, order.commit, tree, onto), moved=len(theirs))
