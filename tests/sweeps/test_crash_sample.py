"""A sample of the crash sweep; `make crash` runs the whole."""

import subprocess
import sys
from pathlib import Path

import pytest

# Each run dies at its own Nth point. The early ones fall in the recovery from the death before.
DEATHS = {
    "one-lane": (53, 7, 61, 47, 19, 71, 59, 43),
    "four-lanes": (97, 11, 83, 67, 23, 79, 53),
    "in-place": (47, 5, 59, 67, 17, 53, 61),
    "publishing": (37, 13, 41, 29, 43, 31),
}


@pytest.mark.parametrize(
    "layout",
    [name if name == "four-lanes" else pytest.param(name, marks=pytest.mark.long) for name in DEATHS],
)
def test_dying_again_and_again_loses_nothing_and_does_nothing_twice(layout):
    command = [sys.executable, "-m", "tests.sweeps.crash", layout, "--at", *map(str, DEATHS[layout])]
    ran = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert f"survived {len(DEATHS[layout])} deaths" in ran.stdout
