"""The first line of a task: its id, its title and its tags."""

import re
import unicodedata
from typing import Literal, NamedTuple

from loopwarden.core.model.plan import PlanState

Kind = Literal["none", "task", "step", "iteration", "story", "number", "code", "ticket"]

_WORDS: dict[Kind, str] = {
    "task": "task|задача|задание|завдання|tarea|tâche|tache|tarefa|aufgabe|taak|zadanie|úkol|görev|attività"
    "|compito|uppgift|tugas|タスク|任务|任務|작업|태스크",
    "step": "step|шаг|крок|paso|étape|passo|schritt|ステップ|步骤|단계",
    "iteration": "iteration|итерация|iteración|itération",
    "story": "story",
}
_KINDS = {word: kind for kind, words in _WORDS.items() for word in words.split("|")}
TASK_WORD = "|".join(_KINDS)
OPTIONAL_WORD = "опционально|opcional|opsional|optionnel|facultatif|opzionale|任意|可选|可選|选做|선택"
STAMP = " [DONE]"
"""What is written after the title of a finished task that has no box."""
ADDED = "Added tasks"
"""The heading that `add` writes."""

_NUMBER = r"\d{1,6}[a-z]?(?:\.(?:\d{1,6}[a-z]?|[A-Z]{1,2}\d{0,3}(?![a-z]))){0,5}"
_END = r"(?![\w'’%]|[-./]\w)"
_ID = re.compile(
    rf"""(?P<lead>[^\w`#"'(<$]{{0,12}}+)(?:
      (?P<word>(?i:{TASK_WORD}))(?:[-\s]{{0,3}}+[\#№]?
        (?P<worded>(?:[A-Z]{{1,6}}[-.]?)?{_NUMBER}(?:-\d{{1,4}})?|N[-+]\d|[A-Z]{{1,4}}(?=\**\s*[:：.]))
        {_END}|(?=[:：]))
    | (?P<story>US-?\d{{1,6}}[a-z]?){_END}
    | (?P<code>T-?{_NUMBER}|V[EF]?\d{{0,3}}(?=\ \[)
        |(?!P\d\b(?!\.\d))[A-Z]{{1,2}}{_NUMBER}(?=\*\*|[:：.)]\s)){_END}
    | (?P<number>\d{{1,4}}[a-z]?(?=[.):：](?:\s|\*\*))
        |(?=\d{{1,6}}[a-z]?\.){_NUMBER}(?<!\dx)(?=[\s:：.*)\]]|$)){_END}
    | (?P<ticket>\#\d{{1,7}}|(?!(?:UTF|SHA|ISO|AES|RSA|GPT|RFC|PEP)-)[A-Z]{{1,10}}-{_NUMBER}){_END}
    )(?P<tail>[\s:：.)\]*_]*+(?:[-–—]\s++)?)""",
    re.X,
)
_TAG = re.compile(
    r"""(?=^|[-–—✅`\[(（])(?:`[^`]*+`
    | \[(?P<key>(?i:parallel|model))\s?:\s*+(?P<value>\w[\w.:/@-]{0,100}+(?:\[\w{1,4}\])?)\s*+\]
    | (?P<needs>\[(?i:depends|deps|after|needs)(?i:\ on)?\s?:[^\[\]]*+\]|\((?i:depends\ on)\b[^()]*+\))
    | (?P<together>\[P\]|\(P\)|\[(?i:parallel)\])(?!\()
    | (?P<person>[\[(](?i:(?:manual|human|operator)(?:[- ](?:only|step|action))?|by\ hand
        |needs\ (?:a\ )?human)[\])](?!\()
        | ^(?:Conductor\W{1,3})?User\ Manual\ Verification\b
        | ^\W{0,4}(?:MANUAL|HUMAN|OPERATOR|Human|(?i:(?:manual|human|operator)\ (?:step|only)))\**:)
    | (?P<optional>[\[(](?i:optional|nice\ to\ have)(?:\s*+[-–—,:;][^()\[\]]*+)?[\])](?!\()
        | ^\**(?i:optional)\**:)
    | (?P<hedge>[\[(（](?i:future|stretch(?:\ goal)?|out\ of\ scope(?:\ for[\w\ ]*+)?|"""
    + OPTIONAL_WORD
    + r"""|optional(?=/))(?:[-–—,，:;/][^()（）\[\]]*+)?[\])）](?!\())
    | (?P<skipped>[\[(](?:(?i:skipped|deferred|cancell?ed)|(?:SKIPPED|DEFERRED|CANCELL?ED)\b[^()\[\]]*+)[\])]
        | [-–—]\ \**(?:SKIPPED|DEFERRED|CANCELL?ED)\b\**(?=$|\ ?[-–—:(]))
    | (?P<done>[\[(](?i:done|completed?)[\])](?!\() | [-–—✅]\ ?\**(?:DONE|COMPLETED?)\**$)
    | (?P<emoji>✅$)
    | (?P<blocked>[\[(]BLOCKED\b[^()\[\]]*+[\])])
    | \[(?:US\d{1,3}|VERIFY|HIGH|MED|MEDIUM|LOW|P\d)\](?!\())""",
    re.X,
)
_MAY_HOLD_TAG = re.compile(r"[\[(（:✅]|[A-Z]{4}|User Manual")
_BY_HAND = re.compile(r"(?:user |final |perform )?manual (?:verification|testing)\b", re.I)
_DECISION = re.compile(r"\b(?:DECISION|APPROVAL) (?:REQUIRED|NEEDED)\b")
_STATES: dict[str, PlanState] = {"optional": "optional", "skipped": "skipped", "done": "done"}
_ORDINARY_WORDS = ("person", "optional", "hedge", "skipped", "done")
_WORD_BEFORE, _WORD_AFTER = re.compile(r"[\w`,] ?$"), re.compile(r",? ?[\w`]")
_CAPITALS = re.compile("[A-Z]{4}")
_ASCII_WORD = re.compile(r"[a-z0-9]+")
_ID_PARTS = re.compile(r"\d+|\w")
_SLUG_LENGTH = 32


class Label(NamedTuple):
    id: str
    kind: Kind
    title: str
    word: str = ""
    """What stands before the id, such as "Task"."""
    state: PlanState = "open"
    """What the words claim, for a box that is still blank."""
    person: bool = False
    group: str = ""
    """Tasks of one group may run together. `[P]` is the group "*"."""
    model: str = ""

    @property
    def numbered(self) -> bool:
        """A ticket number is an id, but implies no order."""
        return bool(self.id) and self.kind != "ticket"

    @property
    def order(self) -> list[int]:
        """By which 2.10 follows 2.9, and 3b follows 3a."""
        return [int(part) if part.isdecimal() else ord(part) for part in _ID_PARTS.findall(self.id)]


def read_label(text: str, *, heading: bool = False) -> Label:
    """A ✅ marks a heading as done. Beside a box, it is the box that counts."""
    text = unicodedata.normalize("NFC", " ".join(text.split()))
    # The stamp goes first, so that it can change nothing else.
    stamped, text = heading and text.endswith(STAMP), text.removesuffix(STAMP) if heading else text
    name, word, lead = "", "", ""
    kind: Kind = "none"
    rest = text
    if found := _ID.match(text):
        word, lead = found["word"] or "", found["lead"]
        if word:
            name, kind = found["worded"] or "", _KINDS.get(word.lower(), "task")
        else:
            kinds: tuple[Kind, ...] = ("number", "code", "story", "ticket")
            kind = next(each for each in kinds if found[each])
            name = found[kind].lstrip("#")
        rest = _after_id(text, found)
    # Conductor ends each phase with such a task, and numbers none of them.
    person = bool(word and not name and _BY_HAND.match(rest))
    label = Label(name, kind, rest, word, "done" if heading and "✅" in lead else "open", person)
    if _MAY_HOLD_TAG.search(rest):
        label = _with_tags(label, heading)
    if stamped:
        label = label._replace(state="done")
    title = label.title
    if title.startswith("**") and title.endswith("**") and title.count("**") == 2:
        title = title[2:-2].strip()
    # The id stays out of the title even then, because renumbering must not change it.
    title = title or ("Untitled" if name else text)
    return label if title is label.title else label._replace(title=title)


def _after_id(text: str, found: re.Match[str]) -> str:
    """The rest of the line, with the bold that began before or after the id still in pairs."""
    rest = text[found.end() :]
    if "**" in rest and (found["lead"] + found["tail"]).count("**") % 2:
        return rest.replace("**", "", 1)
    return rest


def _with_tags(label: Label, heading: bool) -> Label:
    state: PlanState = "blocked" if _DECISION.search(label.title) else label.state
    person, group, model = label.person, "", ""
    kept, at = [], 0
    for tag in _TAG.finditer(label.title):
        if tag[0][0] == "`" or (tag.lastgroup in _ORDINARY_WORDS and _is_mid_sentence(tag)):
            continue
        match tag.lastgroup:
            case "value" if tag["key"].lower() == "model":
                model = tag["value"]
            case "value":
                group = "" if tag["value"].lower() in ("none", "no", "false") else tag["value"]
            case "together":
                group = "*"
            case "person":
                person = True
                continue
            case "hedge":
                # It stays in the title, by which a run knows its task.
                state = "optional"
                continue
            case "emoji":
                state = "done" if heading else state
            case "blocked":
                state = "blocked"
            case "needs" if tag[0][0] == "(" and not any(map(str.isdigit, tag[0])):
                continue
            case name if name in _STATES:
                state = _STATES[name]
        kept.append(label.title[at : tag.start()])
        at = tag.end()
    title = " ".join(" ".join([*kept, label.title[at:]]).split())
    return Label(label.id, label.kind, title, label.word, state, person, group, model)


def _is_mid_sentence(tag: re.Match[str]) -> bool:
    """As in "Add an (optional) timeout". Capitals are meant as a tag wherever they stand."""
    before, after = tag.string[max(tag.start() - 4, 0) : tag.start()], tag.string[tag.end() : tag.end() + 4]
    return bool(_WORD_BEFORE.search(before) and _WORD_AFTER.match(after)) and not _CAPITALS.search(tag[0])


def slug(title: str) -> str:
    """The first words of a title, in any script."""
    title = title[: _SLUG_LENGTH * 4].casefold()
    if title.isascii():
        words = _ASCII_WORD.findall(title)
    else:
        words = "".join(each if unicodedata.category(each)[0] in "LMN" else " " for each in title).split()
    whole = "-".join(words)
    if len(whole) > _SLUG_LENGTH:
        whole = whole[: _SLUG_LENGTH + 1].rpartition("-")[0] or whole[:_SLUG_LENGTH]
    return whole or "task"
