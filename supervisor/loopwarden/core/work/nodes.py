"""Lanes on other machines. A task whose node is lost goes on as after a restart, and uses no attempt."""

from dataclasses import replace

from loopwarden.core.model.actions import Check
from loopwarden.core.model.effects import Cancel
from loopwarden.core.model.facts import LanePlaced, Payer, PayerLearned, TaskPlaced
from loopwarden.core.model.inputs import Delayed, Lost, NodeAccount, Placed
from loopwarden.core.model.lane import Job, Lane
from loopwarden.core.model.state import Deciding
from loopwarden.core.model.task import Ending
from loopwarden.core.model.wording import paid_by
from loopwarden.core.tasks.budget import bill
from loopwarden.core.tasks.intake import settle
from loopwarden.core.work.entry import vacate
from loopwarden.core.workers.failures import drop_worker, end_run

MOST_LOSSES = 3
"""Of one task's lane, or of one check. By then the work itself may be what brings nodes down."""


def placed(d: Deciding, given: Placed) -> None:
    d.add(LanePlaced(given.lane, given.node, given.epoch))
    lane = next((lane for lane in d.state.lanes if lane.number == given.lane), None)
    d.log("NODE", f"{given.name.capitalize()} runs on {given.node}.", key=lane.key if lane else "")
    if lane:
        lane.node = given.node
        note_node(d, lane)


def note_node(d: Deciding, lane: Lane) -> None:
    if lane.key and d.record(lane.key).node != lane.node:
        d.add(TaskPlaced(lane.key, lane.node))


def delayed(d: Deciding, given: Delayed) -> None:
    d.state.delayed = {lane: why for lane, why in {**d.state.delayed, given.lane: given.why}.items() if why}


def is_delayed(d: Deciding, lane: Lane) -> bool:
    """The wait is the cluster's, and so not the task's time."""
    if lane.running and isinstance(lane.running.action, Check):
        return any(number > len(d.state.lanes) for number in d.state.delayed)
    return lane.number in d.state.delayed


def charged(d: Deciding, given: NodeAccount) -> None:
    # No restart at home would replace the node's variable.
    payer = replace(given.payer, variable="")
    if not payer.name or d.state.payers.get(given.node) == payer:
        return
    d.state.payers = payers = {**d.state.payers, given.node: payer}
    d.log("NODE", f"On {given.node}: {paid_by(payer.name, payer.gateway, payer.unused_subscription)}")
    nodes: dict[str, list[str]] = {}
    for node, each in sorted(payers.items()):
        nodes.setdefault(each.name, []).append(node)
    name = ", and to ".join(f"{account} on {' and '.join(names)}" for account, names in nodes.items())
    # With a key on any node, no cost may be called covered by a subscription.
    kind = payer.kind if all(each.kind == payer.kind for each in payers.values()) else "mixed"
    d.add(PayerLearned(replace(payer, kind=kind, name=name) if len(nodes) == 1 else Payer(kind, name)))


def lost(d: Deciding, given: Lost) -> None:
    lane = d.state.lanes[given.lane - 1]
    verb = "leaves" if given.willingly else "has lost"
    job, lane.node, text = lane.job, "", f"Lane {lane.number} {verb} {given.node}: {given.why}."
    drop_worker(d, lane)
    if not job:
        d.log("NODE", text)
        return
    if job.running:
        d.do(Cancel(lane.number, job.running.ticket))
    job.running, job.agenda, job.stranded = None, (), True
    if any(entry.key == job.key for entry in d.state.queue):
        # Its commit is at home, and needs the lane again only if it fails.
        job.move("queued")
        d.log("NODE", f"{text} The commit of {job.id} stays in the merge queue.", key=job.key)
        return
    job.losses += 1
    why = f"its node was lost {job.losses} times, last {given.node}"
    if job.losses > MOST_LOSSES:
        # Not even its work could be put away.
        d.log("NODE", text, key=job.key)
        end_run(d, 1, f"{job.id} cannot go on: {why}")
        vacate(d, lane)
    elif job.losses == MOST_LOSSES:
        d.log("NODE", text, key=job.key)
        settle(d, job.key, Ending("held", why, "worker"))
    else:
        then = f"{job.id} goes on from its checkpoint and kept work, and no attempt is used."
        d.log("NODE", f"{text} {then}", key=job.key)
        d.note(job.key, f"it lost {given.node}, and went on from its checkpoint")


def enter_again(d: Deciding, lane: Lane, old: Job) -> Job:
    bill(d, old)
    record = d.record(old.key)
    lane.job = job = Job(old.key, old.task, d.now, carry=old.carry, losses=old.losses)
    job.confirmed = old.confirmed
    if not old.prepared:
        job.notes = old.notes
    # A wait for `confirm` is over, and the comparison is made again.
    d.move(job.key, record.state)
    return job
