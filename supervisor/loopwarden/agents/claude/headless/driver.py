"""The headless driver: `claude -p`, spoken to in stream-json."""

import contextlib
import json
import math
import re
import uuid
from dataclasses import replace
from pathlib import Path

import anyio
from anyio.abc import TaskGroup, TaskStatus

from loopwarden.agents.claude import arguments
from loopwarden.agents.claude.boundary import AFTER_TOOL, HOOKS, NO_WORKTREE, STOP, Boundary
from loopwarden.agents.claude.headless.channel import Channel, Promise
from loopwarden.agents.claude.headless.gauges import Gauges
from loopwarden.agents.claude.headless.observer import Observer
from loopwarden.agents.claude.headless.older import OlderCli
from loopwarden.agents.claude.headless.stop_hooks import StopHooks
from loopwarden.agents.claude.meter import Meter
from loopwarden.agents.claude.settings import capabilities_of
from loopwarden.agents.claude.updates import await_update, is_older
from loopwarden.agents.protocol import Spec, Turn, WorkerServices
from loopwarden.core.model import events
from loopwarden.formats.jsonl import Record, as_dict, as_dicts, as_number, as_str, parse_record
from loopwarden.host.process.tags import sweep

_MODE = (
    *("-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"),
    *("--include-partial-messages", "--include-hook-events"),
)
_START_SECONDS = 120
_INTERRUPT_SECONDS = 5
_WAKE_SECONDS = 15
_KNOWS_COMPOSED = "2.1.257"
_MENTION = re.compile(r"(?<!\w)@\S")


class HeadlessDriver:
    _channel: Channel
    _tasks: TaskGroup
    _gauges: Gauges

    def __init__(self, spec: Spec, services: WorkerServices) -> None:
        self._spec, self._services = spec, services
        self._resumed = parse_record(spec.resume) or {}
        self._meter = Meter(services.emit, as_number(self._resumed.get("cost")))
        self._observer = Observer(services, self._meter)
        self._observer.last_entry = as_str(self._resumed.get("entry"))
        self._stop_hooks, self._older = StopHooks(spec), OlderCli(self._observer)
        self._wish: events.HookWish | None = None
        self._hooks: frozenset[str] | None = None
        self._sent = ""
        self._anchor = as_str(self._resumed.get("anchor"))
        self._before_anchor = as_str(self._resumed.get("before_anchor"))
        self._result: Promise | None = None
        self._gone, self._launched, self._dismissed = anyio.Event(), anyio.Event(), anyio.Event()

    @property
    def pid(self) -> int:
        return self._channel.process.pid

    async def run(self, *, task_status: TaskStatus[events.Failure | None]) -> None:
        spec = self._spec
        resume = ["--resume", self._resumed["session"], "--fork-session"] if self._resumed else []
        if entry := self._resumed.get("entry"):
            resume += ["--resume-session-at", entry]
        environment = arguments.environment(spec) | self._services.tag.environment
        try:
            await await_update(spec, self._dismissed)
            command = [*spec.command, *_MODE, *arguments.options(spec, {}), *resume]
            process = await anyio.open_process(
                command, cwd=spec.folder, env=environment, start_new_session=True
            )
        except OSError as error:
            self._gone.set()
            self._launched.set()
            task_status.started(events.Failure("missing", f"cannot run {spec.command[0]}: {error.strerror}"))
            return
        self._services.tag.brand(process.pid)
        self._channel = Channel(process, self._services, self._receive)
        self._gauges = Gauges(self._channel, self._services, self._meter, spec.environment)
        self._launched.set()
        try:
            async with anyio.create_task_group() as self._tasks:
                self._tasks.start_soon(self._serve)
                hooks = {name: [{"hookCallbackIds": [name], "timeout": 3600}] for name in HOOKS}
                ready = await self._channel.ask("initialize", _START_SECONDS, hooks=hooks)
                listing = None if ready is None else await self._channel.ask("get_hooks_listing")
                if listing and "hooks" in listing:
                    self._hooks = frozenset(as_str(hook.get("event")) for hook in as_dicts(listing["hooks"]))
                if self._meter.reported and await self._counts_afresh():
                    self._meter.restart()
                task_status.started(None if ready is not None else self._death("did not start"))
                if ready is None:
                    self._kill()
        finally:
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(sweep, self._services.tag)
                self._kill()
                await process.aclose()
            self._gone.set()

    async def _counts_afresh(self) -> bool:
        """An older CLI leaves the cost of a resumed conversation behind."""
        usage = await self._channel.ask("get_usage") or {}
        return as_dict(usage.get("session")).get("total_cost_usd") == 0

    async def _serve(self) -> None:
        async with anyio.create_task_group() as helpers:
            helpers.start_soon(self._gauges.follow_transcript)
            await self._channel.pump()
            helpers.cancel_scope.cancel()
        self._gauges.read_transcript()
        self._stop_hooks.forget()
        if self._result:
            self._result.keep({})
        self._services.emit(events.Exited(self._death("ended").detail))

    def _kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            self._channel.process.kill()

    def _death(self, what: str) -> events.Failure:
        code, said = self._channel.process.returncode, " ".join(self._channel.stderr.split())[-300:]
        how = ""
        if code is not None:
            how = f" (signal {-code})" if code < 0 else f" (exit {code})"
        return events.Failure("died", f"claude {what}{how}{': ' if said else ''}{said}")

    def _receive(self, record: Record) -> None:
        self._older.observe(record)
        if record.get("type") == "control_request":
            self._tasks.start_soon(self._answer, record)
        elif record.get("type") == "result":
            self._finish(record)
        elif record.get("subtype") in ("hook_started", "hook_response"):
            self._stop_hooks.observe(record)
        else:
            self._observer.observe(record)

    def _finish(self, result: Record) -> None:
        if as_number(result.get("total_cost_usd")):
            self._meter.report(as_number(result.get("total_cost_usd")), result.get("modelUsage"))
        # Results are not one to a prompt: a background task's end starts a turn too.
        answered = result.get("user_message_uuids")
        ours = self._sent in answered if isinstance(answered, list) and answered else not result.get("origin")
        if self._result and (ours or not self._sent):
            self._result.keep(result)

    async def _answer(self, record: Record) -> None:
        payload = as_dict(as_dict(record.get("request")).get("input"))
        boundary, event = self._observer.boundary, payload.get("hook_event_name")
        if path := as_str(payload.get("transcript_path")):
            self._gauges.transcript_is(Path(path))
        answer: Record = {}
        if event == "PreToolUse":
            await self._gauges.refresh(payload)
            await self._services.settled()
            answer = boundary.before_tool(payload)
        elif event in AFTER_TOOL:
            self._meter.grew(boundary.tool_ended(payload))
            await self._gauges.refresh(payload)
            await self._services.settled()
            answer = boundary.after_tool(payload)
        elif event == "PermissionRequest":
            boundary.permission_asked(payload)
        elif event == "WorktreeCreate":
            answer = {"decision": "block", "reason": NO_WORKTREE}
        elif event == "PreCompact":
            answer = boundary.before_compaction(payload)
        elif event == "Stop":
            answer = await self._at_stop(boundary, payload)
        self._channel.answer(record.get("request_id"), answer)

    async def _at_stop(self, boundary: Boundary, payload: Record) -> Record:
        """Holding this answer until the project's hooks have spoken is what prevents a stale call."""
        self._observer.came_to_rest()
        wish = await self._stop_hooks.wish()
        if not boundary.closes_work:
            return STOP
        if wish and (wish.action == "stop" or self._spec.hook_clears):
            self._wish = wish
            return STOP
        await self._services.settled()
        return boundary.at_stop(payload)

    async def _exchange(self, text: str, boundary: Boundary, key: str = "") -> Record:
        """Send one message and wait for its result, which is empty if the process ended."""
        if not self._channel.open:
            return {}
        self._observer.begin(boundary)
        self._sent, self._result, self._wish = key or str(uuid.uuid4()), Promise(), None
        # Without the flag, `@path` in a check's output would pull that file into the prompt.
        verbatim = not text.startswith("/") and _MENTION.search(text)
        content: object = text
        if verbatim and await is_older(self._spec, _KNOWS_COMPOSED):
            # It looks for paths in the last block alone.
            content = [{"type": "text", "text": block} for block in (text, "(End of the message.)")]
        message = {"type": "user", "uuid": self._sent, "message": {"role": "user", "content": content}}
        self._channel.send(message | ({"client_composed": True} if verbatim else {}))
        self._meter.grew(len(text))
        return await self._result.wait()

    def _rest(self) -> None:
        self._result, self._observer.boundary = None, Boundary(None, self._services.emit)

    def capabilities(self) -> events.Capabilities:
        return capabilities_of(self._spec, self._hooks)

    async def turn(self, turn: Turn) -> events.TurnEnd:
        boundary, key = Boundary(turn, self._services.emit, self._spec), str(uuid.uuid4())
        if turn.anchor or not self._anchor:
            self._anchor, self._before_anchor = key, self._observer.last_entry
        result = await self._exchange(turn.prompt, boundary, key)
        self._note_closing(result)
        if boundary.closes_work:
            result = await self._await_background(result, boundary)
        self._rest()
        self._gauges.settle(result)
        closing = boundary.closing
        ending = events.TurnEnd(unheard=tuple(boundary.whispers), remarks=closing.remarks)
        if not result:
            return replace(ending, failure=self._death("ended in mid-turn"))
        if boundary.halted or as_str(result.get("terminal_reason")).startswith("aborted"):
            return replace(ending, halted=True)
        if self._observer.refusal and not closing.text:
            return replace(ending, failure=self._observer.refusal)
        if result.get("is_error"):
            return replace(ending, failure=self._observer.failure(result))
        reply = None if self._claimed_early(boundary) and not self._wish else closing.reply
        text = closing.text if turn.whole_text else closing.text[-2000:]
        return replace(ending, text=text, reply=reply, hook=self._wish)

    def _note_closing(self, result: Record) -> None:
        unsaid = not self._observer.boundary.closing.text and not self._observer.refusal
        self._observer.came_to_rest(as_str(result.get("result")) if unsaid else "")

    def _claimed_early(self, boundary: Boundary) -> bool:
        """A subagent that is still at work may be writing part of what is claimed."""
        return self._observer.subagents_run and isinstance(boundary.closing.reply, events.Claim)

    async def _await_background(self, result: Record, boundary: Boundary) -> Record:
        """A model that waits for a subagent ends its turn, and is woken when the subagent is done."""
        deadline = anyio.current_time() + self._spec.patience
        while result and not result.get("is_error") and self._will_be_woken(boundary):
            wakes_by = math.inf if self._observer.background else anyio.current_time() + _WAKE_SECONDS
            self._sent, self._result = "", Promise()
            later: Record = {}
            while not later and self._channel.open and boundary.urgency is None:
                if self._waited_in_vain(boundary, deadline, wakes_by):
                    return result
                if self._observer.background:
                    self._services.emit(events.Progressed())
                later = await self._result.wait(0.2)
            if not later and self._channel.open:
                boundary.halted = True
                await self._interrupt(self._result, patience=0.2, kill=False)
                return result
            result = later
            self._note_closing(result)
        return result

    def _will_be_woken(self, boundary: Boundary) -> bool:
        if self._wish or (boundary.closing.reply and not self._claimed_early(boundary)):
            return False
        return bool(self._observer.background) or (self._observer.has_news and not boundary.halted)

    def _waited_in_vain(self, boundary: Boundary, deadline: float, wakes_by: float) -> bool:
        if self._observer.background:
            return anyio.current_time() > deadline and not boundary.running
        return self._observer.has_news and anyio.current_time() > wakes_by

    def halt(self, urgency: events.Urgency) -> None:
        if self._result and self._channel.open:
            self._observer.boundary.halt(urgency)
            if urgency == "now" and self._sent:
                self._tasks.start_soon(self._interrupt, self._result)

    async def _interrupt(
        self, result: Promise, patience: float = _INTERRUPT_SECONDS, kill: bool = True
    ) -> None:
        answer = await self._channel.ask("interrupt", patience, cancel_queued=True)
        if answer and self._sent in (answer.get("cancelled") or ()):
            result.keep({"terminal_reason": "aborted"})
        if not await result.wait(0 if answer is None else patience) and kill:
            self._kill()

    def whisper(self, text: str) -> None:
        self._observer.boundary.whispers.append(text)

    async def _stop_background(self) -> None:
        for task in self._observer.background:
            await self._channel.ask("stop_task", task_id=task)

    async def quiet(self) -> None:
        await self._stop_background()
        await anyio.to_thread.run_sync(lambda: sweep(self._services.tag, keep=self.pid))

    async def compact(self, hint: str) -> events.Failure | None:
        result = await self._exchange(f"/compact {hint}", Boundary(None, self._services.emit))
        self._rest()
        if not result:
            return self._death("ended while compacting")
        if self._observer.compacted:
            return None
        # A failed compaction still ends in a result that says "success".
        said = as_str(result.get("result")) or self._observer.compaction_error or "no compaction was observed"
        return self._observer.failure(result | {"result": said})

    async def clear(self) -> bool:
        await self._stop_background()
        result: Record = {}
        before = self._observer.session
        with anyio.move_on_after(_START_SECONDS):
            result = await self._exchange("/clear", Boundary(None, self._services.emit))
        self._rest()
        self._anchor = self._observer.last_entry = ""
        # An older CLI does not name the command. A new session with no call to the model shows the same.
        anew = (
            result.get("num_turns") == 0 and not result.get("is_error") and self._observer.session != before
        )
        if result.get("local_command") != "clear" and not anew:
            return False
        self._meter.shrank()
        # The oldest go on counting.
        if not as_number(result.get("total_cost_usd")):
            self._meter.restart()
        return True

    async def rewind(self) -> events.Rewound:
        answer = await self._channel.ask(
            "rewind_conversation", target_message_uuid=self._anchor, last_seen_user_message_uuid=self._sent
        )
        if answer and answer.get("rewound"):
            self._anchor, self._observer.last_entry = "", self._before_anchor
            self._meter.shrank()
            return events.Rewound(in_place=True)
        why = f"refused ({as_str(answer.get('reason'))})" if answer else "does not offer"
        self._services.emit(
            events.Noticed(f"This claude {why} a rewind in place; falling back to a respawn.")
        )
        point = self._point(entry=self._before_anchor)
        return events.Rewound(in_place=False, resume=point if self._before_anchor else "")

    def bookmark(self) -> str:
        point = self._point(anchor=self._anchor, before_anchor=self._before_anchor)
        return point if self._observer.last_entry else ""

    def _point(self, **where: str) -> str:
        return json.dumps({"session": self._observer.session, "cost": self._meter.reported, **where})

    async def stand_by(self) -> bool:
        """Sizing its context loads much of what a first request needs.

        After the /clear the CLI reads CLAUDE.md and git only at the next prompt, so they are not stale then.
        """
        if self.capabilities().session_hooks:
            # The /clear would drop what a SessionStart hook gave it.
            return True
        await self._channel.ask("get_context_usage", detail="summary")
        return await self.clear()

    async def stop(self) -> None:
        self._dismissed.set()
        await self._launched.wait()
        if not self._gone.is_set():
            if self._result:
                self._channel.tell("interrupt", cancel_queued=True)
            self._channel.close_input()
            with anyio.move_on_after(0 if self._observer.background else 1):
                await self._channel.process.wait()
            await anyio.to_thread.run_sync(sweep, self._services.tag)
            self._kill()
        await self._gone.wait()
