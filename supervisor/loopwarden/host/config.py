"""Loads the settings from files, the environment and flags, and says where a bad one came from."""

import contextlib
import json
import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from importlib.resources import files
from pathlib import Path
from typing import Any

from platformdirs import user_config_path
from pydantic import BaseModel, ValidationError

from loopwarden.core.errors import BadInput
from loopwarden.core.settings import Settings, strategy_letter
from loopwarden.formats.prompts import Prompts
from loopwarden.formats.stream import parse_record, table
from loopwarden.formats.text import decode
from loopwarden.host.places import CONFIG_FILES, shown

MAX_BYTES = 1 << 20
_PREFIX = "LOOPWARDEN_"


@dataclass(frozen=True)
class _Source:
    name: str
    values: dict[str, Any]
    text: str = ""


def template(name: str) -> str:
    return files("loopwarden").joinpath("templates", name).read_text(encoding="utf-8")


def read_text(path: Path) -> str:
    if not path.is_file():
        raise BadInput("there is no such file", "Check the path.", file=shown(path))
    if path.stat().st_size > MAX_BYTES:
        raise BadInput("the file is larger than 1 MiB", "Check that it is the right file.", file=shown(path))
    return decode(path.read_bytes(), shown(path))


def _toml(path: Path) -> _Source:
    text = read_text(path)
    try:
        return _Source(shown(path), tomllib.loads(text), text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        problem, _, place = str(error).partition(" (at ")
        line = int(found[1]) if (found := re.match(r"line (\d+)", place)) else text.count("\n") + 1
        remedy = 'Mend the line: text goes in straight quotes, as in checks = ["make test"].'
        raise BadInput(f"this is not valid TOML: {problem}", remedy, file=shown(path), line=line) from None


def _variables(environment: Mapping[str, str]) -> list[_Source]:
    sources = []
    for name, text in sorted(environment.items()):
        path = name.removeprefix(_PREFIX).lower().split("__")
        if name.startswith(_PREFIX) and (len(path) > 1 or path[0] in Settings.model_fields):
            value: Any = text
            with contextlib.suppress(ValueError):
                value = json.loads(text) if text.lstrip().startswith("[") else text
            for key in reversed(path):
                value = {key: value}
            sources.append(_Source(name, value))
    return sources


def _project_files(project: Path, given: Mapping[str, Any]) -> list[_Source]:
    """Settings that other tools' conventions keep in files of their own."""
    sources = []
    strategy, kiro = project / ".claude/context-strategy", project / ".kiro/refactor/config.json"
    if "strategy" not in table(given.get("context")) and strategy.is_file():
        try:
            sources.append(
                _Source(shown(strategy), {"context": {"strategy": strategy_letter(read_text(strategy))}})
            )
        except ValueError as error:
            raise BadInput(str(error), "Write that one letter.", file=shown(strategy), line=1) from None
    if kiro.is_file():
        if (record := parse_record(read_text(kiro))) is None:
            raise BadInput(
                "this is not a JSON object", "Mend it, since it can switch autonomy off.", file=shown(kiro)
            )
        if table(record.get("context_autonomy")).get("enabled") in (False, "false"):
            sources.append(_Source(shown(kiro), {"context": {"autonomy": False}}))
    return sources


def _merged(sources: list[_Source]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for source in sources:
        for key, value in source.values.items():
            both_tables = isinstance(value, dict) and isinstance(merged.get(key), dict)
            merged[key] = merged[key] | value if both_tables else value
    return merged


def config_file(project: Path) -> Path | None:
    return next((project / name for name in CONFIG_FILES if (project / name).is_file()), None)


def load_settings(project: Path, config: Path | None = None, flags: dict[str, Any] | None = None) -> Settings:
    user = user_config_path("loopwarden") / "loopwarden.toml"
    paths = [user if user.is_file() else None, config or config_file(project)]
    sources = [
        *(_toml(path) for path in paths if path),
        *_variables(os.environ),
        _Source("the command line", flags or {}),
    ]
    sources += _project_files(project, _merged(sources))
    try:
        return Settings.model_validate(_merged(sources))
    except ValidationError as error:
        raise _explained(error, sources) from None


def _known_keys(model: type[BaseModel] = Settings, prefix: str = "") -> list[str]:
    keys = []
    for name, field in model.model_fields.items():
        keys.append(prefix + (field.alias or name))
        if isinstance(field.default, BaseModel):
            keys += _known_keys(type(field.default), f"{name}.")
    return keys


def _explained(error: ValidationError, sources: list[_Source]) -> BadInput:
    first = error.errors()[0]
    path = [part for part in first["loc"] if isinstance(part, str)][:2]
    key = ".".join(path)
    holding = (
        s
        for s in reversed(sources)
        if path[0] in s.values and (len(path) < 2 or path[1] in table(s.values[path[0]]))
    )
    source = next(holding, sources[-1])
    if first["type"] == "extra_forbidden":
        known = _known_keys()
        misplaced = [other for other in known if other.rpartition(".")[2] == path[-1]]
        near = (misplaced or get_close_matches(key, known, 1, 0))[0]
        above = " It goes above the first [section]." if misplaced and "." not in near else ""
        problem, remedy = f"`{key}` is not a setting", f"Did you mean `{near}`?{above}"
    else:
        message = first["msg"].removeprefix("Value error, ").replace("tuple", "list")
        message = (
            "It should be a [section]" if first["type"] == "model_type" else message[:1].upper() + message[1:]
        )
        given = (
            "" if isinstance(first["input"], dict) else f" = {json.dumps(first['input'], default=str)[:80]}"
        )
        problem, remedy = f"`{key}`{given} is not valid", f"{message}."
    return BadInput(problem, remedy, file=source.name, line=_line_of(source.text, path))


def _line_of(text: str, path: list[str]) -> int:
    section: list[str] = []
    for number, line in enumerate(text.split("\n"), 1):
        if found := re.match(r"\s*(\[*)\s*([\w\"'. -]+?)\s*[=\]]", line):
            names = [name.strip(" \"'") for name in found[2].split(".")]
            here, section = (names, names) if found[1] else (section + names, section)
            if here[: len(path)] == path or (not found[1] and here == path[: len(here)]):
                return number
    return 0


def load_prompts(project: Path, override: str) -> Prompts:
    prompts = Prompts(tomllib.loads(template("prompts.toml")))
    if not override:
        return prompts
    source = _toml(project / os.path.expanduser(override))
    return prompts.overridden(source.values, source.name)
