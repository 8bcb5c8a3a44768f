"""A small process that outlives a killed supervisor just long enough to end what it started."""

import subprocess
import sys

from loopwarden.host.processes import Tag, sweep

# A shell does the waiting, in a twentieth of the memory. The signals stay ignored across the exec.
_WAIT = 'trap "" INT TERM HUP; read -r line; exec "$@"'


class Guard:
    """Holds one end of a pipe. However we die, the kernel closes it and the guard sweeps."""

    def __init__(self, tag: Tag) -> None:
        self._tag = tag
        self._process = self._spawn()

    def _spawn(self) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            ["/bin/sh", "-c", _WAIT, "guard", sys.executable, "-P", "-m", __name__, self._tag.run],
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
        """After our own sweep, when it has nothing left to do."""
        self._process.kill()
        self._process.communicate()


if __name__ == "__main__":
    sweep(Tag(sys.argv[1]))
