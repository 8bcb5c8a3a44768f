"""The clock of every duration and deadline: it counts only the time in which this process could run."""

import asyncio
import time

_BEAT = 0.25
# The clock is read at every beat, so a longer gap means that the process was stopped or the machine asleep.
_LONGEST_GAP = 1.0


class AwakeClock:
    """Starts at the wall time, and is not moved when that is set."""

    def __init__(self) -> None:
        self._read_at = time.monotonic()
        self._lead = time.time() - self._read_at

    def __call__(self) -> float:
        before, self._read_at = self._read_at, time.monotonic()
        if (gap := self._read_at - before) > _LONGEST_GAP:
            # A beat still counts, or on a machine that is always this slow no deadline would come.
            self._lead -= gap - _BEAT
        return self._read_at + self._lead


class AwakeLoop(asyncio.SelectorEventLoop):
    """Times every sleep and timeout by that clock, so a result that came during a stop beats its deadline."""

    def __init__(self, clock: AwakeClock) -> None:
        super().__init__()
        self._clock = clock
        self.call_soon(self._beat)

    def time(self) -> float:
        return self._clock()

    def _beat(self) -> None:
        self.call_later(until_next(_BEAT), self._beat)


def until_next(period: float) -> float:
    """The time to the next multiple of `period`. Polls that sleep so share one waking, which is most of their cost."""
    return period - asyncio.get_running_loop().time() % period
