"""Whether the cluster answers, each node can do a run's work, and there is room for every lane and check slot."""

import contextlib
from collections.abc import Iterator, Sequence

from loopwarden.cluster.obstacles import refuse_what_cannot_travel
from loopwarden.cluster.protocol import Cluster, NoFreeNode, Unreachable
from loopwarden.cluster.trial import try_node
from loopwarden.core.model.errors import BadInput
from loopwarden.core.model.settings import Settings
from loopwarden.core.model.wording import counted, span
from loopwarden.doctor.findings import Finding
from loopwarden.doctor.progress import progress
from loopwarden.host.git.workspace import Workspace

_LONGEST_WAIT = 60.0


def examine(space: Workspace, settings: Settings, checks: Sequence[str], *, trial: bool) -> Iterator[Finding]:
    """Without `trial`, neither `setup` nor a check is run."""
    from loopwarden.cluster.ray_engine import connect

    wait = min(settings.cluster.wait, _LONGEST_WAIT)
    if not trial:
        settings, checks = settings.model_copy(update={"setup": ()}), ()
    try:
        refuse_what_cannot_travel(space, settings, tuple(checks))
        with progress("cluster", "connecting"):
            cluster = connect(settings.cluster.address, wait)
        with contextlib.closing(cluster):
            if not (nodes := cluster.nodes()):
                raise Unreachable("The cluster answers, but no node offers a CPU. Start one with --num-cpus.")
            for node in nodes:
                with progress("cluster", f"trying {node}"):
                    finding = _node(cluster, node, wait, space, settings, tuple(checks))
                yield finding
            with progress("cluster", "looking for room"):
                room = _room(cluster, wait, settings)
            yield from room
    except (BadInput, Unreachable) as error:
        yield Finding("failure", "cluster", str(error))


def _node(
    cluster: Cluster, node: str, wait: float, space: Workspace, settings: Settings, checks: tuple[str, ...]
) -> Finding:
    try:
        with contextlib.closing(cluster.place(wait, node)) as remote:
            about, problem, checked = try_node(remote, space, settings, checks)
    except NoFreeNode:
        return Finding("warning", "cluster", f"{node} was not tried: it had no free CPU for {span(wait)}.")
    except Unreachable as error:
        return Finding("failure", "cluster", str(error))
    if not checked:
        return Finding("failure", "cluster", f"A run cannot use {node}: {problem.rstrip('.')}.")
    if checked.failed:
        text = f"`{checked.failed}` {checked.how} on {node}. Install what it needs there, or in `setup`."
        return Finding("failure", "cluster", text, checked.output)
    # Without `setup`, so that it compares with the time at home.
    seconds = sum(each for _, each in checked.times)
    passed = f" The checks pass there, in {span(seconds)}." if checks else ""
    return Finding("ok", "cluster", f"{node} is ready, with {about}.{passed}")


def _room(cluster: Cluster, wait: float, settings: Settings) -> list[Finding]:
    lanes, slots = settings.git.lanes if settings.cluster.lanes else 0, settings.git.slots
    wanted = counted(slots, "check slot")
    if lanes:
        wanted = f"{counted(lanes, 'lane')} and {wanted}"
    with contextlib.ExitStack() as taken:
        for found in range(lanes + slots):
            try:
                taken.callback(cluster.place(wait).close)
            except NoFreeNode:
                text = (
                    f"The nodes have {counted(found, 'free CPU')}, and a run takes one for each of {wanted}."
                )
                return [
                    Finding(
                        "warning", "cluster", f"{text} Add a node, or lower git.lanes or git.check_slots."
                    )
                ]
            except Unreachable:
                # The node at fault has been named already.
                return []
    return [Finding("ok", "cluster", f"The nodes have room for {wanted}.")]
