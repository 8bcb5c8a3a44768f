"""What a heading or a caption says about the boxes under it.

The patterns match a whole heading, or a whole part of one, so that a feature called "User manual" or
"Optional arguments" is not mistaken for a kind of section.
"""

import re
from functools import lru_cache
from typing import Literal

from loopwarden.formats.plan.labels import OPTIONAL_WORD
from loopwarden.formats.plan.outline import Outline, Section

Role = Literal[
    "plain",
    "tasks",
    "person",
    "manual",
    "criteria",
    "optional",
    "commands",
    "log",
    "summary",
    "review",
    "legend",
]

_CHORES = r"(?:steps?|tasks?|actions?|action\ items|items|work|follow\ ?ups?|checklist|runbook|to\ ?dos?)"
_PEOPLE = r"(?:operators?|humans?|people|person|maintainers?|owners?)"
_SOME_TASKS = "misc|bugs"

# The first role that matches any part of the heading wins.
_VOCABULARY: dict[Role, str] = {
    "person": rf"""
        (?:(?:remaining|required|final|other|post\ \w+)\ )?(?:{_PEOPLE}|manual)
          (?:\ (?:only|required|run|setup|release|deploy|deployment|rollout|follow\ ?up))?
          \ {_CHORES}(?:\ required|\ only)?
        | manual\ setup | (?:{_CHORES}\ |things\ )?(?:to\ )?(?:be\ )?(?:do|done|perform|performed|run)\ (?:manually|by\ hand)
        | (?:{_PEOPLE}|manual)\ only | humans? | by\ hand | user\ actions?\ (?:required|needed)
        | (?:{_CHORES}\ )?(?:reserved\ |only\ |left\ )?(?:for|by|needs?|needing|requires?|requiring)
          \ (?:an?\ |the\ )?(?:{_PEOPLE}|me)(?:\ only|\ action|\ input|\ approval)?
        | human\ (?:review|approval|sign\ off|verification|gates?|decisions?)(?:\ required)?
        | (?:post|after)\ (?:the\ )?(?:completion|merge|merging|deploy|deployment|release)
          (?:\ {_CHORES}|\ verification|\ notes)?
        | (?:do\ not|don\ t|never)\ (?:automate|run) | not\ (?:automated|for\ (?:the\ )?(?:agents?|claude|ai))
        | ручные\ (?:шаги|действия) | после\ завершения | pasos\ manuales | étapes\ manuelles
        | manuelle\ schritte | 手動作業 | 手动步骤 | 人工操作""",
    "criteria": r"""
        (?:(?!verify|check|validate|add|write|define|implement|meet)\w+\ ){0,2}
          (?:success|acceptance|completion|exit|done|verification|validation)\ criteri(?:a|on)
          (?:\ (?:for|checklist|validation|verification|mapping|met|summary)\b.*)?
        | criteria(?:\ for\ .*)? | acceptance | success\ metrics | definition\ of\ done(?:\ .*)? | dod
        | done\ (?:when|means) | expected\ outcomes? | критерии\ \w+ | criterios\ de\ \w+ | critérios\ de\ \w+
        | critères\ d.* | (?:erfolgs|akzeptanz|abnahme)kriterien
        | .{0,12}(?:成功|受け?入れ?|完了|验收|驗收|完成|성공|완료|수락)\ ?(?:基準|条件|标准|標準|기준|조건)""",
    "manual": r"manual(?:\ \w+)?\ (?:test(?:s|ing)?|verification|validation|qa|checks?|review)(?:\ \w+)?",
    "optional": rf"""
        (?:optional|future|deferred|stretch)
          (?:\ (?:future\ )?(?:work|tasks?|items?|steps?|goals?|ideas|extras|features?|enhancements?
          |improvements?|milestones?|phases?|considerations|extensions?|follow\ ?ups?|polish)(?:\ [a-z])?)?
        | bonus\ (?:features|tasks|goals)
        | nice\ to\ haves? | someday(?:\ maybe)? | icebox | parked | parking\ lot | postponed | shelved | not\ now
        | out\ of\ scope | non\ goals | won\ t\ (?:do|fix)
        | {OPTIONAL_WORD} | 如有时间 | if\ time\ (?:permits|allows) | wish\ ?list | long\ term\ vision
        | 향후(?:\ (?:확장|계획|과제|개선))? | 선택\ ?사항 | 将来の?(?:拡張|対応)? | 未来(?:扩展|计划) | на\ будущее""",
    "legend": r"(?:status\ |task\ )?(?:legend|key) | légende | leyenda | legenda | легенда | 凡例 | 图例 | 범례",
    "commands": r"(?:validation|verification|check)\ commands? | команды\ (?:проверки|валидации)",
    "log": r"""
        (?:(?:progress|work|change|session|activity|execution|iteration|decision)\ ?log)
        | (?:(?:version|revision|iteration)\ )history | parallel\ (?:execution\ )?examples?""",
    "summary": r"(?:\w+\ ){0,2}(?:work|tasks?|progress|status)\ summary | summary\ of\ .*",
    "tasks": rf"""
        (?:(?:added|new|more|extra|other|open|remaining|implementation|additional)\ )?
          (?:tasks|task\ list|to\ ?dos?)
        | review\ follow\ ups | implementation\ steps | backlog | inbox | queue | {_SOME_TASKS}
        | задачи | tareas | tâches | aufgaben | tarefas | タスク | 任务""",
    "review": r"""
        (?:\w+\ ){0,3}(?:checklist|verification|validation|review|prerequisites|questions|deliverables|gates?
          |requirements|goals|metrics|assumptions|risks|sign\ off|체크리스트)
        | (?:\w+\ )?(?:verification|validation)\ (?:status|results?|report)
        | spec | what\ (?:already\ )?exists | current\ state
        | checkpoint(?:\ \w+){0,4}""",
}
_PATTERNS = {role: re.compile(pattern, re.X) for role, pattern in _VOCABULARY.items()}
_ANY = re.compile("|".join(f"(?:{pattern})" for pattern in _VOCABULARY.values()), re.X)
_PARTS = re.compile(r"[():：（）\[\]—–,，、/]| -+ |&[^(\[]*+")
_WORD = re.compile(r"[^\W\d_]+")
_ASIDE = re.compile(r"[(\[](?:manual|operator|human)\b(?:[)\]]|\s*[-—–,])", re.I)
# spec-kit leaves this on its test sections even when tests were asked for.
_IF_REQUESTED = re.compile(r"\btests?\b.*\boptional\b.*\b(?:if|requested)\b", re.I)
_KINDS_OF_WORK = re.compile(r"([\w ]+)(?:,[\w ]+){2,}")

_WEAK: tuple[Role, ...] = ("plain", "tasks", "summary", "review")


@lru_cache(maxsize=1024)
def role_of(heading: str) -> Role:
    heading = heading[:200].casefold()
    if _ASIDE.search(heading):
        return "person"
    parts = [" ".join(_WORD.findall(part)) for part in _PARTS.split(heading)]
    if parts := [part for part in parts if _ANY.fullmatch(part)]:
        for role, pattern in _PATTERNS.items():
            if any(map(pattern.fullmatch, parts)):
                return "plain" if role == "optional" and _only_seems_optional(heading) else role
    return "plain"


def _only_seems_optional(heading: str) -> bool:
    """In "Tests, docs, stretch" the word speaks for one kind of work among others."""
    if kinds := _KINDS_OF_WORK.fullmatch(heading):
        return role_of(kinds[1]) != "optional"
    return bool(_IF_REQUESTED.search(heading))


def names_all_tasks(heading: str) -> bool:
    """As Tasks does. Bugs are only one kind of task among others."""
    return role_of(heading) == "tasks" and not re.fullmatch(rf"\W*(?:{_SOME_TASKS})\W*", heading[:200], re.I)


def within(outer: Role, own: Role) -> Role:
    """The role of something that lies inside something else."""
    if outer == "commands":
        return own
    if outer == "person" or own == "plain" or (own in ("summary", "review") and outer not in _WEAK):
        return outer
    return outer if outer == "optional" and own == "tasks" else own


def title_of(outline: Outline) -> Section | None:
    """The heading that names the whole plan, and so says nothing about its parts."""
    top = outline.sections[0].children
    # A story may have the name of its epic above it.
    if len(top) == 2 and top[0].text.startswith("Epic ") and outline.is_blank(top[0].row + 1, top[0].end):
        top = top[1:]
    alone = top and top[0].level == 1 and len(top) == 1 and not outline.sections[0].items
    return top[0] if alone else None
