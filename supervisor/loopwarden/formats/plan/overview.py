"""What a plan says outside its tasks, cut to a size that every prompt can afford."""

import re
from bisect import bisect_right

from loopwarden.formats.plan.labels import ADDED, STAMP
from loopwarden.formats.plan.outline import HIDDEN, RULE, Section
from loopwarden.formats.plan.raw import RawTask, digest_of
from loopwarden.formats.plan.roles import Role, names_all_tasks, role_of, title_of
from loopwarden.formats.plan.survey import Survey, caption_role

MAX_OVERVIEW = 6000

_LEAST_SHARE = 400
CUT = "\n[...]"
_UNWANTED: tuple[Role, ...] = ("person", "manual", "log")
# What GSD and Cursor say of a whole plan in its front matter.
_IN_FRONT = re.compile(r"^(?:must_haves|overview):.*(?:\n+ .*)*", re.M)
_FRONT_TITLE = re.compile(r"^(?:title|name):.*", re.M)
_GAP = re.compile(r"\n{3,}")


def overview(found: Survey, taken: bytearray) -> str:
    sections = [each for each in found.outline.sections if each.row < 0 or not taken[each.row]]
    title = title_of(found.outline)
    parts = [text for each in sections if (text := _text(found, each, taken, each is title))]
    parts += _IN_FRONT.findall(found.outline.front_matter)
    share = _fair_share([len(part) + 2 for part in parts], MAX_OVERVIEW)
    return clip("\n\n".join(clip(part, share - 2) for part in parts), MAX_OVERVIEW)


def note_places(found: Survey, tasks: list[RawTask]) -> None:
    """ "Write the tests" means little without the phase that it stands under."""
    sections, title = found.outline.sections, title_of(found.outline)
    rows = [section.row for section in sections]
    places: dict[Section | None, str] = {}
    contexts: dict[Section | None, str] = {sections[0]: digest_of(_name(found, tasks))}
    for section in sections[1:]:
        text = section.text.removesuffix(STAMP)[:200]
        says_nothing = section is title or text == ADDED or names_all_tasks(text)
        own = "" if says_nothing else f"{'#' * section.level} {text}"
        places[section] = f"{places.get(section.parent, '')}\n{own}".strip()
        contexts[section] = digest_of(f"{contexts[section.parent]} {text}")
    for task in tasks:
        section = sections[bisect_right(rows, task.row) - 1]
        home = section.parent if section.row == task.row else section
        task.place, task.context = places.get(home, ""), contexts[home]


def _name(found: Survey, tasks: list[RawTask]) -> str:
    """The title in the front matter, and the first heading unless that is only the first group of tasks."""
    names = _FRONT_TITLE.findall(found.outline.front_matter)
    for first in found.outline.sections[1:2]:
        if first.level == 1 or not any(first.row <= task.row < first.end for task in tasks):
            names.append(first.text.removesuffix(STAMP))
    return " ".join(names)


def _text(found: Survey, section: Section, taken: bytearray, is_title: bool) -> str:
    outline = found.outline
    if found.roles[section] in _UNWANTED:
        return ""
    cut: set[int] = set()
    for item in section.items:
        if item.caption is not None and caption_role(outline, item, "plain") in _UNWANTED:
            cut.update(range(item.row, item.end), [item.caption])
        elif not item.box and item.children and role_of(item.text) in _UNWANTED:
            cut.update(range(item.row, item.end))
    rows = range(max(section.row, 0), section.own_end)
    kept = [row for row in rows if not taken[row] and outline.kinds[row] != HIDDEN and row not in cut]
    lines = [outline.source.lines[row].rstrip() for row in kept]
    text = _GAP.sub("\n\n", "\n".join(line for line in lines if not RULE.match(line))).strip()
    return text if "\n" in text or is_title or section.row < 0 else ""


def _fair_share(sizes: list[int], room: int) -> int:
    """Long sections give way to short ones, so that a constraint at the end is not lost to a listing."""
    for done, size in enumerate(sorted(sizes)):
        share = room // (len(sizes) - done)
        if size > share:
            return max(share, _LEAST_SHARE)
        room -= size
    return MAX_OVERVIEW


def clip(text: str, size: int) -> str:
    if len(text) <= size:
        return text
    head = text[: size - len(CUT)]
    whole_lines = head.rpartition("\n")[0]
    return (whole_lines if len(whole_lines) > size // 2 else head) + CUT
