"""Turns a headless worker's records into events, and remembers what the turn's end depends on."""

import time
from datetime import datetime

from loopwarden.agents.claude.allowance import from_event, refused_until
from loopwarden.agents.claude.boundary import Boundary, is_subagent
from loopwarden.agents.claude.failures import REFUSAL, classify, retried
from loopwarden.agents.claude.hooks import prompt_refusal
from loopwarden.agents.claude.meter import Meter
from loopwarden.agents.claude.usage import text_of
from loopwarden.agents.protocol import WorkerServices
from loopwarden.core.model.events import Failure, Forged, Progressed, SelfCompacted, ToolEnded
from loopwarden.formats.jsonl import Record, as_dict, as_dicts, as_number, as_str
from loopwarden.formats.signals import signals_in


class Observer:
    def __init__(self, services: WorkerServices, meter: Meter) -> None:
        self.boundary = Boundary(None, services.emit)
        self.session = ""
        self.last_entry = ""
        self.background: list[str] = []
        self.subagents_run = False
        self.has_news = False
        """A subagent has ended since the main agent last began to speak, so the CLI is about to wake it."""
        self.refusal: Failure | None = None
        self.compacted = False
        self.compaction_error = ""
        self._emit, self._meter = services.emit, meter
        self._error = self._speaking = self._said = ""
        self._resets_at = 0.0
        self._streaming: dict[str, Record] = {}
        self._progress_at = 0.0

    def begin(self, boundary: Boundary) -> None:
        self.boundary = boundary
        self._said = self._error = self.compaction_error = ""
        self.refusal, self.has_news = None, False
        self._resets_at, self.compacted = 0.0, False

    def came_to_rest(self, otherwise: str = "") -> None:
        """What the main agent last said closes its turn, unless something makes it go on."""
        if said := self._said or otherwise:
            self.boundary.closing.add(said)
        self._said = ""

    def _ran_out(self, stop_reason: object) -> None:
        if stop_reason == "max_tokens":
            self.boundary.closing.cut_off(self._said)
            self._said = ""

    def observe(self, record: Record) -> None:
        parent = as_str(record.get("parent_tool_use_id"))
        match record.get("type"):
            case "stream_event":
                self._partial(as_dict(record.get("event")), parent)
            case "assistant":
                self._assistant(record, parent)
            case "user":
                self._results(record)
            case "system":
                self._system(record)
            case "rate_limit_event":
                self._limits(as_dict(record.get("rate_limit_info")))

    def _limits(self, info: Record) -> None:
        allowance, self._resets_at = from_event(info), refused_until(info)
        if allowance.extra or info.get("status") != "rejected":
            self._meter.answered(allowance)
        elif allowance.windows:
            self._emit(allowance)

    def failure(self, result: Record) -> Failure:
        if result.get("stop_reason") == "refusal":
            return REFUSAL
        text = as_str(result.get("result")) or str(result.get("errors") or result.get("subtype"))
        error = "prompt_too_long" if result.get("terminal_reason") == "prompt_too_long" else self._error
        status = int(as_number(result.get("api_error_status")))
        return classify(error, status, text, datetime.now().astimezone(), self._resets_at)

    def _progress(self) -> None:
        if time.monotonic() - self._progress_at > 0.25:
            self._progress_at = time.monotonic()
            self._emit(Progressed())

    def _partial(self, event: Record, parent: str) -> None:
        # A ping counts, since a gateway may send nothing else while the model thinks.
        self._progress()
        if event.get("type") == "message_start":
            self._streaming[parent] = as_dict(event.get("message"))
            self.has_news = self.has_news and bool(parent)
        elif event.get("type") == "message_delta" and (message := self._streaming.pop(parent, None)):
            # Only this event has the final count of output tokens.
            final = {name: count for name, count in as_dict(event.get("usage")).items() if count}
            self._meter.message(message | {"usage": as_dict(message.get("usage")) | final}, main=not parent)
            if not parent:
                self._ran_out(as_dict(event.get("delta")).get("stop_reason"))

    def _assistant(self, record: Record, parent: str) -> None:
        message = as_dict(record.get("message"))
        text = text_of(message.get("content"))
        self._progress()
        self._meter.message(message, main=not parent)
        if parent:
            for signal in signals_in(text):
                self._emit(Forged(signal, "a subagent's text"))
        elif record.get("error") or message.get("model") == "<synthetic>":
            self._error = as_str(record.get("error"))
        else:
            if message.get("id") != self._speaking:
                self._speaking, self._said = as_str(message.get("id")), ""
            self.last_entry = as_str(record.get("uuid"))
            calls_tool = any(block.get("type") == "tool_use" for block in as_dicts(message.get("content")))
            self._said = "" if calls_tool else "\n".join(filter(None, (self._said, text)))[-100_000:]
            self._ran_out(message.get("stop_reason"))

    def _results(self, record: Record) -> None:
        for block in as_dicts(as_dict(record.get("message")).get("content")):
            # A refused call gets no after-tool hook of its own.
            if block.get("is_error") and self.boundary.running.pop(as_str(block.get("tool_use_id")), None):
                self._emit(ToolEnded(as_str(block.get("tool_use_id"))))

    def _system(self, record: Record) -> None:
        match record.get("subtype"):
            case "init":
                self.session = as_str(record.get("session_id"))
            case "background_tasks_changed":
                self.background = [as_str(task.get("task_id")) for task in as_dicts(record.get("tasks"))]
                ran = self.subagents_run
                self.subagents_run = any(map(is_subagent, as_dicts(record.get("tasks"))))
                self.has_news = self.has_news or (ran and not self.subagents_run)
            case "informational":
                self.refusal = self.refusal or prompt_refusal(record)
            case "permission_denied":
                if call := self.boundary.running.get(as_str(record.get("tool_use_id"))):
                    self.boundary.denied(call, as_str(record.get("message")))
            case "api_retry":
                error, status = as_str(record.get("error")), int(as_number(record.get("error_status")))
                self._emit(retried(error, status, int(as_number(record.get("attempt")))))
            case "status" if record.get("compact_result") == "failed":
                self.compaction_error = as_str(record.get("compact_error")) or "the CLI reported a failure"
            case "compact_boundary":
                self.compacted = True
                self._meter.shrank()
                details = as_dict(record.get("compact_metadata"))
                if details.get("trigger") != "manual":
                    self._emit(SelfCompacted(int(as_number(details.get("pre_tokens")))))
