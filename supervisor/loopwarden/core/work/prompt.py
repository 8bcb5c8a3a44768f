"""What a request for work says beside the task: all that this context has yet to be told."""

from loopwarden.core.model.lane import Job, Lane, Notes
from loopwarden.core.model.permissions import changes, git_is_private, rights
from loopwarden.core.model.state import Deciding
from loopwarden.core.model.task import Question, TaskRecord
from loopwarden.core.model.wording import bullets
from loopwarden.core.model.worker import Worker
from loopwarden.core.relevance.likely import with_earlier

# Every section of templates/prompts.toml that can follow a task: background, state, and what to do now.
_ORDER = (
    *("place", "follows", "overview", "documents"),
    *("carryover", "previous", "sandboxed", "unconfined", "restricted", "style", "paths"),
    *("baseline", "checks", "unchecked", "moved", "landed-part"),
    *("repair-final-checks", "repair-review", "repair-revert", "repair-ci", "repair-comment", "rejected"),
    *("committed", "begin", "continue", "withdrawn", "interrupted", "resumed", "compacted", "cleared"),
    *("checkpoint", "differences", "earlier", "held", "asked", "since", "permissions"),
    *(
        "lesson",
        "checks-failed",
        "uncommitted",
        "base-fails",
        "hook-refused",
        "conflict",
        "unmarked",
        "findings",
    ),
    *("stashed", "no-change", "nudge", "unfinished", "steering", "hook"),
)
# These say why the task came back, so an earlier reason is not repeated beside them.
_FEEDBACK = {"lesson", "checks-failed", "hook-refused", "conflict", "findings", "no-change", "unfinished"}


def dialogue(questions: tuple[Question, ...]) -> str:
    lines = []
    for question in questions:
        if question.text:
            lines.append(f"A worker asked: {question.text}")
        if question.answer:
            lines.append(f"The plan's owner answered: {question.answer}")
        else:
            lines.append("The plan's owner queued the task again, without a written answer.")
    return "\n\n".join(lines)


def _what_may_run(d: Deciding, *, free_shell: bool) -> tuple[str, str]:
    """The section's name and its body."""
    worker, sandbox = d.settings.worker, d.settings.sandbox
    lines = [f"Always denied: {', '.join(worker.deny)}"] if worker.deny else []
    if git_is_private(d.settings):
        text = "Git works on a private copy. Whatever else you read, no stash is shared and no commit counts."
        lines.append(text)
    if sandbox.enabled:
        text = f"Package indexes and other hosts that every call can reach: {', '.join(sandbox.network) or 'none'}"
        lines.append(text)
        if sandbox.write:
            lines.append(f"Also writable: {', '.join(sandbox.write)}")
        return "sandboxed", bullets(tuple(lines))
    if free_shell:
        return "unconfined", bullets(tuple(lines))
    if worker.allow:
        lines.insert(0, f"Also allowed: {', '.join(worker.allow)}")
    return "restricted", bullets(tuple(lines))


def _since_the_question(d: Deciding, record: TaskRecord) -> tuple[str, ...]:
    news: tuple[str, ...] = ()
    if record.held_rights is not None:
        news = changes(record.held_rights, rights(d.settings))
    if record.held_digest not in ("", record.digest):
        news += ("The task's text was edited. The version above holds.",)
    return news


def _history(d: Deciding, record: TaskRecord) -> dict[str, str]:
    """For a task that is taken up again."""
    parts = record.parts if record.landed_in_part else ()
    return {
        "landed-part": bullets(tuple(f"{part.commit[:7]} {part.summary}" for part in parts if part.commit)),
        "held": record.held_for,
        "rejected": record.rejection,
        "asked": dialogue(record.questions),
        "since": bullets(_since_the_question(d, record)) if record.questions else "",
    }


def sections(d: Deciding, lane: Lane, job: Job, worker: Worker) -> Notes:
    assert job.prepared
    context = worker.context
    record, notes, checks = d.record(job.key), dict(job.notes), d.checks(job.task)
    new_task = context.fresh or context.task != job.key
    background = {"steering": bullets(d.ledger.steering), "moved": bullets(context.moved)}
    if context.task != job.key and "checkpoint" not in notes:
        notes["begin"] = ""
    elif not notes:
        notes["continue"] = ""
    if context.fresh:
        background["overview"] = d.state.plan.overview
        background["documents"] = bullets(d.state.plan.documents)
        carried = d.ledger.standing + job.carry + record.carryover
        background["carryover"] = bullets(tuple(dict.fromkeys(carried)))
        background["style"] = bullets(job.prepared.subjects)
        background["paths"] = bullets(with_earlier(job.prepared.likely, job.likely, job.task.text))
        background["hook"] = record.hook_reason
    else:
        notes.pop("previous", None)
        if context.task != job.key and lane.previous and not d.record(lane.previous.key).released:
            notes["committed"] = ""
        background["permissions"] = bullets(changes(context.rights, rights(d.settings)))
    if context.fresh or context.rights != rights(d.settings):
        name, body = _what_may_run(d, free_shell=worker.capabilities.free_shell)
        notes[name] = body
    if new_task:
        background |= _history(d, record) | {"baseline": d.ledger.baseline}
        background |= {"place": job.task.place, "follows": job.task.follows}
    if new_task and record.repair:
        notes[f"repair-{record.repair.origin}"] = ""
    if new_task and not notes.keys() & _FEEDBACK:
        background["earlier"] = record.feedback
    if new_task or context.checks != checks:
        notes["checks" if checks else "unchecked"] = bullets(checks)
    if context.task == job.key and lane.early and not context.fresh:
        notes["withdrawn"] = ""
    notes |= {name: body for name, body in background.items() if body}
    return tuple(sorted(notes.items(), key=lambda note: _ORDER.index(note[0])))
