"""Runs the checks in a lane, and tidies up after them."""

from anyio.to_thread import run_sync

from loopwarden.core import effects as fx
from loopwarden.daemon.bench import Bench
from loopwarden.daemon.preparing import SetupFailed, furnish
from loopwarden.formats.output import excerpt, gist
from loopwarden.host.commands import Outcome, shell
from loopwarden.host.places import write_private


async def check(bench: Bench, order: fx.Check) -> fx.Checked:
    failed, outcome = await _first_failure(bench, order.commands)
    altered = bench.local(await run_sync(_tidy, bench, order.keep_changes))
    if not failed:
        return fx.Checked(altered=altered)
    write_private(bench.space.run.path / f"last-failed-check-{bench.number}.txt", outcome.output)
    output = excerpt(outcome.output)
    return fx.Checked(failed, bench.how(outcome), output, f" ({gist(output)})" if output else "", altered)


async def _first_failure(bench: Bench, commands: tuple[str, ...]) -> tuple[str, Outcome]:
    try:
        await furnish(bench)
    except SetupFailed as error:
        # It worked when the task began, so the task's changes broke it.
        return error.command, error.outcome
    for command in commands:
        outcome = await bench.execute(shell(command))
        if not outcome.ok:
            return command, outcome
    return "", Outcome(0, "")


def _tidy(bench: Bench, keep_changes: bool) -> list[str]:
    """All the task's work is staged, so whatever else differs is the checks' doing."""
    tree = bench.tree
    litter = tree.untracked()
    if litter and bench.space.kind == "worktree":
        tree.git("clean", "--quiet", "-fd")
    elif litter:
        # In the user's own folder we delete nothing that might be theirs.
        tree.exclusions.add_litter(litter)
    return tree.modified() if keep_changes else bench.undo_tracked_changes()
