"""Starts `loopwarden` as a fork of a process that has imported it, since imports are most of a short run."""

import multiprocessing
import os
import subprocess
import sys

_CONTEXT = multiprocessing.get_context("forkserver")
_COMMANDS = ("main", "run", "control", "status", "report", "doctor", "init", "clean", "add", "allow", "logs")
_CONTEXT.set_forkserver_preload(
    [
        "pytest",
        "anyio._backends._asyncio",
        "loopwarden.daemon.supervise",
        *(f"loopwarden.cli.{name}" for name in _COMMANDS),
    ]
)


def _become(arguments, folder, environment, outputs):
    from loopwarden.cli.main import main

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for number, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), number)
    sys.argv = ["loopwarden", *arguments]
    main()


class Forked:
    """A real process of its own, with as much of `Popen` as the tests use."""

    def __init__(self, arguments, folder, environment, stem):
        self.args, self._outputs = arguments, [stem.with_suffix(".out"), stem.with_suffix(".err")]
        self._process = _CONTEXT.Process(target=_become, args=(arguments, folder, environment, self._outputs))
        self._process.start()
        self.pid, self.kill, self.terminate = self._process.pid, self._process.kill, self._process.terminate

    @property
    def returncode(self):
        return self._process.exitcode

    def poll(self):
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def communicate(self, timeout=None):
        self.wait(timeout)
        return [path.read_text() if path.exists() else "" for path in self._outputs]
