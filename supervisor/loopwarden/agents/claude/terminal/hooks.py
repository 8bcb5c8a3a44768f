"""Our answers to an interactive worker's hooks, and what they tell of the exchange that is under way."""

from dataclasses import dataclass, field
from pathlib import Path

import anyio

from loopwarden.agents.claude.boundary import AFTER_TOOL, STOP, Boundary, is_subagent
from loopwarden.agents.claude.closing import Closing
from loopwarden.agents.claude.hooks import stop_wish, tool_started
from loopwarden.agents.claude.settings import configured_commands
from loopwarden.agents.claude.terminal.children import hooks_running
from loopwarden.agents.claude.terminal.courier import Courier
from loopwarden.agents.claude.terminal.senses import Senses
from loopwarden.agents.protocol import Spec, Turn, WorkerServices
from loopwarden.core.model import events
from loopwarden.formats.jsonl import Record, as_dict, as_dicts, as_str
from loopwarden.formats.signals import signals_in

_TRANSCRIPT_LAG = 2.0
_LOG_LAG = 1.0
_NOTIFICATION = "<task-notification>"


@dataclass
class Exchange:
    """One prompt or command of ours, and all that follows until the worker rests."""

    boundary: Boundary
    prompt_id: str = ""
    taken: bool = False
    stopped: bool = False
    """The Stop hook has run since the last prompt."""
    error: Record = field(default_factory=dict)
    wish: events.HookWish | None = None
    background: bool = False
    subagents_run: bool = False
    compacted: bool = False
    cleared: bool = False

    @property
    def concluded(self) -> bool:
        """Nothing more is wanted of the model, whatever still runs in the background."""
        ended = self.boundary.halted or self.error or self.wish or self.compacted or self.cleared
        return bool(ended or (self.stopped and self.boundary.closing.reply and not self.claimed_early))

    @property
    def claimed_early(self) -> bool:
        """A subagent that is still at work may be writing part of what is claimed."""
        return self.subagents_run and isinstance(self.boundary.closing.reply, events.Claim)


class Hooks:
    def __init__(self, spec: Spec, services: WorkerServices, senses: Senses, courier: Courier) -> None:
        self.exchange: Exchange | None = None
        self.greeted = False
        self.asked: events.ToolStarted | None = None
        """The call for which the UI last asked permission."""
        self.rules: tuple[str, ...] = ()
        """Those that would have spared that question."""
        self._spec, self._emit, self._senses, self._courier = spec, services.emit, senses, courier
        self._between, self._settled = Boundary(None, services.emit), services.settled
        self._subagents: set[str] = set()
        self._dismissed: set[str] = set()

    @property
    def boundary(self) -> Boundary:
        return self.exchange.boundary if self.exchange and self.exchange.taken else self._between

    def dismiss_subagents(self) -> None:
        """The UI offers no safe way to stop one in the background, so it is ended at its next tool call."""
        self._dismissed |= self._subagents

    async def answer(self, payload: Record) -> Record:
        senses, event = self._senses, payload.get("hook_event_name")
        exchange = self.exchange if self.exchange and self.exchange.taken else None
        agent = as_str(payload.get("agent_id"))
        if not agent and (path := as_str(payload.get("transcript_path"))):
            senses.transcript.move_to(Path(path))
        senses.look()
        if event in AFTER_TOOL:
            return await self._after_tool(payload)
        match event:
            case "SessionStart":
                self._session_started(as_str(payload.get("source")))
            case "UserPromptSubmit":
                return self._prompted(payload)
            case "PreToolUse" if agent in self._dismissed:
                return Boundary(None, self._emit).before_tool(payload)
            case "PreToolUse":
                await self._settled()
                return self.boundary.before_tool(payload)
            case "PermissionRequest":
                self.asked, self.rules = tool_started(payload), self.boundary.permission_asked(payload)
            case "PreCompact":
                if payload.get("trigger") == "manual":
                    senses.turn_began()
                    self._confirm("/compact")
                return self.boundary.before_compaction(payload)
            case "PostCompact" if not agent:
                self._compacted(exchange, manual=payload.get("trigger") == "manual")
            case "SubagentStop":
                self._subagent_stopped(agent, as_str(payload.get("last_assistant_message")))
            case "StopFailure" if exchange and (not agent or exchange.boundary.turn is None):
                exchange.error = payload
            case "Stop" if exchange:
                return await self._at_stop(exchange, payload)
        return {}

    def _confirm(self, command: str) -> bool:
        if not self.exchange or not self._courier.awaited.startswith(command):
            return False
        self.exchange.taken = self._courier.confirm()
        return True

    def _session_started(self, source: str) -> None:
        self.greeted = True
        if source == "clear":
            self._senses.meter.restart()
            if self._confirm("/clear") and self.exchange:
                self.exchange.cleared = True
            else:
                self._emit(events.PersonCleared())

    def _prompted(self, payload: Record) -> Record:
        exchange, prompt = self.exchange, as_str(payload.get("prompt"))
        if prompt.startswith(_NOTIFICATION):
            if self._senses.trace.ended_at and not (exchange and exchange.taken and not exchange.concluded):
                return {"decision": "block", "reason": "loopwarden has no turn open for this."}
        elif exchange and self._courier.awaited:
            if not self._courier.confirm(prompt):
                reason = "This is not what loopwarden wrote. It sends it again."
                return {"decision": "block", "reason": reason}
            exchange.taken, exchange.prompt_id = True, as_str(payload.get("prompt_id"))
            self._between = Boundary(None, self._emit)
        elif not (exchange and exchange.taken):
            # A person's own prompt, between ours.
            self._between = Boundary(Turn(prompt), self._emit, self._spec)
        elif self._senses.trace.ended_at:
            # After a person's interrupt, which ends calls without a hook.
            while self.boundary.running:
                self._emit(events.ToolEnded(self.boundary.running.popitem()[0]))
            self.boundary.closing = Closing()
        if exchange and exchange.taken:
            exchange.stopped, exchange.error = False, {}
        self._senses.transcript.begin_turn()
        self._senses.meter.grew(len(prompt))
        self._senses.trace.trim()
        self._senses.turn_began()
        return {}

    async def _after_tool(self, payload: Record) -> Record:
        senses, boundary = self._senses, self.boundary
        batch, response = as_dicts(payload.get("tool_calls")), as_dict(payload.get("tool_response"))
        if response.get("isAsync") and (agent := as_str(response.get("agentId"))):
            self._subagents.add(agent)
        for result in batch:
            # A call that ran has had a hook of its own.
            call = boundary.running.get(as_str(result.get("tool_use_id")))
            if call and not as_str(result.get("tool_response")).startswith("<tool_use_error>"):
                boundary.denied(call, as_str(result.get("tool_response")))
        if batch and not payload.get("agent_id"):
            # The rules must see this message's size before the next call to the model.
            last = as_str(batch[-1].get("tool_use_id"))
            await senses.until(lambda: last in senses.transcript.calls, _TRANSCRIPT_LAG)
            await senses.await_allowance()
            senses.transcript.calls.clear()
            senses.trace.trim()
        senses.meter.grew(boundary.tool_ended(payload))
        await self._settled()
        return boundary.after_tool(payload)

    def _compacted(self, exchange: Exchange | None, *, manual: bool) -> None:
        self._senses.meter.shrank()
        self._senses.transcript.priced = False
        if manual and exchange and exchange.boundary.turn is None:
            exchange.compacted = True
        else:
            self._emit(events.SelfCompacted(self._senses.transcript.tokens, by_person=manual))

    def _subagent_stopped(self, agent: str, text: str) -> None:
        self._subagents.discard(agent)
        self._dismissed.discard(agent)
        for signal in signals_in(text):
            self._emit(events.Forged(signal, "a subagent's text"))

    async def _at_stop(self, exchange: Exchange, payload: Record) -> Record:
        """Holding this answer until the project's hooks have spoken is what prevents a stale call."""
        senses, boundary = self._senses, exchange.boundary
        text = as_str(payload.get("last_assistant_message"))
        await senses.until(lambda: senses.transcript.closed or not text, _TRANSCRIPT_LAG)
        senses.transcript.closed = False
        while senses.transcript.cut_off:
            boundary.closing.cut_off(senses.transcript.cut_off.pop(0))
        boundary.closing.add(text)
        steered, tasks = boundary.closes_work, as_dicts(payload.get("background_tasks"))
        wish = await self._wish() if steered else None
        exchange.stopped, exchange.background = True, bool(tasks)
        exchange.subagents_run = any(map(is_subagent, tasks))
        if wish and (wish.action == "stop" or self._spec.hook_clears):
            exchange.wish = wish
        await self._settled()
        return STOP if exchange.wish or not steered else boundary.at_stop(payload)

    async def _wish(self) -> events.HookWish | None:
        senses, stop_round = self._senses, self._senses.trace.stop_round
        order = configured_commands(self._spec)
        if not stop_round.started:
            if order:
                self._emit(
                    events.Noticed("This claude does not log its Stop hooks, so clearContext is ignored.")
                )
            return None
        # One of those that started is this one. A hook that is no process may end without a line in the log.
        busy_at = anyio.current_time()
        while not await senses.until(lambda: stop_round.heard >= stop_round.started - 1, _LOG_LAG / 4):
            if len(hooks_running(senses.pid).difference(stop_round.background)) > 1:
                busy_at = anyio.current_time()
                senses.progress()
            if senses.ended or anyio.current_time() - busy_at > _LOG_LAG:
                break
        outputs = sorted(
            stop_round.outputs, key=lambda o: order.index(o.hook) if o.hook in order else len(order)
        )
        stop_round.reset()
        return stop_wish(outputs)
