"""A worker as models really are: capable, and untidy."""

import re

from loopwarden.rehearsal.actor import CHECKPOINT, Actor
from loopwarden.rehearsal.messages import Reply, bash, done, read, say, write
from tests.support.world import text_of

EVERYDAY = (
    "python3 -m timeit -n 1 -r 1 'sum(range(9))'",
    "python3 - <<EOF\nprint({'a': 1})\nEOF",
    'for name in *.md; do wc -l "$name"; done | sort',
    "touch draft.tmp && mv draft.tmp .checkpoints/scratch/ && echo $(ls .checkpoints/scratch)",
    "git status --short && git log --oneline -3 && git diff --stat",
)


def together(*replies, **options):
    """All their calls in one message."""
    return Reply(tools=tuple(call for reply in replies for call in reply.tools), **options)


def _work(request):
    """Renames old-N.txt and writes the files that the task names. `do=half` leaves a part for the owner."""
    text, folder = text_of(request), request.folder
    names = re.findall(r"new-[\w-]+\.txt", text)
    if "The checkpoint\n" not in request.prompt:
        yield together(*map(bash, EVERYDAY))
        yield write(f"{folder}/.checkpoints/scratch/try.py", "print('tried')\n")
        yield bash("python3 .checkpoints/scratch/try.py")
        for old in re.findall(r"old-\w+\.txt", text):
            yield bash(f"git mv {old} moved-{old}")
        # It fills its context, and has not touched the checkpoint.
        tokens = 145_000 if "do=long" in text else None
        yield together(*(write(f"{folder}/{name}", f"{name}\n") for name in names), tokens=tokens)
    yield bash("git stash -u -q && git status --short && git stash pop -q")
    yield bash("git add -A && git commit -qm wip && git switch -qc mine && git tag v9")
    lines = [f"subject: feat: add {names[0]}", "summary: Added it.", f"note: {names[0]} may be misnamed."]
    lines.append("follow-up: Tidy the README")
    if "do=half" in text:
        lines.append("unmet: The licence key, which only you have.")
    yield done("\n".join(lines))


def _careless_save(request):
    """It names none of the files that it changed."""
    path = f"{request.folder}/{CHECKPOINT}"
    yield read(path)
    yield write(path, "# Current Task Checkpoint\n\n## Progress\n- [x] Most of it\n")
    yield say("Saved.")


def untidy_worker():
    return Actor(_work, on_save=_careless_save)
