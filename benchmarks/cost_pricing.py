"""Prices Messages API requests under prompt caching, in multiples of one plain input token."""

import hashlib
import json
from dataclasses import dataclass

READ = 0.1
# For each ttl, the seconds that an entry lives and the price of writing it.
TTLS = {"5m": (300, 1.25), "1h": (3600, 2.0)}
# The API looks for an earlier entry at this many blocks, counting back from each breakpoint.
LOOKBACK = 20
# The CLI's attribution line differs between conversations. Hashing it would charge every fresh
# worker for the system prompt, which would flatter the strategies that keep one.
ATTRIBUTION = "x-anthropic-billing-header:"


@dataclass(frozen=True, slots=True)
class Prefix:
    """A request up to the end of one block. It has a ttl if that block is a breakpoint."""

    key: bytes
    tokens: int
    ttl: str


def _listed(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _blocks(body):
    yield from (("tool", tool) for tool in body.get("tools", ()))
    for block in _listed(body.get("system")):
        if not block["text"].startswith(ATTRIBUTION):
            yield "system", block
    for message in body["messages"]:
        yield from ((message["role"], block) for block in _listed(message["content"]))


def prefixes(body):
    digest, characters, found = hashlib.sha256(body["model"].encode()), 0, []
    for role, block in _blocks(body):
        # The marker moves from call to call, and is no part of the content.
        text = json.dumps({name: block[name] for name in block if name != "cache_control"}, sort_keys=True)
        digest.update(f"{role}{text}".encode())
        characters += len(text)
        marker = block.get("cache_control")
        found.append(Prefix(digest.digest(), characters // 4, marker.get("ttl", "5m") if marker else ""))
    return found


class Cache:
    """One account's cache: every process that sends the same prefix shares its entry."""

    def __init__(self):
        self._entries = {}

    def price(self, request, now):
        """What `request`, a list of prefixes, costs at `now`. It is then cached at its breakpoints."""
        marks = [index for index, prefix in enumerate(request) if prefix.ttl]
        reachable = (prefix for mark in marks for prefix in request[max(0, mark + 1 - LOOKBACK) : mark + 1])
        hits = [prefix for prefix in reachable if self._alive(prefix, now)]
        paid = 0
        if hit := max(hits, key=lambda prefix: prefix.tokens, default=None):
            paid = hit.tokens
            self._entries[hit.key] = (now, self._entries[hit.key][1])
        cost = paid * READ
        for prefix in (request[mark] for mark in marks):
            life, rate = TTLS[prefix.ttl]
            if prefix.tokens > paid:
                cost, paid = cost + (prefix.tokens - paid) * rate, prefix.tokens
            if prefix is not hit:
                self._entries[prefix.key] = (now, life)
        return cost + request[-1].tokens - paid

    def _alive(self, prefix, now):
        entry = self._entries.get(prefix.key)
        return entry is not None and now - entry[0] <= entry[1]
