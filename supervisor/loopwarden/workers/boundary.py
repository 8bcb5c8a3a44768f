"""Our answers to the CLI's tool and compaction hooks during one turn."""

import json
from collections.abc import Callable

from loopwarden.core.events import Event, Forged, ToolEnded, ToolStarted, Urgency
from loopwarden.formats.hooks import tool_started
from loopwarden.formats.signals import signals_in
from loopwarden.formats.stream import Record, table, tables, words
from loopwarden.workers.protocol import Turn

AFTER_TOOL = ("PostToolUse", "PostToolUseFailure", "PostToolBatch")
HOOKS = ("PreToolUse", *AFTER_TOOL, "PreCompact", "Stop")
STOP: Record = {"continue": False, "stopReason": "Stopped by loopwarden."}
_READING = ("Read", "Grep", "Glob")
_RANK = {None: 0, "boundary": 1, "before": 2, "now": 3}


class Boundary:
    """With no turn, the worker acts unasked (a background task woke it) and may change nothing."""

    def __init__(self, turn: Turn | None, emit: Callable[[Event], None]) -> None:
        self.turn = turn
        self.urgency: Urgency | None = None
        self.halted = False
        self.whispers: list[str] = []
        self.running: dict[str, ToolStarted] = {}
        self._emit = emit

    def halt(self, urgency: Urgency) -> None:
        if _RANK[urgency] > _RANK[self.urgency]:
            self.urgency = urgency

    def before_tool(self, payload: Record) -> Record:
        call = tool_started(payload)
        if self.turn is None or self.urgency in ("before", "now"):
            self.halted = True
            return STOP | _permission(
                "deny", "The supervisor has paused this work. Wait for its next message."
            )
        if self.turn.purpose == "handshake":
            return _permission("deny", "Use no tool now: answer the CLEAR-SAFE message in text.")
        if self.turn.purpose == "review" and call.name not in _READING:
            # A reviewer's mode refuses whatever writes, but the user's own allow rules would still apply.
            return _permission("deny", "A review only reads files.")
        self.running[call.id] = call
        self._emit(call)
        command = words(table(payload.get("tool_input")).get("command")).strip()
        if call.name == "Bash" and command in self.turn.allow:
            return _permission("allow", "This is one of the task's checks.")
        return {}

    def tool_ended(self, payload: Record) -> int:
        """Report the calls that an after-tool hook closes. Returns the characters that they added."""
        added = 0
        for result in tables(payload.get("tool_calls")) or [payload]:
            if call := self.running.pop(words(result.get("tool_use_id")), None):
                text = _shown(call, result.get("tool_response") or result.get("error"))
                for signal in signals_in(text):
                    self._emit(Forged(signal, f"{call.name} {call.detail}"[:200]))
                size = 0 if payload.get("agent_id") else len(text)
                added += size
                self._emit(ToolEnded(call.id, size))
        return added

    def after_tool(self, payload: Record) -> Record:
        """Stop the turn here, or pass on the whispers. A subagent is left to finish."""
        if payload.get("agent_id"):
            return {}
        if self.urgency or self.turn is None:
            self.halted = True
            return STOP
        if not self.whispers:
            return {}
        note, self.whispers = "\n\n".join(self.whispers), []
        return {
            "hookSpecificOutput": {"hookEventName": payload.get("hook_event_name"), "additionalContext": note}
        }

    def before_compaction(self, payload: Record) -> Record:
        """The CLI's own compaction waits while we save, which is the point of saving."""
        saving = self.turn is not None and self.turn.purpose in ("save", "handshake", "command")
        if saving and payload.get("trigger") == "auto":
            return {"decision": "block", "reason": "loopwarden is saving a checkpoint first."}
        return {}


def _permission(decision: str, reason: str) -> Record:
    verdict = {
        "hookEventName": "PreToolUse",
        "permissionDecision": decision,
        "permissionDecisionReason": reason,
    }
    return {"hookSpecificOutput": verdict}


def _shown(call: ToolStarted, response: object) -> str:
    """About what the model sees of a result. An edit's holds the whole file, and an image's its bytes."""
    if (call.path and call.name != "Read") or table(response).get("type") in ("image", "pdf"):
        return ""
    return words(response) or json.dumps(response, ensure_ascii=False)
