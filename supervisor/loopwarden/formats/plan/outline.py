"""Markdown as a tree of sections and list items, by row.

markdown-it finds the blocks, with three of its rules replaced. Fences nest (see `fences`). Lists nest by
any indent of two or more, as people type them. Lists and `#` headings make no tokens, because the stock
rules take seconds on ten thousand tasks.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.token import Token

from loopwarden.core.model.fences import FENCE, Fences, indent_of
from loopwarden.formats.plan.boxes import BOX, Box
from loopwarden.formats.plan.labels import ADDED, STAMP
from loopwarden.formats.plan.source import MAX_NESTING, Source

ITEM = re.compile(
    rf"(?P<indent>[\s\ufeff]*+)(?:(?P<bullet>[-*+•–]|\d{{1,9}}[.)])(?:\s++|$|(?=\[[ xX]\]|\[\]\s))|(?=\[[-~/!xX\s] ?\]\s))"
    # A box may follow a second bullet, as in "1. - [ ]".
    rf"(?:(?:[-*] )?{BOX}\s*+)?"
)
RULE = re.compile(r"\s*+([-*_])(?>(?:\s*+\1){2,})\s*+$")
# A line in bold, or one that ends in a colon, names the list under it.
_CAPTION = re.compile(r"\s*+(?:(\*\*|__)[^*\n]{1,120}\1\s*(?:\([^()]*\))?:?|[^#|>].{0,120}[:：][*_]*+)\s*+$")
_FIELD = re.compile(r"\W*+(?:files?|check|verify|do|depends on)\W*+$", re.I)
_NEW_BLOCK = re.compile(r"\s*+(?:#{1,6}(?:\s|$)|```|~~~|<|>)")
_HEADING = re.compile(r" {0,3}(#{1,6})(?!\S)(.*)")
_COMMENT = re.compile(r"<!--[^>]*-->")
_UNDERLINED = re.compile(r"[^*>|<\n][^\n]{0,80}(?<![.:])")
_FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*+\n[\w-]++[ \t]*+[:=].*?\n(?:\1|\.\.\.)[ \t]*+$", re.S | re.M)
# A plan that was copied from Claude Code's screen has lost its # signs, and Copilot writes these in bold.
_WORK_PART = re.compile("approach|changes|steps|implementation", re.I)
_PART = re.compile(
    rf"(?:\*\*)?(context|{_WORK_PART.pattern}|(?:critical|relevant) files|files to (?:modify|change)"
    r"|verification|decisions|further considerations|out of scope)(?::?\*\*:?)?"
    rf"({re.escape(STAMP)})?",
    re.I,
)
CHOICE = re.compile(r"\s*+<!--\s*+loopwarden:(.*)-->\s*+$")

PROSE, CODE, HIDDEN = 0, 1, 2


@dataclass(slots=True, eq=False)
class Item:
    row: int
    end: int
    indent: int
    bullet: str
    text: str
    """The first line, after the bullet and the box."""
    box: Box | None
    children: list["Item"]
    caption: int | None = None
    """The row of the line that introduces this item's list."""

    def boxes(self) -> list[Box]:
        """Its own and all beneath it."""
        found = [self.box] if self.box else []
        for child in self.children:
            found += child.boxes()
        return found


@dataclass(slots=True, eq=False)
class Section:
    row: int
    level: int
    text: str
    parent: "Section | None"
    own_end: int = 0
    """Where the next heading of any level starts."""
    end: int = 0
    items: list[Item] = field(default_factory=list)
    children: list["Section"] = field(default_factory=list)

    def walk(self) -> Iterator["Section"]:
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass(slots=True)
class Outline:
    source: Source
    kinds: bytearray
    """PROSE, CODE or HIDDEN (a comment or front matter), for each row."""
    sections: list[Section] = field(default_factory=list)
    """In file order. The first is the whole file, and has no heading."""
    items: dict[int, Item] = field(default_factory=dict)
    """Every list item, by row."""
    fences: list[tuple[int, int, str]] = field(default_factory=list)
    """The rows inside each fence, and its language."""
    indented: list[range] = field(default_factory=list)
    front_end: int = 0
    """The row that closes the front matter."""
    unclosed: tuple[int, str] | None = None
    """The row of a fence or comment that runs to the end of the file, and the text that would close it."""

    @property
    def front_matter(self) -> str:
        return "".join(f"{line}\n" for line in self.source.lines[: self.front_end])

    def is_blank(self, row: int, end: int) -> bool:
        return not any(map(str.strip, self.source.lines[row:end]))


class _Reader:
    """The state of one parse. markdown-it hands it to our rules."""

    def __init__(self, source: Source) -> None:
        self.lines = source.lines
        self.outline = Outline(source, bytearray(len(self.lines)))
        self.items: list[Item] = []
        self.headings: list[tuple[int, int, str]] = []
        self._fences = Fences(self.lines, nested=True)

    def mark(self, row: int, end: int, kind: int) -> None:
        self.outline.kinds[row:end] = bytes([kind]) * (end - row)

    def skip_opaque(self, row: int, text: str, indent: int, margin: int) -> int | None:
        """The row after the fence or comment that `text` opens, if it opens one."""
        if text.startswith("<!--"):
            end = next((at + 1 for at in range(row, len(self.lines)) if "-->" in self.lines[at]), None)
            closer, kind = "-->", HIDDEN
        elif found := FENCE.match(text):
            end = self._fences.end(row, found["fence"], indent, margin)
            closer, kind = " " * indent + found["fence"], CODE
            if end:
                self.outline.fences.append((row + 1, end - 1, found["info"]))
        else:
            return None
        if end is None:
            self.outline.unclosed, end = (row, closer), len(self.lines)
        self.mark(row, end, kind)
        return end

    def read_list(self, row: int) -> int:
        lines = self.lines
        caption = self._caption_above(row)
        path: list[Item] = []
        end = row
        while row < len(lines):
            line = lines[row]
            if not line or line.isspace():
                row += 1
                continue
            if line[0] == "#" and _NEW_BLOCK.match(line):
                break
            found = _item(line)
            indent = len(found["indent"].expandtabs(4)) if found else indent_of(line)
            if found or row > end or not _continues(line):
                while path and indent < path[-1].indent + 2:
                    path.pop().end = end
            if found:
                text = line[found.end() :]
                sign = found["sign"]
                box = None if sign is None else Box(row, found.start("sign"), sign, bool(found["star"]))
                item = Item(row, row + 1, indent, found["bullet"] or "", text, box, [], caption)
                (path[-1].children if path else self.items).append(item)
                path.append(item)
                self.outline.items[row] = item
                if len(path) > MAX_NESTING:
                    problem = f"lists are nested more than {MAX_NESTING} deep"
                    raise self.outline.source.refuse(row, problem, "Flatten the list.")
                text, indent = "" if box else text, indent + 2
            elif path:
                text = line.lstrip()
            else:
                break
            opaque = text[:1] in "`~<" and text and self.skip_opaque(row, text, indent, path[-1].indent + 2)
            row = end = opaque or row + 1
        for item in path:
            item.end = end
        return end

    def line_above(self, row: int) -> int:
        row -= 1
        while row >= 0 and not self.lines[row].strip():
            row -= 1
        return row

    def _caption_above(self, row: int) -> int | None:
        row = self.line_above(row)
        if row < 0 or self.outline.kinds[row] != PROSE:
            return None
        line = self.lines[row]
        return row if _is_caption(line) or (line.isupper() and line[0] != "#") else None


def _item(line: str) -> re.Match[str] | None:
    found = ITEM.match(line)
    return None if found and line[-1] in "-* \t" and RULE.match(line) else found


def _is_caption(line: str) -> bool:
    return bool(_CAPTION.match(line.rstrip().removesuffix(STAMP)))


def _continues(line: str) -> bool:
    """A line right under an item belongs to it, however it is indented, unless it starts something."""
    if _NEW_BLOCK.match(line) or RULE.match(line):
        return False
    return not _is_caption(line) or bool(_FIELD.match(line))


def _list_rule(state: StateBlock, row: int, end: int, silent: bool) -> bool:
    reader: _Reader = state.env["reader"]
    line = reader.lines[row]
    found = line[:1] != "#" and _item(line)
    if found and not silent:
        state.line = min(reader.read_list(row), end)
    return bool(found)


def _fence_rule(state: StateBlock, row: int, end: int, silent: bool) -> bool:
    reader: _Reader = state.env["reader"]
    text = reader.lines[row].lstrip()
    if silent:
        return text.startswith("<!--") or bool(FENCE.match(text))
    after = reader.skip_opaque(row, text, state.sCount[row], 0)
    if after:
        state.line = min(after, end)
    return bool(after)


def _heading_rule(state: StateBlock, row: int, end: int, silent: bool) -> bool:
    reader: _Reader = state.env["reader"]
    found = _HEADING.match(reader.lines[row])
    if found and not silent:
        text = found[2].strip()
        bare = text.rstrip("#")
        # BMAD begins a story with a heading that holds nothing but a comment.
        if _COMMENT.fullmatch(text):
            reader.mark(row, row + 1, HIDDEN)
        else:
            reader.headings.append((row, len(found[1]), bare.rstrip() if bare[-1:] in " \t" else text))
        state.line = row + 1
    return bool(found)


@cache
def _markdown() -> MarkdownIt:
    parser = MarkdownIt("zero").enable(["code", "fence", "hr", "list", "heading", "lheading"])
    parser.block.ruler.at("fence", _fence_rule, {"alt": ["paragraph"]})
    parser.block.ruler.at("heading", _heading_rule, {"alt": ["paragraph"]})
    parser.block.ruler.at("list", _list_rule, {"alt": ["paragraph"]})
    return parser


def read_outline(source: Source) -> Outline:
    reader = _Reader(source)
    outline, text = reader.outline, source.text
    if front := _FRONT_MATTER.match(text):
        rows = outline.front_end = front[0].count("\n")
        reader.mark(0, rows + 1, HIDDEN)
        text = "\n" * rows + text[front.end() :]
    tokens: list[Token] = []
    parser = _markdown()
    parser.block.parse(text, parser, {"reader": reader}, tokens)

    outline.sections.append(Section(-1, 0, "", None))
    for at, token in enumerate(tokens):
        if token.type == "code_block" and token.map:
            reader.mark(token.map[0], token.map[1], CODE)
            outline.indented.append(range(*token.map))
        elif token.type == "heading_open" and token.map:
            title = tokens[at + 1].content
            # A rule typed right under a sentence is not meant to make it a heading.
            if _UNDERLINED.fullmatch(title.removesuffix(STAMP)):
                reader.headings.append((token.map[0], int(token.tag[1]), title))
    if len(reader.headings) < 2 or all(text == ADDED for *_, text in reader.headings[1:]):
        reader.headings += _unmarked_headings(reader)
    for heading in sorted(reader.headings):
        _open_section(outline.sections, *heading)
    _close_sections(outline.sections[-1], len(source.lines), 0)

    at = 0
    for item in reader.items:
        while item.row >= outline.sections[at].own_end:
            at += 1
        outline.sections[at].items.append(item)
    return outline


def _unmarked_headings(reader: _Reader) -> list[tuple[int, int, str]]:
    """Over a box such a line is a caption. Those at the end were appended, and must not change the reading."""
    lists = [item for item in reader.items if item.bullet == "1."]
    if not lists:
        return []
    inside = {row for item in reader.items for row in range(item.row, item.end)}
    rows = (row for row, kind in enumerate(reader.outline.kinds) if kind == PROSE and row not in inside)
    names = {
        row: found.expand(r"\1\2") for row in rows if (found := _PART.fullmatch(reader.lines[row].rstrip()))
    }
    level = reader.headings[0][1] + 1 if reader.headings else 2
    # Without this, the work may stand under a line that is not known here, and would be taken for Context.
    has_steps = any(_WORK_PART.match(names.get(reader.line_above(item.row), "")) for item in lists)
    if not has_steps or len(set(names.values())) < max(len(names), 2):
        return []
    if any(item.boxes() for item in reader.items if item.row < max(names)):
        return []
    return [(row, level, name) for row, name in names.items()]


def _open_section(sections: list[Section], row: int, level: int, text: str) -> None:
    parent = _close_sections(sections[-1], row, level)
    sections.append(Section(row, level, text, parent))
    parent.children.append(sections[-1])


def _close_sections(last: Section, row: int, level: int) -> Section:
    """End the sections that a heading of this level ends, and give the one that holds it."""
    last.own_end = last.end = row
    while last.parent and last.level >= level:
        last = last.parent
        last.end = row
    return last
