"""The daemon's end of the control socket."""

import contextlib
import itertools
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import anyio
from anyio.abc import SocketStream
from anyio.streams.buffered import BufferedByteReceiveStream

from loopwarden.core.forge.tending import stall
from loopwarden.core.landing.queue import stage_of
from loopwarden.core.model.effects import Answer
from loopwarden.core.model.inputs import Commanded, Verb
from loopwarden.core.model.state import Deciding, State
from loopwarden.daemon.configwatch import ConfigWatch
from loopwarden.daemon.loop import Loop
from loopwarden.daemon.planwatch import PlanWatch
from loopwarden.daemon.startup import Startup
from loopwarden.formats.jsonl import as_str, parse_record
from loopwarden.formats.redaction import Redactor
from loopwarden.host.store.lock import announce, last_holder
from loopwarden.host.store.places import RunFolder, private_folder

# A socket's whole path must fit in about a hundred bytes.
_LONGEST_FOLDER = 80
_PREFIX = "loopwarden-"


@contextlib.contextmanager
def socket_folder(run: RunFolder) -> Iterator[Path]:
    """A new private folder with a short path, which the lock file names."""
    stale = Path(last_holder(run).sockets)
    if stale.name.startswith(_PREFIX):
        shutil.rmtree(stale, ignore_errors=True)
    places = (
        str(private_folder(run.annex)),
        os.environ.get("XDG_RUNTIME_DIR", ""),
        tempfile.gettempdir(),
        "/tmp",
    )
    parent = next(p for p in places if os.access(p, os.W_OK) and len(os.fsencode(p)) + 20 <= _LONGEST_FOLDER)
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
    try:
        announce(run, str(folder))
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def live_view(state: State, redact: Redactor) -> dict[str, Any]:
    """What only the running daemon knows."""
    d = Deciding(state, 0)
    workers = [
        {
            "pid": worker.pid,
            "task": lane.id or None,
            "state": "blocked" if worker.dialog else worker.state,
            "context_tokens": worker.context.tokens,
            "context_percent": d.percent(worker),
            "context_window": d.window(worker),
            "lane": lane.number,
            "doing": redact(worker.dialog or worker.doing or ("under review" if lane.reviewer else "")),
            "model": worker.model,
            "node": lane.node,
        }
        for lane in state.lanes
        if (worker := lane.worker) and worker.pid
    ]
    # A worker that is held at a start-up dialog has no pid yet, and is the one to attach to.
    blocked = [lane.number for lane in state.lanes if lane.worker and lane.worker.dialog]
    flags = {"paused": state.paused, "stopping": bool(state.stop), "over_budget": state.over_budget}
    queue = [
        {"task": d.record(entry.key).id, "stage": stage_of(d, entry), "lane": entry.lane or None}
        for entry in state.queue
    ]
    lanes = {"queue": queue, "lanes": len(state.lanes), "blocked_lanes": blocked, "workers": workers}
    lanes["node_waits"] = [why for _, why in sorted(state.delayed.items())]
    return {"ok": True, "driver": state.settings.worker.driver, **lanes, **flags}


class Server:
    def __init__(self, loop: Loop, startup: Startup, configuration: ConfigWatch, plan: PlanWatch) -> None:
        self._loop, self._startup, self._configuration = loop, startup, configuration
        self._plan = plan
        self._tickets = itertools.count(1)
        self._answers: dict[int, Answer] = {}

    def answered(self, answer: Answer) -> None:
        if answer.ticket:
            self._answers[answer.ticket] = answer

    async def handle(self, client: SocketStream) -> None:
        dropped = (OSError, anyio.BrokenResourceError, anyio.IncompleteRead, anyio.DelimiterNotFound)
        async with client:
            with anyio.move_on_after(10), contextlib.suppress(*dropped):
                line = await BufferedByteReceiveStream(client).receive_until(b"\n", 1 << 20)
                await client.send(json.dumps(self._respond(parse_record(line) or {})).encode() + b"\n")

    def _respond(self, request: dict[str, Any]) -> dict[str, Any]:
        verb = request.get("verb")
        if verb == "status":
            config, redact = self._startup.options.config, self._startup.redact
            about = {"config": config and str(config.absolute())}
            about["config_problem"] = redact(self._configuration.problem)
            about["plan_problem"] = self._plan.foreign
            about["forge_problem"] = redact(stall(self._loop.state.tending))
            return live_view(self._loop.state, redact) | about
        if verb in ("reload", "allow"):
            ok, said = self._configuration.reload(asked=verb == "reload")
            return {"ok": ok, "text": self._startup.redact(said)}
        if verb not in get_args(Verb):
            return {"ok": False, "text": "this supervisor does not know that command. Restart it."}
        ticket = next(self._tickets)
        text, now = as_str(request.get("text")), bool(request.get("now"))
        self._loop.submit(Commanded(request["verb"], as_str(request.get("id")), text, now, ticket))
        answer = self._answers.pop(ticket, Answer(ticket, False, "the supervisor is shutting down."))
        return {"ok": answer.ok, "text": answer.text}
