"""The shell commands that a plan gives as checks."""

import re

from loopwarden.formats.plan.outline import ITEM, PROSE, Outline, Section

# Not `(?:...)++`, which Python before 3.11.5 gets wrong.
_SPAN = re.compile(r"(`{1,3}+)((?>(?:(?!\1).)+))\1")
_JOINER = re.compile(r"\s*+(?:,? ?and|,|;|&&|then)\s*+")
# Any other words may turn the meaning round, as in "`grep TODO` finds nothing".
_SUCCEEDS = re.compile(
    r"[\s(–—-]*+(?:(?:must |should |all |both )?(?:pass(?:es)?|succeeds?|(?:is |are )?(?:green|clean)"
    r"|exits?(?: with)?(?: code)? (?:0|zero)))?[\s.)*_✓✅]*+",
    re.I,
)
_FILE_NAME = re.compile(r"(?!\./)[\w./-]+\.(?!sh$)[a-z]{1,5}")
_CAPTION = re.compile(r"[^`:]{1,60}:[*_]*+\s*+")
_SHELLS = ("", "sh", "bash", "shell", "zsh", "console")
_NEEDS_ONE_SHELL = re.compile(
    r"^(?:cd|pushd|export|source|\.|set|if|for|while|case)\s|^\w+=\S*+$|<<|[\\|&{(]$", re.M
)


def command_in(value: str) -> list[str]:
    """The commands of a `Check:` line, if it holds nothing else."""
    commands, at = [], 0
    while found := _SPAN.match(value, at):
        commands.append(found[2].strip())
        joiner = _JOINER.match(value, found.end())
        at = joiner.end() if joiner else found.end()
    if not _SUCCEEDS.fullmatch(value, at):
        return []
    return [command for command in commands if _is_command(command)]


def _is_command(text: str) -> bool:
    return bool(text) and not _FILE_NAME.fullmatch(text)


def plan_checks(outline: Outline, sections: list[Section]) -> tuple[str, ...]:
    """The commands listed in these sections, in backticks or in shell fences."""
    if not sections:
        return ()
    lines = outline.source.lines
    fences = {start - 1: (start, end) for start, end, language in outline.fences if language in _SHELLS}
    checks: list[str] = []
    for section in sections:
        for row in range(section.row + 1, section.own_end):
            if row in fences:
                checks += _script(lines[slice(*fences[row])])
            elif outline.kinds[row] == PROSE:
                checks += _listed(lines[row])
    return tuple(dict.fromkeys(checks))


def _listed(line: str) -> list[str]:
    item = ITEM.match(line)
    if not item:
        return command_in(line.strip())
    caption = _CAPTION.match(line, item.end())
    text = line[(caption or item).end() :]
    found = _SPAN.match(text)
    # In this section what follows a command only describes it.
    return command_in(text) or ([found[2].strip()] if found and _is_command(found[2].strip()) else [])


def _script(lines: list[str]) -> list[str]:
    texts = [line.strip() for line in lines]
    if any(text.startswith("$ ") for text in texts):
        lines = texts = [text[2:] for text in texts if text.startswith("$ ")]
    commands = [text for text in texts if text and not text.startswith("#")]
    if _NEEDS_ONE_SHELL.search("\n".join(commands)):
        return ["\n".join(["set -e", *lines]).rstrip()]
    return commands
