"""Whether a failure is a task's or the run's, and what it costs."""

import itertools

import pytest

from loopwarden.core.model import actions, inputs
from loopwarden.core.model import effects as fx
from loopwarden.core.model import events as ev
from loopwarden.core.model.facts import WorkerCrashed
from loopwarden.core.model.settings import Settings
from tests.support.rules import Rules, kind_of
from tests.support.samples import APART, ONE, TWO

SERIALS = itertools.count(1)
DEATH = ev.TurnEnd(failure=ev.Failure("died", "claude ended in mid-turn (exit 3)"))


def novel(_=None, words="Not like this"):
    return ev.TurnEnd(failure=ev.Failure("other", f"API Error: 400 {words} (req_0{next(SERIALS)}x)"))


def fail_until_at_rest(run, failure=novel, seconds=8):
    """The next task fails as often as it may. The call without the task is answered."""
    for _ in range(run.state.settings.limits.restarts + 1):
        run.wait(20)
        run.until("work")
        run.wait(seconds)
        run.see(ev.Measured(5))
        run.finish(failure())
        run.settle("work")


@pytest.mark.parametrize("kind", ["login", "billing", "spend", "cloud", "barred"])
def test_what_is_known_to_be_the_accounts_pauses_the_run_and_costs_nothing(kind):
    run = Rules(plan=APART)
    run.until("work")
    run.wait(50)
    run.finish(ev.TurnEnd(failure=ev.Failure(kind, "no")))
    assert "Paused: no." in run.seen(fx.Notify)[0].text and not run.pending and run.task().seconds == 0
    run.command("resume")
    assert run.end().code == 0 and run.task().attempts == 1 and not run.seen(WorkerCrashed)


def test_a_model_that_you_set_during_the_pause_is_the_one_that_goes_on():
    run = Rules(plan=ONE, worker={"model": "retired"})
    run.turn(failure=ev.Failure("model", "404"))
    run.settle()
    run.give(inputs.Reconfigured(Settings.model_validate({"worker": {"model": "current"}})))
    run.command("resume")
    assert run.end().code == 0 and [each.model for each in run.asked(actions.Spawn)] == ["retired", "current"]


def test_new_wording_that_a_call_without_the_task_meets_too_is_the_runs_until_the_outage_is_too_long():
    run = Rules(plan=TWO, limits={"outage": "15m"})
    run.results |= {"work": novel, actions.Review: novel}
    for pause in (60, 600, 600):
        run.settle()
        assert run.state.ledger.wait.until == run.now + pause and "no one task's doing" in run.log
        run.wait(pause)
    assert "limits.outage" in run.end().why and run.states() == ["running", "queued"]
    assert len(run.asked(actions.Spawn)) == 1 and not run.task().crashes
    assert {order.template for order in run.asked(actions.Review)} == {"probe"}


@pytest.mark.parametrize("restarts_between", [False, True])
def test_the_same_failure_on_two_tasks_is_the_runs_and_the_first_gets_everything_back(restarts_between):
    run = Rules(plan=APART, limits={"restarts": 2})
    run.results[actions.Shelve] = actions.Shelved("ref", "show")
    fail_until_at_rest(run)
    assert run.states() == ["failed", "running"] and run.task().seconds > 60
    if restarts_between:
        run.restart()
    run.turn(failure=novel().failure)
    run.settle()
    first = run.task()
    assert run.states() == ["queued", "running"] and run.state.ledger.wait.kind == "other"
    assert (first.crashes, first.attempts, first.seconds, first.shelf_resumes) == ((), 1, 28, True)
    for _ in range(4):
        run.wait(600)
        run.turn(failure=novel().failure)
        run.settle()
    assert not run.task("2").crashes and run.state.ledger.setbacks == 5
    run.command("resume")
    assert run.end().code == 0 and not run.state.ledger.shared


def test_different_failures_stay_each_tasks_own():
    run = Rules(plan=APART, limits={"restarts": 1})
    fail_until_at_rest(run)
    fail_until_at_rest(run, lambda: novel(words="Something else"))
    assert run.end().code == 1 and run.states() == ["failed", "failed"]


def test_a_task_that_is_seen_through_in_between_shows_that_the_account_works():
    run = Rules(plan=APART + "- [ ] Task 3: [P] Create c.txt\n", limits={"restarts": 1})
    fail_until_at_rest(run)
    run.until(actions.Land)
    fail_until_at_rest(run)
    assert run.end().code == 1 and run.states() == ["failed", "done", "failed"]


def test_a_task_that_you_skipped_is_not_brought_back():
    run = Rules(plan=APART, limits={"restarts": 1})
    fail_until_at_rest(run)
    run.command("skip", "1")
    run.turn(failure=novel().failure)
    run.settle()
    assert run.states() == ["skipped", "running"] and run.state.ledger.wait


def test_a_cli_that_dies_before_any_answer_is_the_runs_but_deaths_in_mid_work_are_not():
    run = Rules(plan=APART, git={"lanes": 2})
    run.results["work"] = DEATH
    run.settle()
    assert run.state.ledger.wait.kind == "died" and not run.task().crashes
    run = Rules(plan=APART, limits={"restarts": 1})
    for _ in "12":
        fail_until_at_rest(run, lambda: DEATH)
    assert run.end().code == 1 and run.states() == ["failed", "failed"]


def test_a_task_that_is_finished_in_another_lane_ends_the_pause():
    run = Rules(plan="- [ ] Edit a.py\n- [ ] Edit b.py\n- [ ] Edit c.py\n", git={"lanes": 3})
    for lane in (1, 2, 3):
        run.until("work", lane=lane)
    for lane in (1, 2):
        run.finish(DEATH, lane=lane)
    assert run.state.ledger.wait.kind == "died"
    began = run.now
    assert run.end().code == 0 and run.now - began < 60


def test_after_a_finished_task_the_next_pause_is_short_again():
    run = Rules(plan="- [ ] Edit a.py\n- [ ] Edit b.py\n- [ ] Edit c.py\n", git={"lanes": 3})
    for lane in (1, 2):
        run.until("work", lane=lane)
    for lane in (1, 2):
        run.finish(DEATH, lane=lane)
    run.wait(60)
    for lane in (1, 2, 3):
        run.until("work", lane=lane)
    run.finish(None, lane=3)
    for lane in (1, 2):
        run.finish(ev.TurnEnd(failure=ev.Failure("died", "claude could not start")), lane=lane)
    assert run.state.ledger.wait.until == run.now + 60 and run.state.ledger.wait.why.endswith("in 1m.")


def night_with(deadly, lanes):
    """Of eight tasks, the first `deadly` kill each worker at its start, and the others pass."""
    plan = "".join(f"- [ ] Task {number}: [P] Edit f{number}.py\n" for number in range(1, 9))
    run = Rules(plan=plan, git={"lanes": lanes}, limits={"outage": "3h"})
    while run.state.running:
        for lane in range(1, lanes + 1):
            run.settle("work", lane)
        turns = [order for order in run.pending if kind_of(order.action) == "work"]
        dying = [order for order in turns if int(order.action.prompt.fields["id"]) <= deadly]
        if dying:
            run.answer(dying[0], DEATH)
        elif run.pending:
            run.answer(run.pending[0])
        elif run.state.drained == "looking":
            run.give(inputs.RereadDone())
        else:
            run.wait(10)
    return run


@pytest.mark.parametrize(("lanes", "minutes"), [(1, 30), (2, 30), (3, 5), (4, 5)])
def test_two_tasks_that_each_cause_the_same_failure_do_not_hold_up_the_others(lanes, minutes):
    run = night_with(2, lanes)
    assert run.states() == ["failed"] * 2 + ["done"] * 6
    assert run.now - run.state.ledger.started_at < minutes * 60


@pytest.mark.parametrize("lanes", [1, 2, 4])
def test_a_failure_that_a_third_task_meets_too_stays_the_runs(lanes):
    run = night_with(8, lanes)
    assert "limits.outage" in run.seen(fx.Exit)[-1].why and not {"failed", "held"} & set(run.states())
    assert run.log.count("is queued again") <= 3


def test_a_reviewers_failure_is_judged_in_the_same_two_ways():
    run = Rules(plan=ONE, review={"enabled": True})
    run.results[actions.Review] = novel
    run.settle()
    assert run.state.ledger.wait and run.task().reviews == 0
    run = Rules(plan=APART, review={"enabled": True})
    run.results[actions.Review] = lambda order: ev.TurnEnd() if order.template == "probe" else novel()
    run.settle()
    assert run.states() == ["queued", "verifying"] and run.task().reviews == run.task("2").reviews == 0
    run.results[actions.Review] = ev.TurnEnd(reply=ev.Approved())
    run.command("resume")
    assert run.end().code == 0


@pytest.mark.parametrize(
    ("turn", "states"),
    [("work", ["held", "done"]), (actions.Review, ["held", "done"]), ("handshake", ["done", "done"])],
)
def test_a_refusal_holds_only_the_task_that_it_is_about(turn, states):
    run = Rules(plan=APART, review={"enabled": True}, context={"strategy": "B"})
    refusal = ev.TurnEnd(failure=ev.Failure("refusal", "the model gave a refusal"))
    run.until(turn)
    run.results["handshake"] = refusal
    run.finish(refusal)
    run.end()
    assert run.states() == states and "a refusal" in run.log and not run.seen(WorkerCrashed)
