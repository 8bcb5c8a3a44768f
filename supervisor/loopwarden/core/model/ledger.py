"""The state that survives a restart: nothing but the stored facts, applied in order."""

from dataclasses import replace
from typing import NamedTuple, assert_never

from rpds import HashTrieMap

from loopwarden.core.model import facts as f
from loopwarden.core.model.task import ACTIVE, Denial, Origin, Part, Question, TaskRecord, Waiting

DAY = 86400
# The waits that the owner's own limits call for, named after them. They are no trouble with the API.
HOLDS = ("extra_usage", "quota")
_BUCKET = 600
_KEPT_NOTES = 30
_KEPT_REMARKS = 200
_KEPT_PASSES = 200
_KEPT_STRIKES = 200


class Ledger(NamedTuple):
    tasks: "HashTrieMap[str, TaskRecord]" = HashTrieMap()
    order: tuple[str, ...] = ()
    run: f.RunStarted | None = None
    started_at: float = 0.0
    ended: f.RunEnded | None = None
    ended_at: float = 0.0
    usd: float = 0.0
    spending: tuple[tuple[float, float], ...] = ()
    """Dollars of the last day in ten-minute buckets, each with the time at which it stops counting."""
    wait: f.WaitBegan | None = None
    setbacks: int = 0
    troubled_since: float = 0.0
    steering: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    handed_on: tuple[str, ...] = ()
    """What workers held beyond their finished tasks, and would not see dropped."""
    baseline: str = ""
    passed: tuple[f.ChecksPassed, ...] = ()
    """Only in this run, or one that died: by the next, the machine may have changed."""
    listed_checks: tuple[tuple[str, str], ...] = ()
    kept_checks: tuple[tuple[str, str], ...] = ()
    checks_exposed_to: str = ""
    repairs: tuple[str, ...] = ()
    """Their keys, oldest first."""
    rounds: tuple[Origin, ...] = ()
    """The repairs that were made since the last new work landed."""
    judges: tuple[f.Judge, ...] = ()
    judgements: tuple[f.BranchJudged, ...] = ()
    """Each judge's last word on the branch as it stands."""
    approvals: tuple[f.BranchJudged, ...] = ()
    """Each judge's last pass, however much has landed since."""
    request: f.RequestChanged | None = None
    heard: frozenset[str] = frozenset()
    posted: frozenset[str] = frozenset()
    comment_repairs: int = 0
    """For the present request."""
    ci: f.CiJudged | None = None
    check_times: "HashTrieMap[str, float]" = HashTrieMap()
    """The longest that each slow check has taken, in any run."""
    payer: f.Payer = f.Payer()
    allowance: f.AllowanceRead | None = None
    included_usd: float = 0.0
    """The part of `usd` that a subscription paid for."""
    strikes: tuple[f.FailureNoted, ...] = ()
    """Since a worker, or for a reviewer's failure a reviewer, last saw a task through."""
    shared: f.FailureNoted | None = None
    """One that has been found in that time to be the run's."""
    sharers: frozenset[str] = frozenset()
    """The tasks that have met it."""
    epoch: int = 0
    """Of the last placement on a node."""

    @property
    def standing(self) -> tuple[str, ...]:
        """The notes that every fresh context is given."""
        return self.constraints + self.handed_on


def apply(ledger: Ledger, fact: f.Fact, at: float) -> Ledger:
    if isinstance(fact, f.History):
        return ledger
    if isinstance(fact, f.RunFact):
        return _to_run(ledger, fact, at)
    record = ledger.tasks.get(fact.key) or TaskRecord(fact.key)
    if isinstance(fact, f.TaskExcused):
        return _excused(ledger, record, fact.signature)
    ledger = _with_strikes(ledger, fact)
    if isinstance(fact, f.Spent) and fact.usd:
        ledger = ledger._replace(usd=ledger.usd + fact.usd, spending=_spend(ledger, fact.usd, at))
        ledger = ledger._replace(included_usd=ledger.included_usd + fact.usd * fact.included)
    elif isinstance(fact, f.TaskLanded | f.TaskLandedInPart) and record.claim:
        constraints = _joined(ledger.constraints, record.claim.carryover)[-_KEPT_NOTES:]
        rounds = _rounds_after(ledger, record)
        ledger = ledger._replace(constraints=constraints, judgements=(), rounds=rounds)
    elif isinstance(fact, f.RepairAdded):
        rounds = (*ledger.rounds, fact.repair.origin)
        ledger = ledger._replace(repairs=(*ledger.repairs, fact.key), rounds=rounds)
        if fact.repair.origin == "comment":
            ledger = ledger._replace(comment_repairs=ledger.comment_repairs + 1)
    elif isinstance(fact, f.CarryoverAdded) and not record.base:
        ledger = ledger._replace(handed_on=_joined(ledger.handed_on, fact.items)[-_KEPT_NOTES:])
    return ledger._replace(tasks=ledger.tasks.insert(fact.key, _to_task(record, fact, at)))


def _with_strikes(ledger: Ledger, fact: f.TaskFact) -> Ledger:
    match fact:
        case f.FailureNoted():
            return ledger._replace(strikes=(*ledger.strikes, fact)[-_KEPT_STRIKES:])
        case f.TaskRetried(key):
            return ledger._replace(strikes=tuple(each for each in ledger.strikes if each.key != key))
        case f.TaskClaimed():
            shared = ledger.shared if ledger.shared and ledger.shared.review else None
            return ledger._replace(
                strikes=tuple(each for each in ledger.strikes if each.review), shared=shared
            )
        case f.TaskLanded() | f.TaskLandedInPart():
            shared = ledger.shared if ledger.shared and not ledger.shared.review else None
            strikes = tuple(each for each in ledger.strikes if not each.review)
            return ledger._replace(strikes=strikes, shared=shared)
    return ledger


def _excused(ledger: Ledger, task: TaskRecord, signature: str) -> Ledger:
    own = [each for each in ledger.strikes if (each.key, each.signature) == (task.key, signature)]
    rounds = sum(each.review for each in own)
    task = task._replace(
        excused=task.excused | {signature},
        crashes=task.crashes[: max(len(task.crashes) - (len(own) - rounds), 0)],
        reviews=max(task.reviews - rounds, 0),
        seconds=min(task.seconds, own[0].seconds),
    )
    strikes = tuple(each for each in ledger.strikes if each not in own)
    known = ledger.shared is not None and ledger.shared.signature == signature
    sharers = ledger.sharers if known else frozenset()
    tasks = ledger.tasks.insert(task.key, task)
    return ledger._replace(tasks=tasks, strikes=strikes, shared=own[-1], sharers=sharers | {task.key})


def _rounds_after(ledger: Ledger, landed: TaskRecord) -> tuple[Origin, ...]:
    """What a person asked for is new work, and may need repairs of its own. To reject a repair asks for none."""
    if not landed.repair or landed.repair.origin == "comment":
        return ()
    if landed.repair.origin != "revert":
        return ledger.rounds
    rejected = ledger.tasks[landed.repair.target].repair
    return (*ledger.rounds, rejected.origin) if rejected else ()


def _spend(ledger: Ledger, usd: float, at: float) -> tuple[tuple[float, float], ...]:
    buckets = {expiry: spent for expiry, spent in ledger.spending if expiry > at}
    expiry = (at // _BUCKET + 1) * _BUCKET + DAY
    return tuple((buckets | {expiry: buckets.get(expiry, 0.0) + usd}).items())


def _to_run(ledger: Ledger, fact: f.RunFact, at: float) -> Ledger:
    match fact:
        case f.RunStarted():
            if not ledger.run or ledger.run.payer != fact.payer:
                ledger = ledger._replace(payer=fact.payer, allowance=None)
            return ledger._replace(run=fact, started_at=at, ended=None)
        case f.AllowanceRead():
            # Only a subscription has windows, whatever the login's status seemed to say.
            if ledger.payer.kind not in ("subscription", "mixed"):
                ledger = ledger._replace(payer=f.Payer("subscription", "a Claude subscription"))
            return ledger._replace(allowance=fact)
        case f.RunEnded():
            return ledger._replace(ended=fact, ended_at=at, passed=())
        case f.PayerLearned(payer):
            return ledger._replace(payer=payer)
        case f.LanePlaced(_, _, epoch):
            return ledger._replace(epoch=epoch)
        case f.PlanOrdered(keys):
            return ledger._replace(order=keys)
        case f.WaitBegan() if fact.kind in HOLDS:
            return ledger._replace(wait=fact, setbacks=0, troubled_since=0.0)
        case f.WaitBegan():
            since = fact.until if fact.for_reset else ledger.troubled_since or at
            return ledger._replace(wait=fact, setbacks=ledger.setbacks + 1, troubled_since=since)
        case f.WaitEnded(True) if ledger.wait and ledger.wait.kind in HOLDS:
            # The owner says that things have changed, and the next call will tell.
            return ledger._replace(wait=None, allowance=None)
        case f.WaitEnded(recovered):
            ledger = ledger._replace(wait=None)
            return ledger._replace(setbacks=0, troubled_since=0.0) if recovered else ledger
        case f.ClockJumped(seconds):
            return after_jump(ledger, seconds)
        case f.Steered(text):
            return ledger._replace(steering=(*ledger.steering, text)[-_KEPT_NOTES:] if text else ())
        case f.BaselineChecked(failure):
            return ledger._replace(baseline=failure)
        case f.ChecksListed(checks):
            return ledger._replace(listed_checks=checks)
        case f.ChecksKept(checks):
            return ledger._replace(kept_checks=checks)
        case f.CheckTimed(command, seconds):
            return ledger._replace(check_times=ledger.check_times.insert(command, seconds))
        case f.ChecksExposed(key):
            return ledger._replace(checks_exposed_to=key)
        case f.ChecksPassed(tree):
            return ledger._replace(passed=(*ledger.passed, fact)[-_KEPT_PASSES:] if tree else ())
        case f.RequestChanged(number):
            same = ledger.request is not None and ledger.request.number == number
            return ledger._replace(request=fact) if same else _new_request(ledger, fact)
        case f.CommentHeard(id_, post):
            return ledger._replace(heard=ledger.heard | {id_}, posted=ledger.posted | {post})
        case f.CiJudged():
            return ledger._replace(ci=fact)
        case f.JudgesChosen(judges):
            return ledger._replace(judges=judges)
        case f.BranchJudged():
            approvals = ledger.approvals if fact.fault else _latest(ledger.approvals, fact)
            return ledger._replace(judgements=_latest(ledger.judgements, fact), approvals=approvals)
    assert_never(fact)


def _new_request(ledger: Ledger, request: f.RequestChanged) -> Ledger:
    """A question that is still open is asked again there, and no reply is."""
    replies = frozenset(key for key in ledger.posted if key.startswith("reply-"))
    return ledger._replace(request=request, heard=frozenset(), posted=replies, comment_repairs=0, ci=None)


def _latest(known: tuple[f.BranchJudged, ...], new: f.BranchJudged) -> tuple[f.BranchJudged, ...]:
    return (*(old for old in known if old.judge != new.judge), new)


def after_jump(ledger: Ledger, seconds: float) -> Ledger:
    """A reset and the day's spending are times of the world, and stay."""
    for task in [task for task in ledger.tasks.values() if task.crashes and not task.landed]:
        moved = task._replace(crashes=tuple(at + seconds for at in task.crashes))
        ledger = ledger._replace(tasks=ledger.tasks.insert(task.key, moved))
    wait = ledger.wait
    if not ledger.setbacks or (wait and wait.for_reset):
        return ledger
    wait = wait and replace(wait, until=wait.until + seconds)
    return ledger._replace(wait=wait, troubled_since=ledger.troubled_since + seconds)


def _to_task(task: TaskRecord, fact: f.TaskFact, at: float) -> TaskRecord:
    match fact:
        case f.TaskListed(_, id_, title, title_hash, digest, context):
            task = task._replace(id=id_, title=title, title_hash=title_hash)
            return task._replace(digest=digest, context=context, gone_at=0.0)
        case f.TaskDelisted():
            return task._replace(gone_at=at)
        case f.TaskMoved(_, state, why, cause) if state in ACTIVE:
            return task._replace(state=state, why=why, cause=cause)
        case f.TaskMoved(_, state, why, cause):
            if task.state in ACTIVE:
                task = task._replace(held_for=why if state == "held" and not task.asking else "")
            task = task._replace(ending=None, lane=0, base="", claim=None, landed=False, commit="")
            return task._replace(state=state, why=why, cause=cause, finished_at=at, released=None)
        case f.TaskStarted(_, lane):
            task = task._replace(asking=False, denials=())
            return task._replace(state="running", why="", cause="", lane=lane, attempts=max(task.attempts, 1))
        case f.TaskPlaced(_, node):
            return task._replace(node=node)
        case f.TaskBased(_, base):
            return task._replace(base=base)
        case f.TaskClaimed(_, claim):
            return task._replace(state="verifying", claim=claim, hook_reason="")
        case f.TaskReturned(_, feedback, attempt, review):
            counts = task._replace(attempts=task.attempts + attempt, reviews=task.reviews + review)
            return counts._replace(state="running", claim=None, feedback=feedback, hook_reason="")
        case f.AttemptFailed() | f.CommitMeasured() | f.FailureNoted() | f.TaskExcused():
            return task
        case f.RepairAdded(_, repair):
            return task._replace(repair=repair)
        case f.TaskRejected(_, reason):
            return task._replace(rejection=reason, unwanted=not reason, parts=(), flaky=(), asking=False)
        case f.ReviewLapsed():
            return task._replace(reviews=task.reviews + 1)
        case f.TaskEnding(_, ending):
            return task._replace(ending=ending)
        case f.WorkShelved(_, ref, command, resumes):
            return task._replace(shelf=ref, shelf_command=command, shelf_resumes=resumes)
        case f.TaskRetried():
            task = task._replace(attempts=0, seconds=0.0, usd_forgiven=task.usd, crashes=(), idle_cycles=0)
            return task._replace(
                reviews=0, forced=True, unwanted=False, flags=(), progress="", excused=frozenset()
            )
        case f.TaskCorrected(_, text):
            return task._replace(corrections=(*task.corrections, text))
        case f.CarryoverAdded(_, items):
            return task._replace(carryover=_joined(task.carryover, items)[-_KEPT_NOTES:])
        case f.TaskReleased(_, commit, base, flags, ref, command):
            task = task._replace(lane=0, base="", released=Waiting(at, commit, base, flags))
            return task._replace(shelf=ref, shelf_command=command, shelf_resumes=True)
        case f.CheckFlaked(_, command):
            return task._replace(flaky=_joined(task.flaky, (command,)))
        case f.LandingIntended(_, commit, checks, flags):
            flags = _joined(task.flags, flags)
            return task._replace(state="landing", candidate=commit, checks=checks, flags=flags)
        case f.TaskLanded():
            task = task._replace(forced=False, carryover=(), questions=(), asking=False, landed=True)
            task = task._replace(rejection="", landed_as=(task.digest, task.context))
            return _off_lane(task, at)._replace(state="done", why="", cause="", commit=task.candidate)
        case f.TaskLandedInPart():
            return _landed_in_part(task, at)
        case f.TaskNoted(_, notes, follow_ups):
            task = task._replace(notes=_joined(task.notes, notes)[:_KEPT_REMARKS])
            return task._replace(follow_ups=_joined(task.follow_ups, follow_ups)[:_KEPT_REMARKS])
        case f.TaskAsked(_, question, rights):
            task = task._replace(questions=(*task.questions, Question(question))[-_KEPT_NOTES:])
            return task._replace(asking=True, held_rights=rights, held_digest=task.digest)
        case f.TaskAnswered(_, text):
            return task._replace(questions=_with_answer(task, text))
        case f.Denied(_, what, remedy):
            return task._replace(denials=(*task.denials, Denial(what, remedy)))
        case f.Flagged(_, text):
            return task._replace(flags=(*task.flags, text))
        case f.Spent(_, usd, seconds):
            return task._replace(usd=task.usd + usd, seconds=task.seconds + seconds)
        case f.WorkerCrashed():
            return task._replace(crashes=(*task.crashes[-99:], at))
        case f.ContextCycled(_, progress, hook_reason):
            idle = task.idle_cycles + 1 if progress == task.progress else 0
            return task._replace(progress=progress, idle_cycles=idle, hook_reason=hook_reason)
    assert_never(fact)


def _joined(old: tuple[str, ...], new: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(old + new))


def _off_lane(task: TaskRecord, at: float) -> TaskRecord:
    """Its work has landed."""
    task = task._replace(ending=None, lane=0, base="", feedback="", held_for="", finished_at=at)
    return task._replace(shelf="", shelf_resumes=False, released=None)


def _landed_in_part(task: TaskRecord, at: float) -> TaskRecord:
    assert task.claim
    part = Part(task.candidate, task.claim.summary, task.checks, at)
    why = f"only you can supply the rest: {'; '.join(task.claim.unmet)}"
    task = task._replace(claim=None)
    return _off_lane(task, at)._replace(state="held", why=why, cause="unmet", parts=(*task.parts, part))


def _with_answer(task: TaskRecord, text: str) -> tuple[Question, ...]:
    if task.asking and not task.questions[-1].answer:
        return (*task.questions[:-1], task.questions[-1]._replace(answer=text))
    return (*task.questions, Question("", text))[-_KEPT_NOTES:]
