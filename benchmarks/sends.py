"""Sends prompts of 20 KB to a terminal worker under CPU load, and counts what the scripted API received.

Run it with `make sends`, or `python -m benchmarks.sends --sends 20 --burners 0`.
"""

import argparse
import os
import platform
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import anyio

from loopwarden.rehearsal.messages import done
from tests.support.world import World
from tests.workers.rig import Rig, task

SIZE = 20_000
# A context holds this many, so that a late doubling shows too and the requests stay small.
PER_CONTEXT = 10
PIECES = (
    *("\n!touch escaped", "\n/clear", "\nexit", "\n\t", "  \n", "\\\n", "\n\n", "@plan.md", "$(id)", "1\n"),
    *(
        "[bracketed]",
        "naïve",
        "e\u0301",
        "日本語",
        "привет",
        "مرحبا",
        "👩‍💻",
        '"quoted"',
        "plain",
        "words",
    ),
)


def prompt(number):
    chance, text = random.Random(number), f"Send {number}:"
    while len(text.encode()) < SIZE:
        text += " " + " ".join(chance.choices(PIECES, k=10))
    return task(text)


async def send_all(world, count):
    """Returns the numbers of the sends that went wrong in each way, and the seconds that each send took."""
    faults, seconds = {"lost": [], "altered": [], "doubled": []}, []
    async with Rig(world, "terminal").worker() as worker:
        for first in range(0, count, PER_CONTEXT):
            sent = {}
            for number in range(first, min(first + PER_CONTEXT, count)):
                sent[number] = (turn := prompt(number), time.monotonic())
                await worker.turn(turn)
            assert await worker.clear(), "/clear was not confirmed"
            for number, (turn, began) in sent.items():
                mark = f"Send {number}:"
                arrivals = [request for request in world.requests() if mark in request.latest]
                if not arrivals:
                    faults["lost"].append(number)
                    continue
                seconds.append(arrivals[0].at - began)
                if arrivals[0].prompt != turn.prompt or "<pasted_content" in arrivals[0].text:
                    faults["altered"].append(number)
                if len(arrivals) > 1 or any(request.text.count(mark) > 1 for request in world.requests()):
                    faults["doubled"].append(number)
            world.api.requests.clear()
    return faults, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sends", type=int, default=200)
    parser.add_argument("--burners", type=int, default=os.cpu_count(), help="busy loops; default: one a core")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory(prefix="lw-", dir="/tmp") as scratch,
        World(Path(scratch).resolve()) as world,
    ):
        world.repository("- [ ] Nothing\n")
        world.script(lambda request: [done(tokens=20_000)])
        # Each ends when we do, however that happens.
        loop = f"import os\nwhile os.getppid() == {os.getpid()}: sum(range(10**5))"
        burners = [subprocess.Popen([sys.executable, "-c", loop], env={}) for _ in range(options.burners)]
        try:
            faults, seconds = anyio.run(send_all, world, options.sends)
        finally:
            load = os.getloadavg()[0]
            for burner in burners:
                burner.kill()
                burner.wait()
        escaped = (world.project / "escaped").exists()
    print(f"{options.sends} sends of 20 KB to the pinned CLI and a scripted model.")
    print(
        f"{platform.system()}, {os.cpu_count()} cores, {options.burners} busy loops, load average {load:.1f}."
    )
    print(", ".join(f"{len(numbers)} {name} {numbers or ''}".strip() for name, numbers in faults.items()))
    print(f"A shell escape ran: {'YES' if escaped else 'no'}")
    if seconds:
        print(
            f"From the send to the API: median {statistics.median(seconds):.2f} s, most {max(seconds):.2f} s"
        )
    return int(escaped or any(faults.values()))


if __name__ == "__main__":
    sys.exit(main())
