"""The cost benchmark's prices: cache writes, reads and expiry, and the clock that it bills on."""

import pytest

from benchmarks.cost import bill
from benchmarks.cost_pricing import ATTRIBUTION, LOOKBACK, Cache, prefixes
from benchmarks.cost_worker import Call


def block(text, ttl=None):
    control = {"cache_control": {"type": "ephemeral"} | ({"ttl": ttl} if ttl else {})}
    return {"type": "text", "text": text * 5000} | ({} if ttl is None else control)


def request(*turns, ttl="", system="s", model="m", session="1"):
    """As the CLI sends it: one breakpoint after the system prompt, and one after the last turn."""
    contents = [*(block(turn) for turn in turns[:-1]), block(turns[-1], ttl)]
    return prefixes(
        {
            "model": model,
            "system": [{"type": "text", "text": ATTRIBUTION + session}, block(system, ttl)],
            "messages": [{"role": "user", "content": [content]} for content in contents],
        }
    )


def cost(request, blocks_read, write=1.25):
    read = request[blocks_read - 1].tokens if blocks_read else 0
    return pytest.approx(read * 0.1 + (request[-1].tokens - read) * write)


def after_one_call(**options):
    cache, first = Cache(), request("a", **options)
    cache.price(first, 0)
    return cache


def test_a_first_request_is_written_and_the_next_reads_it():
    cache, first, second = Cache(), request("a"), request("a", "b")
    assert cache.price(first, 0) == cost(first, 0)
    assert cache.price(second, 10) == cost(second, 2)


def test_another_session_shares_only_the_system_prompt():
    other = request("z", session="2")
    assert after_one_call().price(other, 10) == cost(other, 1)


@pytest.mark.parametrize("change", [{"system": "t"}, {"model": "n"}])
def test_an_early_difference_spoils_all_that_follows(change):
    other = request("a", **change)
    assert after_one_call().price(other, 10) == cost(other, 0)


@pytest.mark.parametrize(
    ("ttl", "seconds", "blocks_read", "write"),
    [("", 299, 2, 1.25), ("", 301, 0, 1.25), ("1h", 3599, 2, 2), ("1h", 3601, 0, 2)],
)
def test_an_entry_lives_as_long_as_its_ttl(ttl, seconds, blocks_read, write):
    second = request("a", "b", ttl=ttl)
    assert after_one_call(ttl=ttl).price(second, seconds) == cost(second, blocks_read, write)


def test_a_read_renews_an_entry():
    cache, branch = after_one_call(), request("a", "c")
    cache.price(request("a", "b"), 200)
    assert cache.price(branch, 400) == cost(branch, 2)


def test_only_a_breakpoint_leaves_an_entry():
    cache, branch = Cache(), request("a", "c")
    cache.price(request("a", "b"), 0)
    assert cache.price(branch, 10) == cost(branch, 1)


@pytest.mark.parametrize(("added", "blocks_read"), [(LOOKBACK - 1, 2), (LOOKBACK, 1)])
def test_an_entry_too_far_before_a_breakpoint_is_missed(added, blocks_read):
    long = request("a", *"b" * added)
    assert after_one_call().price(long, 10) == cost(long, blocks_read)


def test_what_follows_the_last_breakpoint_is_plain_input():
    sent = prefixes({"model": "m", "messages": [{"role": "user", "content": [block("a", ""), block("b")]}]})
    assert Cache().price(sent, 0) == sent[0].tokens * 1.25 + sent[1].tokens - sent[0].tokens


def test_a_string_is_the_same_as_its_text_block():
    def sent(content):
        return prefixes({"model": "m", "messages": [{"role": "user", "content": content}]})

    assert sent("hello") == sent([{"type": "text", "text": "hello"}])


@pytest.mark.parametrize(("gap", "blocks_read"), [(30, 1), (600, 0)])
def test_long_checks_expire_the_cache_for_the_next_task_but_not_for_the_handshake(gap, blocks_read):
    claim, handshake, fresh = request("a"), request("a", "b"), request("z")
    calls = [Call("work", claim, False, True), Call("handshake", handshake, False, False)]
    costs = bill([*calls, Call("work", fresh, False, False)], gap)
    assert costs["handshake"] == cost(handshake, 2)
    assert costs["work"] - claim[-1].tokens * 1.25 == cost(fresh, blocks_read)
