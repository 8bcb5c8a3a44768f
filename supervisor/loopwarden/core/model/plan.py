"""A plan as the rules see it, whatever dialect it was written in."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

PlanState = Literal["open", "done", "skipped", "blocked", "optional"]


class Mark(NamedTuple):
    """Bytes of the plan file that record completion. Where it has no room for a tick, `blank` is empty."""

    offset: int
    blank: bytes
    ticked: bytes


@dataclass(frozen=True, slots=True)
class Task:
    id: str
    """Unique in the plan, without spaces: the plan's own id, else a slug of the title."""
    title: str
    """One line, without the id and the tags."""
    text: str
    """The whole body, verbatim but for line ends."""
    line: int
    state: PlanState = "open"
    digest: str = ""
    """A hash of the body that ticking, renumbering and re-saving leave unchanged."""
    depends: tuple[str, ...] = ()
    """Ids that the plan declares this task to need."""
    after: tuple[str, ...] = ()
    """Ids of earlier tasks that come first by numbering alone. The relation is transitive."""
    parallel: bool = False
    """The plan says that it may run beside its neighbours."""
    model: str = ""
    files: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()
    marks: tuple[Mark, ...] = ()
    """Every place that records its completion, ticked or not."""
    place: str = ""
    """The headings that it stands under, but for those that say nothing of it."""
    context: str = ""
    """A hash of all of them and of the plan's title, which tells it from a namesake in a later plan."""
    follows: str = ""
    """The text of the steps for a person that it needs, where the plan shows that."""
    obstacles: tuple[str, ...] = ()
    """The titles of those that are not done."""

    @property
    def boxes(self) -> int:
        """The marks by which the file can say that the task is open. A missing stamp says nothing."""
        return sum(bool(mark.blank) for mark in self.marks)


@dataclass(frozen=True, slots=True)
class LeftOut:
    """Something that looks like a task and never runs."""

    line: int
    text: str
    why: str


@dataclass(frozen=True, slots=True)
class Reading:
    """What was taken for one task."""

    name: str = "boxes"
    others: tuple[str, ...] = ()
    """The other plausible readings."""
    notes: tuple[str, ...] = ()
    """What the user should know of it before a run."""
    chosen: bool = False
    """The plan asks for it, or its run keeps to it."""
    earlier: str = ""
    """The reading by which release 0.1 may have begun a run of it, if that is another."""

    @property
    def kept(self) -> str:
        """What another version of the same plan is to be read as."""
        return self.name if self.chosen else ""


def choice_line(name: str) -> str:
    return f"<!-- loopwarden: {name} -->"


@dataclass(frozen=True, slots=True)
class Plan:
    tasks: tuple[Task, ...] = ()
    checks: tuple[str, ...] = ()
    overview: str = ""
    """What the plan says outside its tasks, for every fresh worker."""
    left_out: tuple[LeftOut, ...] = ()
    reading: Reading = Reading()
    documents: tuple[str, ...] = ()
    """Files that say more than the overview does, from the project's folder."""

    def can_reopen(self, task: Task) -> bool:
        """Whether it means something that the task is not marked as done. In these readings, old runs wrote no stamps."""
        return bool(task.boxes or (task.marks and self.reading.name not in ("boxes", "sections", "stories")))


def left_out_note(plan: Plan) -> str:
    count = len(plan.left_out)
    what = "1 of the plan's boxes is no task" if count == 1 else f"{count} of the plan's boxes are no tasks"
    return f"{what}; `loopwarden plan` says why."
