"""Whether a branch has some work, however that was merged."""

from collections.abc import Sequence

from loopwarden.host.git.command import Git

# Each step in the search for a squash merge takes a process or three.
_SQUASH_SEARCH, _SQUASH_MISSES = 50, 10


def has_work_of(git: Git, tip: str, commit: str) -> bool:
    """Whether it was merged in any way: as it is, squashed, or rebased."""
    base = git.maybe("merge-base", tip, commit)
    if not base or base == commit:
        return bool(base)
    changed = git.changes(base, commit)
    if not changed:
        return False
    # Whichever commit completed the work touched one of its files.
    listing = "".join(f"{path}\n" for path in changed if "\n" not in path)
    since = f"{base}..{tip}\n--\n{listing}"
    candidates = git("rev-list", "--reverse", "--stdin", stdin=since).split()[:_SQUASH_SEARCH]
    return any(
        changed.keys().isdisjoint(git.changes(commit, c)) or _adds_nothing(git, commit, c) for c in candidates
    )


def existing(git: Git, commits: Sequence[str]) -> set[str]:
    kinds = git("cat-file", "--batch-check=%(objecttype)", stdin="".join(f"{c}\n" for c in commits))
    return {commit for commit, kind in zip(commits, kinds.splitlines(), strict=True) if kind == "commit"}


def lacking(git: Git, tips: Sequence[str], commits: set[str]) -> set[str]:
    """Those of these existing commits whose work none of the tips has."""
    walk = "".join(f"{name}\n" for name in (*commits, *(f"^{tip}" for tip in tips)))
    outside = git("rev-list", "--topo-order", "--stdin", stdin=walk).split() if commits else []
    absent, misses = commits.intersection(outside), 0
    # Newest first, since a squash holds all that came before.
    for commit in outside:
        if commit not in absent or misses == _SQUASH_MISSES:
            continue
        if any(has_work_of(git, tip, commit) for tip in tips):
            absent -= set(git("rev-list", commit, "--not", *tips, "--").split())
        elif any(_has_copy_of(git, tip, commit) for tip in tips):
            absent.remove(commit)
        else:
            misses += 1
    return absent


def _has_copy_of(git: Git, tip: str, commit: str) -> bool:
    """As after a cherry-pick, or a rebase that left out what came before it."""
    return git.maybe("cherry", tip, commit, f"{commit}^").startswith("-")


def _adds_nothing(git: Git, commit: str, into: str) -> bool:
    """For files that both sides changed. Git before 2.38 cannot say."""
    merged = git.maybe("merge-tree", "--write-tree", into, commit)
    return bool(merged) and merged == git.maybe("rev-parse", f"{into}^{{tree}}")
