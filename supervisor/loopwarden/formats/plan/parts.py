"""What the headings of a document say of its parts: which hold work, which are finished, and which only explain."""

import re

from loopwarden.formats.plan import wording
from loopwarden.formats.plan.labels import ADDED, STAMP
from loopwarden.formats.plan.outline import Section
from loopwarden.formats.plan.survey import Survey

_TO_DO = re.compile(
    r"\W*(?:to[- ]?dos?|tasks|backlog|road ?map)\b|.*\b(?:to-?do(?: list|s)?|roadmap)\W*$", re.I
)
_AIM = re.compile(r"goal|objective|problem", re.I)
_REPORT = re.compile(
    r"\b(?:findings|report|summary|review|retrospective|post-?mortem)\W*$|(?:报告|总结)$", re.I
)


class Parts:
    def __init__(self, found: Survey) -> None:
        self.roles, self.outline, self.lines = found.roles, found.outline, found.outline.source.lines
        root, *sections = found.outline.sections
        # What calls itself a task is the survey's, with all that is inside it.
        named = {inner for each in found.tasks if found.labels[each].kind == "task" for inner in each.walk()}
        sections = [each for each in sections if each not in named]
        self.all = [root, *sections]
        self.numbered = {each: label for each in sections if (label := wording.numbered(each.text))}
        first = next(iter(found.outline.sections[1:]), root)
        is_alone = sum(each.text != ADDED for each in root.children) == 1
        is_title = first.level == 1 or (first.children and is_alone)
        self.title = first if is_title and (first not in self.numbered or is_alone) else root
        self.top = {root, self.title}
        name = found.outline.source.file.rpartition("/")[2].casefold()
        self.is_to_do = name.startswith("todo") or bool(_TO_DO.match((self.title.text or name)[:200]))
        """The whole document is a list of things to do."""
        self.asides: set[Section] = set()
        """Sections that explain the work or check it."""
        self.work: set[Section] = set()
        self.done: set[Section] = set()
        for section in sections:
            if section is not self.title:
                self._classify(section)

    def _classify(self, section: Section) -> None:
        text, label = section.text.removesuffix(STAMP), self.numbered.get(section)
        is_stage = bool(label and wording.STAGE.fullmatch(label.word))
        is_work = is_stage or (label and section.parent in self.work)
        if section.parent in self.asides or (not is_work and wording.is_aside(text)):
            self.asides.add(section)
        if section.parent in self.work or is_stage or wording.WORK.search(text):
            self.work.add(section)
        if section.parent in self.done or wording.says_done(text):
            self.done.add(section)

    def describes_work(self) -> bool:
        """It says what to change under a heading of its own, or has the outline of Claude Code's plans."""
        names = [each.text for each in self.title.children]
        is_checked = any(map(wording.CHECKING.match, names))
        return (is_checked and bool(wording.BACKGROUND.match(names[0]) or _AIM.fullmatch(names[0]))) or any(
            self.roles[each] == "plain" and not self.outline.is_blank(each.row + 1, each.end)
            for each in self.work - self.asides
            if each not in self.done
        )

    def is_report(self) -> bool:
        """ "Plan: sales report" builds one, and so does a plan with a part called Changes."""
        title = self.title.text[:200]
        if not _REPORT.search(title) or wording.WORK.search(title) or wording.ORDER.match(title):
            return False
        return not any(wording.ALL_WORK.fullmatch(each.text[:200]) for each in self.title.children)

    def is_open(self, section: Section | None) -> bool:
        """Work that is still to do could stand under it. A TODO file keeps its finished tasks too."""
        if section is None or section in self.asides or (section in self.done and not self.is_to_do):
            return False
        return self.roles[section] in ("plain", "tasks", "review")

    def holds_all_work(self, section: Section) -> bool:
        label = self.numbered.get(section)
        return bool(
            wording.ALL_WORK.fullmatch((label.title if label and not label.word else section.text)[:200])
        )

    def is_queue(self, section: Section) -> bool:
        return self.is_to_do or self.roles[section] == "tasks" or is_under(section, wording.QUEUE)


def is_under(section: Section, name: re.Pattern[str]) -> bool:
    return any(name.fullmatch(each.text[:200]) for each in (section, section.parent) if each)
