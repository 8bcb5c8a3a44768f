"""What to tell the user of the reading that was taken, and which others to offer."""

import re

from loopwarden.core.model.plan import choice_line
from loopwarden.formats.plan import wording
from loopwarden.formats.plan.evidence import Evidence, quoted
from loopwarden.formats.plan.selection import is_numbered
from loopwarden.formats.plan.series import Likelihood, Series
from loopwarden.formats.plan.survey import boxes_in

_COMMIT = re.compile(r"\] \W{0,2}commit\b", re.I)
_MOST_OFFERS = 3
_LONG_TEXT = 40
_MOST_IS_LEFT = "Most of its text is in no task."


def offers(seen: Evidence, taken: str) -> list[str]:
    """The other plausible readings."""
    if taken == "elements":
        return []
    if taken == "outer boxes":
        return ["boxes"]
    if taken == "boxes" and not seen.boxes:
        return [*list(seen.series)[: _MOST_OFFERS - 1], "whole"]
    if taken == seen.usual:
        return list(dict.fromkeys(_rivals(seen)))[:_MOST_OFFERS]
    best = next(iter(seen.series), "")
    names = [seen.usual] if seen.found.tasks or not all(each.is_added for each in seen.boxes) else []
    names += [name for name, spans in seen.forms.items() if spans]
    for name, each in seen.series.items():
        if each.likelihood and (name in (best, "subheadings") or each.spans[0].row not in seen.rows_of_best):
            names.append(name)
    return [name for name in (*names, "whole") if name != taken][:_MOST_OFFERS]


def _rivals(seen: Evidence) -> list[str]:
    """Those that compete with boxes or task sections. A table with no more rows than they are only sums them up."""
    tasks = seen.found.tasks
    least = 0 if seen.is_checklist else len(tasks or seen.work)
    names = [name for name, spans in seen.forms.items() if len(spans) > least]
    names += [name for name, each in seen.series.items() if _is_rival(seen, each)]
    if tasks == [seen.parts.title]:
        names += [name for name, each in seen.series.items() if each.likelihood >= Likelihood.UNDER_WORK]
        names += ["boxes"] if boxes_in(tasks[0]) else []
    # Steps may as well be those of one change.
    has_steps = any(
        seen.found.labels[each].kind in ("step", "story") and not boxes_in(each) for each in tasks
    )
    return [*names, "whole"] if has_steps or _leaves_most_out(seen) else names


def notes(seen: Evidence, taken: str, others: list[str]) -> list[str]:
    if taken == "boxes" and not seen.boxes:
        return [how_to_choose(seen, others)]
    said = [f"The plan is read as {seen.describe(taken)}."]
    if taken == "whole":
        said = ["The whole document is read as one task."]
    elif taken == seen.usual:
        bare = (span for name in others if name in seen.series for span in seen.bare(seen.series[name]))
        if missed := next((span for span in bare if span.label.state == "open"), None):
            said.append(f"{quoted(missed.label.title, missed.row)} is no task, and never runs.")
        elif _leaves_most_out(seen):
            said.append(_MOST_IS_LEFT)
    elif taken in seen.series and len(seen.lines) > max(_LONG_TEXT, 3 * seen.series[taken].size):
        said.append(_MOST_IS_LEFT)
    return [" ".join([*said, how_to_choose(seen, others)])] if others else said if taken == "whole" else []


def how_to_choose(seen: Evidence, names: list[str]) -> str:
    choices = ", or ".join(f"`{choice_line(name)}` for {seen.describe(name)}" for name in names)
    return f"To read it another way, end it with the line {choices}."


def _is_rival(seen: Evidence, series: Series) -> bool:
    """Some of it would never run, or it says more than its boxes do."""
    if series.likelihood < Likelihood.LIKELY:
        return False
    first, bare, are_phases = (
        series.spans[0].label,
        bool(seen.bare(series)),
        series.likelihood >= Likelihood.STAGES,
    )
    if seen.found.tasks or any(map(is_numbered, seen.work)):
        # Beside numbered tasks, only their own siblings or a whole run of phases could be missed.
        return bool(first.id) and bare and (are_phases or any(map(seen.holds_work, series.spans)))
    if bare or not first.id:
        return bare
    if not are_phases and first.word.casefold() != "priority":
        return True
    rows = [row for row in series.rows() if seen.lines[row].strip(" -")]
    # Phases that end in a commit may be meant as the tasks.
    if sum(bool(_COMMIT.search(seen.lines[row])) for row in rows) * 2 > len(series.spans):
        return True
    # One that only groups boxes has a heading and perhaps a line of introduction.
    return sum(not seen.taken[row] for row in rows) > 2 * len(series.spans)


def _leaves_most_out(seen: Evidence) -> bool:
    """One list of boxes that nothing calls the tasks needs less text around it to be doubted."""
    if seen.found.is_story or any(map(is_numbered, seen.work)):
        return False
    outside = sum(1 for row, line in enumerate(seen.lines) if not seen.taken[row] and line.strip())
    homes = {entry.section for entry in seen.work} - {seen.parts.title, seen.found.outline.sections[0]}
    is_lone = len(homes) == 1 and not wording.WORK.search(homes.pop().text) and seen.parts.describes_work()
    return outside > (seen.taken.count(1) if is_lone else max(_LONG_TEXT, 3 * seen.taken.count(1)))
