"""Keeps keys and tokens out of everything that we store or print."""

import json
import re
from collections.abc import Iterable

_SECRET_NAME = re.compile(
    r"KEY|TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|COOKIE|WEBHOOK|HEADERS|(?:^|_)(?:AUTH|PASS|PAT|DSN)$", re.I
)
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")
_ASSIGNMENT = re.compile(r"^[ \t]*(?:export )?(\w+)[ \t]*=[ \t]*[\"']?([^\"'\r\n]+)", re.MULTILINE)
# Shorter values, and paths, also occur in ordinary text, which would be mangled.
_SHORTEST = 8
MASK = "[redacted]"


def assignments(text: str) -> list[tuple[str, str]]:
    """The variables of a `.env` file."""
    return [(name, value.strip()) for name, value in _ASSIGNMENT.findall(text)]


class Redactor:
    def __init__(self, variables: Iterable[tuple[str, str]] = ()) -> None:
        values: set[str] = set()
        for name, value in variables:
            values.update(_URL_PASSWORD.findall(value))
            is_path = re.fullmatch(r"[~.]?(/[a-z_.][\w.@-]*){2,}/?", value)
            if _SECRET_NAME.search(name) and not is_path and not name.endswith("TOKENS"):
                values.update((value, *value.splitlines()))
        forms = {form for value in values for form in (value, json.dumps(value)[1:-1])}
        self._secrets = sorted((form for form in forms if len(form) >= _SHORTEST), key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        return text
