"""A sample of the crash sweep; `make crash` runs the whole."""

import re
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(("layout", "deaths"), [("one-lane", "2"), ("four-lanes", "1"), ("in-place", "1")])
def test_dying_at_any_point_loses_nothing_and_lands_nothing_twice(layout, deaths):
    command = [
        sys.executable,
        "-m",
        "tests.sweeps.crash",
        layout,
        "--every=53",
        "--jobs=1",
        f"--deaths={deaths}",
    ]
    ran = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert int(re.search(r"(\d+) crash points", ran.stdout)[1]) >= 4
