"""Runs the stand-alone context commands as a user does, and builds transcripts for them."""

import json
import os
import subprocess
import sys

COMMAND = [sys.executable, "-m", "loopwarden"]


def environment(home, **more):
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "GIT_CONFIG_NOSYSTEM": "1",
        "PYTHONUTF8": "1",
        **more,
    }


def loopwarden(folder, *arguments, stdin=b"", **variables):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        cwd=folder,
        env=environment(folder, **variables),
        input=stdin.encode() if isinstance(stdin, str) else stdin,
        capture_output=True,
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert "Traceback" not in done.stderr
    return done


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *identity, *arguments], cwd=folder, env=environment(folder), check=True)


def commit_all(folder):
    git(folder, "init", "-q")
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "Work", "--allow-empty")


def user(content, cwd="/project", **more):
    return {"type": "user", "cwd": str(cwd), "message": {"role": "user", "content": content}, **more}


def assistant(content, tokens=0, model="claude-sonnet-4-5", **more):
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    usage = {"input_tokens": 2, "cache_read_input_tokens": tokens - 7, "cache_creation_input_tokens": 5}
    message = {"role": "assistant", "model": model, "content": blocks}
    return {"type": "assistant", "message": message | ({"usage": usage} if tokens else {}), **more}


def tool(name, *, failed=False, **given):
    """A call and its result."""
    return [
        assistant([{"type": "tool_use", "id": "call", "name": name, "input": given}]),
        user([{"type": "tool_result", "tool_use_id": "call", "content": "ok", "is_error": failed}]),
    ]


def jsonl(*records):
    return "".join(json.dumps(record) + "\n" for record in records)
