"""What the words of a heading suggest, in a plan that has no boxes to go by."""

import re

from loopwarden.formats.plan.labels import STAMP, TASK_WORD, Label, read_label
from loopwarden.formats.plan.status import FINISHED

# Numbered under one of these words, a heading is a piece of work wherever it stands.
STAGE = re.compile(
    rf"{TASK_WORD}|phase|stage|part|milestone|m|t|fix|change|feature|pr|commit|sprint|week|day|wave|batch|slice"
    r"|bloque|bloco|fase|fas|faza|fáze|vaihe|aşama|etapa|parte|partie|teil|bagian|tahap|фаза|этап|етап|часть|阶段|階段|步|部分|フェーズ|段階",
    re.I,
)
NEVER_WORK = re.compile(
    r"option|alternative|approach|challenge|risk|question|q|example|decision|adr|scenario|test|case|appendix"
    r"|version|v|table|figure|iteration|attempt|round|assumption|方案",
    re.I,
)
CHECKING = re.compile(
    r"\b(?:v[eé]rif|validation\b|test(?:s|ing)?\b|qa\b|acceptance|criteria|prueba|проверк|верификац|перевір|тест)"
    r"|验证|驗證|测试|验收|検証|テスト|검증|테스트",
    re.I,
)
BACKGROUND = re.compile(
    r"\b(?:contexte?o?|background|root causes?|current (?:state|behaviou?r|implementation|architecture|flow)"
    r"|what exists|decisions?|risks?|considerations|alternatives|trade-?offs|edge cases|questions|notes"
    r"|references|assumptions|prerequisites|rollback|getting started|usage|examples?|not doing|not chang\w+|контекст"
    r"|findings|risiken|risques|riesgos|riscos)\b"
    # In "context manager" or "usage tracking" the word only qualifies a thing to build.
    r"(?! (?!(?:and|or|for|of|to|on|in|about|from|de\w?|du|e|et|y|und|plan|strategy|log|made|notes|analysis"
    r"|assessment|summary)\b)[a-z])"
    r"|背景|现状|风险|决策|コンテキスト|배경",
    re.I,
)
# Boxes under one of these are conditions, where headings spell out the work.
CONDITIONS = re.compile(
    r"\b(?:(?<=\w )checklist|deliverables|requirements|goals|metrics|dependencies|outcomes?)\b|のチェックリスト|检查清单",
    re.I,
)
# The sections that any document has. Numbering them does not make them tasks.
CHAPTER = re.compile(
    r"(?:\w+ )?(?:overview|summary|introduction|context|background|goals?|objectives?|scope|problem(?: statement)?"
    r"|architecture|requirements|tech(?:nology)? stack|timeline|conclusion|risks|references|notes|results?)"
    r"|(?:critical |key |new |modified )?files\b.*"
    r"|tasks|implementation(?: plan| steps)?|proposed changes|.{0,4}(?:概述|背景|目标|架构|技术栈|概要)",
    re.I,
)
CLOSING = re.compile(
    r"(?:build (?:&|and) )?verif(?:y|ication)(?: plan| steps)?|out of scope.*"
    r"|files? (?:changed|touched|to (?:modify|change)|summary)|what we (?:don.t|do not|won.t) .*|.{0,8}(?:파일 목록|文件清单)"
    r"|(?:검증|验证|検証) ?(?:방법|方法|方式)?",
    re.I,
)
_NO_CHANGE = re.compile(
    r"(?:^|[-–—:(] ?)no changes? (?:needed|required)\b(?! (?:to|in|for|on)\b)|^no (?:other )?files (?:need|to) changes?\b"
    r"|^nothing (?:else )?to change|^what (?:\w+ not|\w+n.t) change",
    re.I,
)
WORK_LIST = re.compile(
    r"\b(?:implementa|changes\b|steps\b|tasks\b|to-?dos?\b|fixes\b|action items|next actions|work (?:items|packages)"
    r"|modifications|(?:build|delivery) order|order of (?:operations|work)|work sequence|execution|ord(?:re|en|em) de"
    r"|порядок|реализац|реалізац|изменени|шаги|кроки|задачи|cambios|pasos|passos|tareas|étapes"
    r"|umsetzung|schritte|änderungen|alterações|mudanças)"
    r"|顺序|順序|순서|实现|实施|步骤|改动|修改|任务|待完成|変更|実装|手順|구현|변경|작업|단계",
    re.I,
)
WORK = re.compile(
    rf"{WORK_LIST.pattern}|\b(?:plano?|fix|change|solution|approach|roadmap|milestones|phases|phasing|fases|etapas|breakdown|priorities"
    r"|improvements|этапы|план|решение"
    r"|critical files|files? to (?:modify|change|create|edit))\b|方案|计划|計画|계획|우선순위|里程碑|マイルストーン|마일스톤",
    re.I,
)
# It holds all the work, where "Dashboard changes" holds only a part.
ALL_WORK = re.compile(
    r"\W*+(?:(?:proposed|required|detailed|code|file|key|planned|the) )?"
    r"(?:changes|implementation|steps|tasks|fixes|modifications|plan|files? to \w+(?:\W+\w+)?|file.by.file"
    r"|remaining(?: work)?|work(?: items)?|what to (?:build|change|do)|what.s left)"
    r"(?: (?:plan|steps|details|required|changes|by file))?\W*+|変更内容|実装内容|修改内容|изменения|cambios",
    re.I,
)
ONE_TASK = re.compile(r"\b(?:task|ticket|issue|bug|fix)(?: #?\d+)? ?[:：]", re.I)
# Plain bullets under one of these are a queue of work, or its finished part.
QUEUE = re.compile(
    r"\W*+(?:phases|milestones|pending|pendientes?|in progress|[\w '’]{1,30} to-?dos|up next|next up"
    r"|what.s next|待办\w{0,2}|할 일"
    r"|(?:remaining|outstanding|open) (?:work|items|issues)|(?:high|medium|low) priority|p\d(?: [-–—] .*)?)(?: \([^()]*\))?\W*+",
    re.I,
)
DONE = re.compile(rf"\W*+(?:{FINISHED})(?: \([^()]*\))?\W*+", re.I)
# Work under a heading with one of these may not be meant for now.
SOME_DAY = re.compile(
    r"\b(?:ideas?|futur[eoa]s?|later|long.term|stashed|maybe|stretch|potential|possible|wish\w*|post.(?:mvp|launch|v1)|on hold"
    r"|parked|parking lot|postponed|deferred|blocked|not planned|идеи|später)\b|未来|将来|后续|远期|향후|추후|今後",
    re.I,
)
ORDER = re.compile(
    r"^\W{0,3}(?:add|allow|build|change|clean|configure|convert|create|define|delete|deploy|document|drop|enable"
    r"|expose|extend|extract|fix|generate|handle|implement|improve|install|integrate|make|migrate|modify|move"
    r"|refactor|register|remove|rename|replace|rewrite|run|set|setup|show|split|support|switch|update|upgrade"
    r"|use|wire|write|introduce|port|publish|render|scaffold|provide|hook|simplify|adjust|apply|consolidate)\s+\S|^(?:添加|新增|新建|创建|修改|修复|删除|更新|实现)",
    re.I,
)
# A title that gives an order, or names a file.
ACTION = re.compile(rf"{ORDER.pattern}|[\w\]]/[\w.-]+\.[a-z]|`[\w.-]+\.[a-z]{{1,5}}`|`[\w./-]+/`", re.I)

# What an author was meant to replace.
PLACEHOLDER = re.compile(r"(?:^|[:：] ?| - )(?:\[[^\]:]{2,}\]|<[^>:]+>|\{+\w+\}+|_title_)$")

_HAN = "[一二三四五六七八九十]"
_NUMBERED = re.compile(
    rf"""[^\w`|]{{0,12}}+(?:
      第\s?(?P<nth>{_HAN}{{1,3}}|\d{{1,3}})\s?(?P<unit>阶段|階段|步|部分|段階)
    | (?P<word>[^\W\d_]{{1,20}}?)??[-\s]{{0,2}}\#?
      (?P<id>\d{{1,3}}[a-zA-Z]?(?:\.\d{{1,3}}[a-z]?){{0,3}}(?:[-–]\d{{1,2}}(?=[:：]|\.\s))?
        |\b(?:[IVX]{{2,4}}|[A-Z])(?!\ [a-z])|{_HAN}{{1,2}})
    )(?:(?P<stop>\ufe0f?\u20e3|\**\s*+(?:[:：、)\]—–·]|\.(?!\w)|-+\s))|\**(?=\s|$))""",
    re.X,
)
_VERSION = re.compile(r"0\.\d+\.\d+|\d+\.\d+\.0")
_EXTRA = re.compile(
    r"^\W*(?:deferred|stretch|optional)(?: \([^)]*\))?\W{0,2}:"
    r"|[(（](?:bonus|(?:only )?if time (?:permits|allows|remains)|加分项|オプション)[)）]",
    re.I,
)
_SAYS_DONE = re.compile(
    rf"^\W*[✅✓✔☑√]|[✅✓✔☑](?!\ufe0f?\s?[a-z])|^\W*~~.*~~|\b(?:DONE|COMPLETED?)\W*$"
    r"|^\W*(?i:(?:goals|tasks|items|work|recently|already) (?:done|completed))\W*$"
    r"|^\W*(?:COMPLETED|DONE|已完成|(?:Done|Completed) \()"
    rf"|(?:[-–—:(\[（【✅✓✔☑]|^)\W{{0,4}}(?i:{FINISHED})(?:\W*$|[)\]）】]|\W{{1,3}}\d)"
)


def numbered(heading: str) -> Label | None:
    """ "2. Title", or any word and a number, as in "Phase 2: Title" or "Bug #2: Title"."""
    found = _NUMBERED.match(heading)
    if not found:
        return None
    word, name = found["word"] or found["unit"] or "", found["id"] or found["nth"]
    if NEVER_WORK.fullmatch(word) or not (found["stop"] or "." in name or STAGE.fullmatch(word)):
        return None
    # P1 is a priority, and P1-2 a piece of work.
    if word in ("P", "p") and name.isalnum():
        return None
    rest = heading[found.end() :]
    if not word and (_VERSION.fullmatch(name) or ("." in name and not rest.strip())):
        return None
    rest = rest.replace("**", "", found[0].count("**") % 2)
    label = titled(rest, says_done(found[0]))
    return label._replace(id=word + name if len(word) == 1 and word.isascii() else name, word=word)


def as_stage(text: str) -> Label | None:
    label = numbered(text)
    return label if label and STAGE.fullmatch(label.word) else None


def as_phase(text: str) -> Label | None:
    """With fewer words than `STAGE`, for places where "Fix 2" or "Week 1" need not be work."""
    label = as_stage(text)
    return label if label and label.word.casefold() in ("phase", "stage", "step", "milestone") else None


def titled(text: str, done: bool = False) -> Label:
    label = read_label(f"1. {text}", heading=True)._replace(id="")
    if done or says_done(text):
        return label._replace(state="done")
    return label._replace(state="optional") if label.state == "open" and _EXTRA.search(text[:200]) else label


def is_aside(text: str) -> bool:
    """ "Add tests" is work, and "Tests" is not."""
    text = text[:200]
    return bool(CHECKING.search(text) or BACKGROUND.search(text)) and not ACTION.search(text)


def asks_no_change(text: str) -> bool:
    return bool(_NO_CHANGE.search(text[:200]))


def says_done(text: str) -> bool:
    """In its own words, which our stamp is not."""
    return bool(_SAYS_DONE.search(text.rstrip().removesuffix(STAMP)[:300]))
