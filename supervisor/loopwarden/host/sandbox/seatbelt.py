"""A confinement as a command line for sandbox-exec, on macOS."""

import json
from collections.abc import Sequence
from pathlib import Path

from loopwarden.host.sandbox.policy import Confinement

# In a profile the last rule that matches holds.
_OPENING = """\
(version 1)
(allow default)
(deny file-write*)
(allow file-write* (subpath "/dev"))
(deny network*)
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
(deny signal)
(allow signal (target same-sandbox))
(deny process-info*)
(allow process-info* (target same-sandbox))
(deny appleevent-send lsopen job-creation)
(deny mach-lookup (global-name "com.apple.SecurityServer") (global-name "com.apple.securityd.xpc"))
"""


def _under(path: Path) -> str:
    return f"(subpath {json.dumps(str(path), ensure_ascii=False)})"


def profile(confinement: Confinement) -> str:
    lines = []
    for rule in confinement.layers():
        under = _under(rule.path)
        if rule.access == "none":
            # Not its metadata: a path is resolved through a hidden folder to a lane inside it.
            lines.append(f"(deny file-read-data file-write* {under})")
        elif rule.access == "read":
            lines += [f"(allow file-read-data {under})", f"(deny file-write* {under})"]
        else:
            lines.append(f"(allow file-read-data file-write* {under})")
            lines.append(f"(allow network* (local unix-socket {under}) (remote unix-socket {under}))")
    return _OPENING + "\n".join(lines)


def wrap(arguments: Sequence[str], confinement: Confinement) -> list[str]:
    return ["sandbox-exec", "-p", profile(confinement), *arguments]
