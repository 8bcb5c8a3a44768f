"""Small plans and settings that many tests start from."""

import json
from pathlib import Path

import pytest

ONE = "- [ ] Task 1: Create a.txt\n"
TWO = ONE + "- [ ] Task 2: Create b.txt\n"
APART = "- [ ] Task 1: [P] Create a.txt\n- [ ] Task 2: [P] Create b.txt\n"
BASH = '[worker]\nallow = ["Bash"]\n'
# macOS has no `setsid` program.
SETSID = "perl -MPOSIX -e 'setsid; exec @ARGV'"
# The drivers' own tests run on both every time, so a whole run on the slower one is a long test.
DRIVERS = ["headless", pytest.param("terminal", marks=pytest.mark.long)]
TERMINAL = '[worker]\ndriver = "terminal"\n'


def stop_hooks(*commands):
    """A project's settings file."""
    hooks = [{"type": "command", "command": c} if isinstance(c, str) else c for c in commands]
    return json.dumps({"hooks": {"Stop": [{"hooks": hooks}]}})


def mcp_config(starts):
    """One server with no tools, which adds its pid to the file `starts` whenever it starts."""
    arguments = [str(Path(__file__).with_name("mcp_server.py")), str(starts)]
    return json.dumps({"mcpServers": {"quiet": {"command": "python3", "args": arguments}}})
