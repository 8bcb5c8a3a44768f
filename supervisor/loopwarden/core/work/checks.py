"""Which checks a tree still needs, and what is noted of every run of them."""

from loopwarden.core.model.actions import Check, Checked
from loopwarden.core.model.command_time import is_slower
from loopwarden.core.model.facts import CheckFlaked, ChecksPassed, CheckTimed
from loopwarden.core.model.lane import Lane
from loopwarden.core.model.plan import Task
from loopwarden.core.model.state import Deciding
from loopwarden.core.work.denials import sandbox_refused

_FAILURES_REMEMBERED = 50


def unpassed(d: Deciding, task: Task, tree: str) -> tuple[str, ...]:
    """One check may use what an earlier one builds, so it is all of them or none."""
    checks = d.checks(task)
    passed = any(each.tree == tree and set(each.commands) >= set(checks) for each in d.ledger.passed)
    return () if passed else checks


def check(
    d: Deciding, commands: tuple[str, ...], commit: str, base: str, lane: int, *, keep: bool = False
) -> Check:
    return Check(commands, commit or base, base, keep, d.settings.limits.check_reruns, lane)


def note_run(d: Deciding, key: str, commands: tuple[str, ...], result: Checked, lane: Lane | None) -> None:
    if result.set_up:
        d.log(
            "CHECK",
            "`setup` ran before the checks, since their checkout was new or out of date.",
            lane,
            key=key,
        )
    for command, seconds in result.times:
        if is_slower(d.ledger.check_times, command, seconds):
            d.add(CheckTimed(command, seconds))
        if command != result.failed:
            d.state.pace = d.state.pace.timed(command, seconds, d.ledger.check_times)
    for refused in result.refused:
        sandbox_refused(d, key, lane, refused, "a check")
    if result.failed:
        d.state.failed = (*d.state.failed[-_FAILURES_REMEMBERED:], (result.tree, result.failed))
        return
    earlier = [command for command in commands if (result.tree, command) in d.state.failed]
    for command in dict.fromkeys([*result.flaky, *earlier]):
        d.add(CheckFlaked(key, command))
        text = f"`{command}` failed and then passed on the same files, in {d.record(key).id}. It is flaky."
        d.log("CHECK", text, lane, key=key)


def note_pass(d: Deciding, tree: str, commands: tuple[str, ...]) -> None:
    if tree:
        d.add(ChecksPassed(tree, commands))


def note_kept(d: Deciding, key: str, ref: str, lane: Lane | None) -> None:
    """Changes that were in the lane's files, and not in the commit."""
    if ref:
        how = "that you asked for" if lane and lane.job and lane.job.landing.stepped_in else "made"
        text = f"changes {how} during the checks were put aside on {ref}"
        d.log("CHECK", f"In {d.record(key).id}, {text}.", lane, key=key)
        d.flag(key, text)
