"""The one entry to the rules: an input and the time go in; facts, effects and the next state come out."""

from collections import Counter
from typing import assert_never

from loopwarden.core import agenda, deadlines
from loopwarden.core.context.handover import HandoverStep
from loopwarden.core.forge import tending
from loopwarden.core.landing import final, queue
from loopwarden.core.landing.outcome import landed
from loopwarden.core.landing.steps import look_ahead
from loopwarden.core.model import inputs as i
from loopwarden.core.model.effects import Effect, Exit, Halt, Notify, RereadBeforeExit, Wake
from loopwarden.core.model.facts import Fact, RunEnded, Steered, TaskStarted, WaitEnded
from loopwarden.core.model.frozen import Frozen
from loopwarden.core.model.lane import Job, Lane
from loopwarden.core.model.plan import Task
from loopwarden.core.model.state import Deciding, State
from loopwarden.core.model.task import ACTIVE, FINISHED
from loopwarden.core.model.wording import clock_time
from loopwarden.core.observation import observe
from loopwarden.core.tasks import budget, cutoff, kept_checks, repairs, schedule
from loopwarden.core.tasks.commands import choose_judges, obey, reconfigure
from loopwarden.core.tasks.intake import take_in
from loopwarden.core.work import nodes
from loopwarden.core.workers import allowance
from loopwarden.core.workers.failures import REMEDIES, end_run


class Decision(Frozen):
    state: State
    """Its ledger is the old one with `facts` applied."""
    facts: tuple[Fact, ...]
    effects: tuple[Effect, ...]


def decide(state: State, given: i.Input, now: float) -> Decision:
    d = Deciding(state, now)
    for lane in d.state.lanes:
        if lane.job:
            budget.clock(d, lane.job, lane.worker, delayed=nodes.is_delayed(d, lane))
    _take(d, given)
    if d.state.running:
        _proceed(d)
    elif d.reschedule:
        schedule.survey(d)
    return Decision(d.state, tuple(d.facts), tuple(d.effects))


def _take(d: Deciding, given: i.Input) -> None:
    match given:
        case i.Began():
            _begin(d, given)
        case i.PlanRead(plan, version, age):
            take_in(d, plan, version, age)
        case i.RereadDone():
            d.state.drained = "yes" if d.state.drained == "looking" else "no"
        case i.Finished():
            if not tending.finish(d, given) and not queue.finish(d, given):
                agenda.finish(d, given)
        case i.Staged(number, outline):
            if job := d.state.lanes[number - 1].job:
                look_ahead(d, d.state.lanes[number - 1], job, outline)
        case i.Observed():
            observe(d, given)
        case i.CheckpointWritten(number):
            if worker := d.state.lanes[number - 1].worker:
                worker.context.unsaved_work = 0
        case i.Placed():
            nodes.placed(d, given)
        case i.Lost():
            nodes.lost(d, given)
        case i.Delayed():
            nodes.delayed(d, given)
        case i.NodeAccount():
            nodes.charged(d, given)
        case i.Woke():
            d.state.alarm = 0.0
        case i.ClockMoved(lead):
            budget.follow_wall(d, lead)
        case i.DraftsRead(spending):
            d.state.draft_spending = spending
        case i.Commanded():
            obey(d, given)
        case i.Reconfigured(settings, asked):
            reconfigure(d, settings)
            kept_checks.reconfigured(d, asked=asked)
        case i.ConfigurationSuspected(checks):
            kept_checks.configuration_suspected(d, checks)
        case i.Told(prefix, text):
            d.log(prefix, text)
        case i.Alerted():
            _alerted(d, given)
        case i.Ended(code, why, unread):
            if not unread:
                kept_checks.end_exposure(d)
            _end(d, code, why)
        case _:
            assert_never(given)


def _alerted(d: Deciding, alert: i.Alerted) -> None:
    d.log("GIT", f"Warning: {alert.text}.")
    for record in list(d.ledger.tasks.values()):
        concerned = record.id in alert.tasks and not record.gone_at if alert.tasks else record.state in ACTIVE
        if concerned and alert.grave:
            d.flag(record.key, alert.text)
        elif concerned:
            d.note(record.key, alert.text)


def _begin(d: Deciding, began: i.Began) -> None:
    """Reconcile the three truths: git says what landed, and the plan what is wanted."""
    d.add(began.run)
    for note in began.notes:
        d.log("RUN", note)
    repairs.retire(d)
    final.forget_interruption(d)
    for record in list(d.ledger.tasks.values()):
        if record.state == "landing" and record.key in began.landed:
            landed(d, record.key, " The last run died before it could record that.")
        elif record.state == "landing":
            d.move(record.key, "verifying")
    known = set(d.ledger.order)
    take_in(d, began.plan, 0, lost=began.lost)
    kept_checks.run_began(d, [key for key in d.ledger.order if key not in known])
    choose_judges(d)
    if (wait := d.ledger.wait) and wait.kind not in REMEDIES and wait.until > d.wall:
        d.log(
            "WAIT",
            f"The last run's wait still holds, until {clock_time(wait.until)}. {d.command('resume')} ends it.",
        )
    elif d.ledger.setbacks:
        d.add(WaitEnded(recovered=True))
    interrupted = {r.lane: r for r in d.ledger.tasks.values() if r.state in ACTIVE and not r.released}
    count = max([d.settings.git.lanes, *interrupted])
    d.state.lanes, d.state.running = tuple(Lane(number) for number in range(1, count + 1)), True
    for number, record in sorted(interrupted.items()):
        lane = d.state.lanes[number - 1]
        # One that has left the plan is only put away.
        task = d.state.tasks.get(record.key) or Task(record.id, record.title, "", 0)
        lane.job = Job(record.key, task, d.now, confirmed=record.cause == "user")
        lane.last_key = record.key
        d.move(record.key, record.state)
        d.log("TASK", f"Taking up {record.id} where the last run left it.", lane)
        if not d.settings.cluster.has_lanes:
            nodes.note_node(d, lane)
        cutoff.count(d, record.key)
    queue.restore(d)


def _proceed(d: Deciding) -> None:
    state = d.state
    allowance.end_due_wait(d)
    kept_checks.note_exposure(d)
    for lane in state.lanes:
        deadlines.keep_deadlines(d, lane)
    cutoff.mind(d)
    moving = True
    while moving:
        if d.reschedule:
            schedule.survey(d)
        moving = allowance.mind(d) | _mind_the_day(d) | _start_tasks(d) | final.start(d)
        for lane in state.lanes:
            moving |= agenda.advance(d, lane)
        moving |= queue.advance(d)
        moving |= d.reschedule
    if state.tending.on:
        tending.advance(d, plan_done=_plan_is_done(d))
    _maybe_finish(d)
    _set_alarm(d)


def _mind_the_day(d: Deciding) -> bool:
    state, frees_at = d.state, budget.day_frees_at(d)
    wanted = state.ready or any(lane.key for lane in state.lanes)
    spending = wanted or any(lane.at_work for lane in state.lanes)
    if bool(frees_at) != state.over_budget and (spending or not frees_at):
        state.over_budget = bool(frees_at)
        if not frees_at:
            d.log("BUDGET", "The last 24 hours are back under limits.day_usd. Going on.")
            return True
        spent, cap = budget.spent_today(d), d.settings.limits.day_usd
        text = f"${spent:.2f} spent in 24 hours, and limits.day_usd is ${cap:.2f}"
        text += f"{budget.way_past(d, 'limits.day_usd')}. No model is called until {clock_time(frees_at)}."
        d.log("BUDGET", text)
        d.do(Notify("wait", "", text))
        for lane in state.lanes:
            if lane.at_work:
                d.do(Halt(lane.number, "before"))
    # Claims already paid for are still checked and landed; then a run without --watch has nothing left to do.
    jobs = [lane.job for lane in state.lanes if lane.job]
    parked = all(not job.running and job.agenda and job.agenda[0].calls_model for job in jobs)
    if state.over_budget and wanted and parked and not state.queue and not state.watch and not state.stop:
        end_run(d, 1, f"the day's budget is spent (limits.day_usd){budget.way_past(d, 'limits.day_usd')}")
        return True
    return False


def _start_tasks(d: Deciding) -> bool:
    state = d.state
    idle = [lane for lane in state.lanes[: d.settings.git.lanes] if not lane.key]
    if not idle or not state.ready or state.stop or not budget.may_start(d):
        return False
    pairs = schedule.assignments(d, idle)
    for lane, key in pairs:
        if not cutoff.admits(d, key):
            continue
        confirmed = d.record(key).cause == "confirm"
        lane.job = Job(key, state.tasks[key], d.now, agenda=(HandoverStep(),), confirmed=confirmed)
        lane.last_key = key
        d.add(TaskStarted(key, lane.number, lane.job.task.text))
        d.log("TASK", f"Starting {lane.id}: {lane.job.task.title[:200]}", lane)
        nodes.note_node(d, lane)
        state.ready, state.queued = tuple(other for other in state.ready if other != key), state.queued - 1
        state.drained, state.worked = "no", True
        cutoff.count(d, key)
    return bool(pairs)


def _all_finished(d: Deciding) -> bool:
    required = (key for key in d.ledger.order if d.state.tasks[key].state != "optional")
    return all(d.record(key).state in FINISHED for key in required)


def _plan_is_done(d: Deciding) -> bool:
    busy = d.state.queue or d.state.ready or any(lane.key for lane in d.state.lanes)
    return not busy and _all_finished(d) and not final.shortfall(d)


def _tally(d: Deciding) -> tuple[int, str]:
    """The exit code that the tasks call for, and their count by state."""
    counts = Counter(
        "queued" if each.state in ACTIVE else each.state for each in map(d.record, d.ledger.order)
    )
    code = int(not _all_finished(d) or bool(final.shortfall(d) or tending.shortfall(d)))
    return code, ", ".join(f"{count} {state}" for state, count in sorted(counts.items())) or "no tasks"


def _on_the_branch(d: Deciding) -> str:
    if shortfall := final.shortfall(d) or tending.shortfall(d):
        return f", and {shortfall}"
    return ", and the branch is green" if d.state.judges_owed else ""


def _why_it_ends(d: Deciding) -> str:
    if d.state.turned_away:
        return f"{d.state.cut_off}{_on_the_branch(d)}"
    return f"{'nothing more can run' if _tally(d)[0] else 'every task is finished'}{_on_the_branch(d)}"


def _maybe_finish(d: Deciding) -> None:
    state = d.state
    if state.queue or any(lane.key for lane in state.lanes):
        return
    if state.stop:
        state.running = False
        d.do(Exit(2 if state.stop.code == 2 else _tally(d)[0], state.stop.why))
    elif state.ready:
        state.drained = "no"
    elif state.drained == "no":
        state.drained = "looking"
        d.do(RereadBeforeExit())
    elif state.drained == "yes" and (not state.watch or state.cut_off) and (what := tending.awaited(d)):
        if what != tending.UPDATE and d.once(f"awaiting {what}"):
            d.log("FORGE", f"No task can run. Waiting for {what}; {d.command('stop')} ends the run.")
    elif state.drained == "yes" and (not state.watch or state.cut_off):
        state.running = False
        d.do(Exit(_tally(d)[0], _why_it_ends(d)))
    elif state.drained == "yes" and (state.worked or d.once("watching")):
        d.once("watching")
        standing = f"{_tally(d)[1]}{_on_the_branch(d)}"
        d.log("RUN", f"Nothing more can run: {standing}. Watching the plan for new tasks.")
        if state.worked:
            d.do(Notify("finish", "", f"The queue is empty: {standing}."))
        state.worked = False


def _end(d: Deciding, code: int, why: str) -> None:
    d.state.running = False
    d.add(RunEnded(code, why))
    text = f"The run has ended: {why.rstrip('.')}. Tasks: {_tally(d)[1]}. Cost so far: ${d.ledger.usd:.2f}."
    if d.ledger.included_usd > 0:
        text += f" That is at list prices, and the subscription covers ${d.ledger.included_usd:.2f} of it."
    d.log("RUN", text)
    if d.state.worked or code:
        d.do(Notify("finish", "", text))
    if not code and d.ledger.steering and not d.state.watch:
        d.add(Steered(""))


def _set_alarm(d: Deciding) -> None:
    times = [at for lane in d.state.lanes for at in deadlines.next_deadline(d, lane)]
    if d.state.tending.on and not d.state.tending.ticket:
        times.append(d.state.tending.next_at)
    if d.ledger.checks_exposed_to:
        times.append(d.state.checks_exposed_until)
    by_wall = (d.ledger.wait.until if d.ledger.wait else 0.0, budget.day_frees_at(d), d.state.cutoff.until)
    times += [d.now + (at - d.wall) for at in by_wall]
    soonest = min((at for at in times if d.now < at < float("inf")), default=0.0)
    if soonest and (not d.state.alarm or soonest < d.state.alarm):
        d.state.alarm = soonest
        d.do(Wake(soonest))
