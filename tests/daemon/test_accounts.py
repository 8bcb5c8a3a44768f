"""Subscriptions and failing accounts, as the real CLI reports them."""

import json
import time
from dataclasses import replace

import pytest
from rich.console import Console

from loopwarden.core.model.facts import ContextMeasured, WaitBegan, WorkerCrashed
from loopwarden.host.store.places import RunFolder
from loopwarden.rehearsal.messages import done, error, read, say, subscription, write
from loopwarden.views.status import read_status
from loopwarden.views.text.live import screen
from tests.support.accounts import DAY, TOKEN, subscribe
from tests.support.samples import APART, DRIVERS, ONE, TWO
from tests.support.world import create_named_file, until


def waiting(world, kind):
    until(lambda: world.log() and kind in [wait.kind for wait in world.facts(WaitBegan)], what=kind)
    return world.facts(WaitBegan)[-1]


def with_headers(world, headers):
    """`headers` gives those of the answer to the call with this number."""
    script = world.api.script
    world.api.script = lambda request: replace(script(request), headers=headers(len(world.requests())))


def slowly(request):
    yield write(f"{request.folder}/draft.txt", "kept")
    yield read(f"{request.folder}/draft.txt")
    yield from create_named_file(request)


@pytest.mark.parametrize("driver", DRIVERS)
def test_extra_usage_stops_at_the_next_boundary_is_shown_everywhere_and_a_reload_lifts_that(world, driver):
    notices, now = world.scratch / "notices", time.time()
    config = f'[worker]\ndriver = "{driver}"\n[notify]\ncommand = "cat >> {notices}"\non = "wait"\n'
    config += "[limits]\nextra_usage = false\n"
    subscribe(world)
    world.repository(ONE, config)
    world.script(slowly)
    weekly = (91, now + 3 * DAY)
    with_headers(world, lambda call: subscription((100 if call > 1 else 99, now + 3600), weekly, extra=True))
    run = world.spawn("run")
    assert waiting(world, "extra_usage").until == int(now + 3600) + 2
    until(lambda: world.status()["workers"][0]["state"] == "idle")
    status = world.status()
    assert len(world.requests()) == 2 and status["state"] == "waiting"
    assert (status["account"]["kind"], status["account"]["extra_usage"]) == ("subscription", True)
    windows = [(each["name"], each["percent"], each["resets_at"]) for each in status["account"]["windows"]]
    assert windows == [("five-hour", 100, int(now + 3600)), ("weekly", 91, int(weekly[1]))]
    assert 0 < status["billed_usd"] < status["cost_usd"]
    frame = screen(Console(width=120), read_status(RunFolder.at(world.state)))
    assert any(line.plain.startswith("extra usage") and "weekly 91%" in line.plain for line in frame)

    # The CLI says nothing of a state that has not changed, and it must hold all the same.
    world.cli("resume", code=0)
    until(lambda: len(world.facts(WaitBegan)) == 2 and world.status()["workers"][0]["state"] == "idle")
    assert len(world.requests()) == 3

    world.write("loopwarden.toml", config.replace("false", "true"))
    world.cli("reload", code=0)
    assert run.wait(60) == 0 and world.attempts() == [1] and "draft.txt" in world.changed()
    assert len({request.session for request in world.requests()}) == 1
    told = [json.loads(line)["message"] for line in notices.read_text().splitlines()]
    assert len(told) == 4 and sum("91% used" in text for text in told) == 2
    world.cli("report", "--html", page := world.scratch / "page.html", code=0)
    commands = (["status"], ["report"], ["report", "--last", "--markdown"])
    for text in (page.read_text(), *(world.cli(*command, code=0).stdout for command in commands)):
        assert all(
            words in text for words in ("Claude subscription", "weekly window", "billed", "list prices")
        )
        assert TOKEN not in text


def test_the_quota_holds_the_next_task_and_an_overload_during_extra_usage_is_a_short_backoff(world):
    subscribe(world)
    world.env["CLAUDE_CODE_MAX_RETRIES"] = "0"
    world.repository(TWO, '[limits]\nquota = 80\nbackoff = "100ms"\n')
    week, script = int(time.time()) + 3 * DAY, world.api.script
    with_headers(world, lambda _: subscription((81, week - DAY), (5, week)))
    run = world.spawn("run")
    assert waiting(world, "quota").until == week - DAY + 2
    assert world.states() == {"1": "done", "2": "queued"} and len(world.requests()) == 2
    world.api.script = lambda request: error(529) if len(world.requests()) == 5 else script(request)
    with_headers(world, lambda _: subscription((1, week), (100, week), extra=True))
    world.write("loopwarden.toml", '[limits]\nbackoff = "100ms"\n')
    world.cli("reload", code=0)
    assert run.wait(60) == 0 and world.attempts() == [1, 1]
    assert [(wait.kind, wait.for_reset) for wait in world.facts(WaitBegan)[1:]] == [("overload", False)]
    assert world.log().count("billed as extra usage") == 1


def test_a_failing_account_pauses_the_run_whatever_its_wording_and_the_work_goes_on_in_its_context(world):
    world.repository(TWO)
    working = world.api.script
    world.api.script = lambda _: error(400, "You have reached your specified API usage limits.")
    run = world.spawn("run")
    assert "Raise the account's spending limit" in waiting(world, "spend").why
    world.api.script = lambda _: error(400, f"Contract {time.time_ns()} has lapsed.")
    world.cli("resume", code=0)
    assert "has lapsed" in waiting(world, "other").why
    assert "a.txt" not in world.requests()[-1].text and world.states() == {"1": "running", "2": "queued"}
    world.api.script = working
    world.cli("resume", code=0)
    assert run.wait(60) == 0 and world.attempts() == [1, 1] and not world.facts(WorkerCrashed)


def test_a_task_that_failed_of_what_the_next_meets_too_comes_back_with_its_work(world):
    world.repository(APART, "[limits]\nrestarts = 1\nbackoff = 0\n")
    working = world.api.script

    def api(request):
        if len(world.requests()) == 1:
            return write(f"{request.folder}/draft.txt", "kept")
        return error(400, "No tasks today.") if request.task else say("Yes")

    world.api.script = api
    run = world.spawn("run")
    waiting(world, "other")
    assert list(world.states().values()) == ["queued", "running"]
    world.api.script = working
    world.cli("resume", code=0)
    assert run.wait(60) == 0 and world.attempts() == [1, 1]
    assert world.changed() == ["a.txt", "b.txt", "draft.txt"]


def test_lapsed_cloud_credentials_pause_the_run(world):
    del world.env["ANTHROPIC_API_KEY"]
    world.env |= {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_REGION": "us-east-1"}
    world.env |= {"ANTHROPIC_BEDROCK_BASE_URL": world.api.url, "AWS_EC2_METADATA_DISABLED": "true"}
    world.repository(ONE)
    world.spawn("run")
    assert "Renew your cloud provider's credentials" in waiting(world, "cloud").why
    assert "Amazon Bedrock" in world.log() and not world.facts(WorkerCrashed)


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_size_that_comes_at_a_messages_end_is_seen_and_a_refusal_holds_its_task(world, driver):
    def worker(request):
        yield write(f"{request.folder}/a.txt", "a", tokens=120_000, late_usage=True)
        while True:
            yield replace(done(), stop_reason="refusal")

    world.repository(ONE, f'[worker]\ndriver = "{driver}"\n')
    world.script(worker)
    world.run(code=1)
    assert 120_000 in [fact.tokens for fact in world.facts(ContextMeasured)]
    (task,) = world.status()["tasks"]
    assert task["state"] == "held" and "a refusal" in task["why"] and world.workers_started() == 1
