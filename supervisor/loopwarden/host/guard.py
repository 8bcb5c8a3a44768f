"""A small process that outlives a killed supervisor just long enough to end what it started."""

import signal
import subprocess
import sys

from loopwarden.host.processes import Tag, sweep


class Guard:
    """Holds one end of a pipe. However we die, the kernel closes it and the guard sweeps."""

    def __init__(self, tag: Tag) -> None:
        self._tag = tag
        self._process = self._spawn()

    def _spawn(self) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, self._tag.run],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            start_new_session=True,
        )

    def revive(self) -> None:
        if self._process.poll() is not None:
            self.release()
            self._process = self._spawn()

    def release(self) -> None:
        self._process.communicate()


if __name__ == "__main__":
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    sys.stdin.buffer.read()
    sweep(Tag(sys.argv[1]))
