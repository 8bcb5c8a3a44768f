"""Plans without boxes, the choice between two readings, and the formats of other tools."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loopwarden.core.model.errors import BadInput
from loopwarden.core.model.plan import choice_line
from loopwarden.formats.plan.addition import new_task_text
from loopwarden.formats.plan.reader import parse_plan
from loopwarden.formats.plan.ticks import carry, marked
from loopwarden.host.planfile import load_plan


def read(text, file="plan.md", **options):
    return parse_plan(text.encode(), file, **options)


def seen(text, file="plan.md"):
    return ", ".join(
        task.title + ("" if task.state == "open" else f" ({task.state})") for task in read(text, file).tasks
    )


def doc(outline):
    """Lines are parted by `|`, and `~` is a line of prose."""
    return "".join("Some words.\n" if line == "~" else f"{line}\n" for line in outline.split("|"))


READINGS = {
    "# TODO|## Done|- Phase 1: Warp|## Pending|- Phase 2: Weft|## Later|- Phase 3: Dye": "Warp (done), Weft, Dye (optional)",
    "## Choices|- [ ] Warp|## Open questions|- [ ] Store the answers": "Warp, Store the answers",
    "# P|## Changes|### 1. Warp [DONE]|~|### 2. Lock [manual]|~|## Implementation order|1. Warp|2. Lock|3. Pull": "Warp (done)",
    "Loom||Context||~||Step 1: Warp||Step 2: Weft||Verification||~": "Warp, Weft",
    "## Phase 1: Warp (no loom changes needed)|~|## Phase 2: Weft (no changes needed to the reed)|~": (
        "Warp (no loom changes needed), Weft (no changes needed to the reed)"
    ),
    "# Loom|## Problem|~|## Changes|~|## Rollout|- Phase 1: Staff|- Phase 2: All": "Loom",
    "# P|It gives:||[] for no wool||## Changes|### 1. Warp|~|### 2. Weft|~": "Warp, Weft",
    "- [ ] Warp|-[] Weft|## Things to do manually|- [ ] Lock": "Warp, Weft",
    "# P|### US-01 - Warp|~|### US-02 - Submit review|~|### US-03 - Weft|~": "Warp, Submit review, Weft",
    "- [ ] Warp|## Stretch phase A|- [ ] Dye|## Bonus features|- [ ] Hem|## Bonus|- [ ] Pay": (
        "Warp, Dye (optional), Hem (optional), Pay"
    ),
    "# Story 1.2: Loom|~|### Acceptance Criteria|- Even": "Loom",
    "## Loom plan|### 1. Wool|~|### 2. Milestones|1. Warp|2. Weft|### 3. Shop|~|### 4. Goals|~|### 5. Scope|~": "Warp, Weft",
    "- [ ] Warp (Optional/Future)": "Warp (Optional/Future) (optional)",
    "Plan: Loom||Context||~||Approach||1. Warp|2. Weft||Verification||1. Pull|2. Tug": "Warp, Weft",
    "# Loom||**Changes**|- [ ] Warp||**Verification**|- [ ] Pull": "Warp, Pull",
    "# P|## Changes|### `a.py`|~|### `b.py`|~|### No other files need changes|~": "`a.py`, `b.py`",
    "# P|## Changes|### 1. Warp|~|### 2. Weft|~|### 3. Nothing else to change|~": "Warp, Weft",
    "# P|## Changes|### 1. Warp|~|### 2. Exit early when nothing changes|~": "Warp, Exit early when nothing changes",
    "# P|## MVP|### 1. Context - `src/a/`|~|### 2. Loom - `src/b/`|~": "Context - `src/a/`, Loom - `src/b/`",
    "# P|## 1. Signatures|~|~|## 2. Benefits|~|~|## 3. Implementation checklist|1. Warp|2. Weft": "Warp, Weft",
    "# P|## 1. Strategy|~|## 2. Phase 1: Warp|~|## 3. Phase 2: Weft|~|## 4. Summary|~": "Warp, Weft",
    "# P|## Scope|- **Phase 1**: Warp|- **Phase 2**: Weft|## Verification|~": "Warp, Weft",
    "# Loom|## Problem|~|## Fix|~|## Roadmap|- Phase 2: Dye|- Phase 3: Hem": "Loom",
    "# P|## Wave 1: Warp|~|## Wave 2: Weft (change log)|~|## Wave 3: Dye|~": "Warp, Weft (change log), Dye",
    "# Loom|## Goal|~|## Frame|~|## Verification|~": "Loom",
    "# Loom|Status: superseded|## Goal|~|## Frame|~|## Verification|~": "Loom (skipped)",
    "# P|## Loom|- [ ] Warp|## 6. Open questions|- [ ] Wool?": "Warp",
    "# P|## Open questions|- [ ] Wool?": "Wool?",
    "- [ ] Warp|## Parked - not now|- [ ] Weft|## Parked cars|- [ ] Tow": "Warp, Weft (optional), Tow",
    "# P|## 1. Graph|~|## 2. Analysis|~|## 3. Proposed changes|### Warp|~|### Weft|~": "Warp, Weft",
    "# P|## Phase 1: Warp|### Step 1.1: Wind|~|### Step 1.2: Tie|~|## Phase 2: Weft|~": "Warp, Weft",
    "# P|## M1: Warp|Status: [x] done|~|## M2: Weft|Status: [ ] todo|~|## M3: Dye|Status: [x] Draft": (
        "Warp (done), Weft, Dye"
    ),
    "# P|## M1: Warp|Status: [x] done, or [ ] to do|~|## M2: Weft|~": "Warp, Weft",
    "# P|## Completed (2 of 4)|- Warp|## Pending (50%)|- Weft": "Warp (done), Weft",
    "## Tasks to automate|- [ ] Warp|## Tasks to perform manually (keys)|- [ ] Lock": "Warp",
    "## Steps to stop deploying manually|- [ ] Warp": "Warp",
    "- [ ] Warp|- [ ] Dye (out of scope for this change).": "Warp, Dye (out of scope for this change). (optional)",
    "- [ ] Task 1: Warp|- [ ] Weft|- [ ] Dye|## Checkpoint: Loom|- [ ] Taut": "Warp, Weft, Dye",
    "## Checkpoint: Loom|- [ ] Warp|## Checkpoint: Shop|- [ ] Till": "Warp, Till",
    "# Epic 1: Mill|# Story 1.2: Loom|## Tasks|1. [x] Warp|2. [ ] Weft|## Acceptance Criteria|- [ ] Even": "Warp (done), Weft",
    "---|id: TASK-1|title: Loom|status: To Do|---": "Loom",
    "# P|## Changes|### 1. Warp|~|### 2. Reed - no changes needed|~|### 3. Weft|~|### 4. What will NOT change|~": "Warp, Weft",
    "# P|## Changes|### 1. Warp|~|### 2. Warn if no changes needed|~": "Warp, Warn if no changes needed",
    "# P|## Steps|1. Warp|2. Stretch the weft|3. Deferred: dye|4. Fold (if time permits)": (
        "Warp, Stretch the weft, Deferred: dye (optional), Fold (if time permits) (optional)"
    ),
    "# Loom|## Plan A: Rent|~|## Plan B: Buy|~|## Steps|1. Warp|2. Weft": "Warp, Weft",
    "# Loom|## Steps|To get the tests passing:|1. Warp|2. Weft": "Warp, Weft",
    "# TODO|**Tests**|- Warp|- Weft||**Bugs**|- Dye": "Warp, Weft, Dye",
    "# Loom|## Current state|~|## Next actions|1. Warp|2. Weft": "Warp, Weft",
    "# Bug: Warp|## Notes|~|## Added tasks|- [ ] Weft": "Weft",
    "# P|## Steps|1. Pay (bonus tiers)|2. Retry (if time runs out)": "Pay (bonus tiers), Retry (if time runs out)",
    "# Next task: Warp|## Objective|~|## Scope|~": "Next task: Warp",
    "## Plan: Loom|~||**Steps**|1. Warp|2. Weft||**Verification**|1. Pull||**Further Considerations**|1. Dye": "Warp, Weft",
    "# Loom|## Context|~|## P1-1: Fix the warp|~|## P1-2: Add the weft|~": "Fix the warp, Add the weft",
    "# TODO|## P0: Now|- [ ] Warp|## P1: Soon|~|## P2: Some day|~": "Warp",
    "# TODO|## P0 - Critical|- Warp|- Weft|## P1 - High|- Dye|- Fold": "Warp, Weft, Dye, Fold",
    "# Loom|## Phase 1: Set up|### 1-1. Warp|~|### 1-2. Weft|~|## Phase 2: Finish|### 2-1. Dye|~|### 2-2. Fold|~": (
        "Warp, Weft, Dye, Fold"
    ),
    "# Loom|## Fas 1: Grund|### 1.1 Varp|~|### 1.2 Inslag|~|## Fas 2: Slut|### 2.1 Färg|~|### 2.2 Vik|~": (
        "Varp, Inslag, Färg, Vik"
    ),
    "# P|- [ ] Warp|## Dyes, trims, folds (optional)|- [ ] Weft": "Warp, Weft (optional)",
    "# P|- [ ] Warp|## Future ideas, stretch goals, wishlist|- [ ] Weft": "Warp, Weft (optional)",
    "# P|- [ ] Warp|## Optional: dyes, trims, folds|- [ ] Weft": "Warp, Weft (optional)",
    "# P|- [ ] Warp|## Future work - dyes, trims, folds|- [ ] Weft": "Warp, Weft (optional)",
    "# Loom|Status: Under review|## Context|~|## Fix|~|## Verification|~": "Loom",
    "# P|## Loom|- [ ] 1. A|- [ ] 2. B|- [ ] 3. C|## Final review|- [ ] 4. D|- [ ] 5. E": "A, B, C, D, E",
    "- [ ] <https://a.example/1>|- [ ] <https://a.example/2>": "<https://a.example/1>, <https://a.example/2>",
    "# P|## Phase 1: Warp|~|## Phase 2: Weft|~|## Out of scope|- [ ] Dye": "Warp, Weft, Dye (optional)",
    "# P|## Spec|- [ ] It weaves|## Tasks|- [ ] Task 1: Warp|- [ ] Task 2: Weft": "Warp, Weft",
    "# P|## Keys|~|## Phasing|1. Warp|2. Weft": "Warp, Weft",
    "## Stage 1: Warp|Status: [DONE]|## Stage 2: Weft|Status: [Pending]": "Warp (done), Weft",
    "---|id: T-7|title: Loom|status: Human Review|---|## Description|~": "Loom (done)",
    "---|id: T-7|title: Loom|status: Icebox|---|## Description|~": "Loom",
    "# Story 3: Loom|**Status:** Development Complete|## Acceptance Criteria|~|## Wish|~": "Loom (done)",
    "# <!-- A comment -->|# Story 1.2: Loom|## Tasks|- [x] Warp|- [ ] Weft": "Warp (done), Weft",
    "# Tasks: Loom|## T1 — Warp|- Taut|- Even|## T2 — Weft|- Dense": "Warp, Weft",
    "# Loom TODO|## 1. Warp|~|- Taut|## 2. Weft|~|- Dense": "Warp, Weft",
    "# P|## Keys|~|## Work packages|1. Warp|2. Weft": "Warp, Weft",
    "# P|## Keys|~|## Milestones (one a week)|1. Warp|2. Weft": "Warp, Weft",
    "## This week's TODOs|- Warp|- Weft": "Warp, Weft",
    "# Loom|## The wish|~|## Done means|1. It weaves": "Loom",
    "# P|## Tests, docs, stretch|- [ ] Warp|## Future milestones|- [ ] Weft": "Warp, Weft (optional)",
    "# Sales report|## Context|~|## Changes|~|## Verification|~": "Sales report",
    "# Plan: sales report|## Steps|1. Warp|2. Weft": "Warp, Weft",
    "# Tasks: [NAME]|Input: [a link]|- [ ] T001 Warp": "Warp",
    "# Plan: [NAME]|- [ ] Warp": "Warp",
    "# P|## Context|~|## Changes|### 1. Warp|~|### 2. Weft|~|## Verification|1. Look|2. Pull": "Warp, Weft",
    "# P|## Changes|### 1. Warp|~|### 2. Weft|~|## Verification|- [ ] It holds": "Warp, Weft",
    "# P|### Phase 1: Warp|~|### Phase 2: Weft|~|## Manual Testing Checklist|- [ ] It holds": "Warp, Weft",
    "## Phase A — Warp|### 1a. Wind|~|### 1b. Tie|~|## Phase B — Weft|### 2a. Throw|~": "Warp, Weft",
    "## Bug #1: Snag|~|## Bug #2: Fray|~": "Snag, Fray",
    "## Vaihe 1: Loimi|~|## Vaihe 2: Kude|~": "Loimi, Kude",
    "## 第一阶段：经线|~|## 第二阶段：纬线|~": "经线, 纬线",
    "#### 1. Make a warp -- finished|~|#### 2. Make a weft|~": "Make a warp -- finished (done), Make a weft",
    "## Stage 1: Warp|**Status**: Complete|## Stage 2: Weft|**Status**: Not Started": "Warp (done), Weft",
    "## Phase 1: Warp ✅|~|## Phase 2: Weft (optional)|~|## Phase 3: Manual testing|~": "Warp (done), Weft (optional)",
    "## Phase 1: Warp|#### Success Criteria|- [x] Taut|## Phase 2: Weft|#### Success Criteria|- [ ] Even": "Warp (done), Weft",
    "# P|## Problems|### 1. Snag|~|### 2. Fray|~|## Changes|### 1. Warp|~|### 2. Weft|~": "Warp, Weft",
    "# P|## Loom changes|### 1. Warp|~|### 2. Weft|~|## Shop changes|### 1. Till|~": "Warp, Weft, Till",
    "# P|## 1. Overview|~|## 2. Architecture|~|## 3. Roadmap|### Phase 1: Warp|~|### Phase 2: Weft|~": "Warp, Weft",
    "# P|## Changes|### `warp.py`|~|### `weft.py`|~|## Files to modify|1. a|2. b": "`warp.py`, `weft.py`",
    "# P|## Context|1. Old|2. Slow|## Steps|1. Warp|   - taut|2. Weft|## Test plan|- [ ] Even": "Warp, Weft",
    "# TODO|- Warp|- ~~Weft~~|## Done|- Dye": "Warp, ~~Weft~~ (done), Dye (done)",
    "# Mend the loom|## Context|~|## Fix|~|## Verification|- [ ] It holds": "Mend the loom",
    "# P|## Changes|### 1. Warp|~|### 2. Weft|~|## Testing|### Step 1: Look|~|### Step 2: Pull|~": "Warp, Weft",
    "### 1. Add a warp|- [ ] Wind|- [ ] Tie|### 2. Add a weft|~": "Add a warp, Add a weft",
    "---|status: done|---|# P|## Phase 1: Warp|~|## Phase 2: Weft|~": "Warp (done), Weft (done)",
    "# P|## Snags|1. Warp|2. Weft|## Clutter|3. Trim|## Files|1. a": "Warp, Weft, Trim",
    "# P|## Work||**Step 1: Warp**|- [ ] Tie|**Step 2: Weft**|~||**Step 3: Dye**|~": "Warp, Weft, Dye",
    "# Loom|## Context|~|## Design|~|## Verification|~": "Loom",
    "# P|## Phase 1: Warp|~|## Phase 2: Weft|~|## Release checklist|- [ ] Tagged": "Warp, Weft",
    "# P|## Steps|### Step 1: Warp|~|### Step 2: Weft|~|## Example|### Step 1: Look|~": "Warp, Weft",
    "# P|## Shop changes|### Till|~|### Door|~|## Implementation steps|1. Warp|2. Weft": "Warp, Weft",
    "# P|## Files to create|### `warp.py`|~|## Files to modify|### `weft.py`|~": "`warp.py`, `weft.py`",
    "# TODO|## Open|### Add a warp|- Due: May|## Closed|### Add a weft|- Due: June": "Add a warp, Add a weft (done)",
    "# P|## Spring|Steps, in order:||1. Warp|2. Weft": "Warp, Weft",
    "## Fase 1: Warp|**Estado**: Completado|## Fase 2: Weft|**狀態（Status）**: Pending": "Warp (done), Weft",
    "### Task 1: Warp ✅ 3 May|~|### Task 2: Show a ✅ when taut|~": "Warp ✅ 3 May (done), Show a ✅ when taut",
    "# P|## Status|Complete|### Task 1: Warp|~|### Task 2: Weft|~": "Warp (done), Weft (done)",
    "# P|## Status|- Done: the frame|## Phase 1: Warp|~|## Phase 2: Weft|~": "Warp, Weft",
    "# P|Status: In review|## Phase 1: Warp|~|## Phase 2: Weft|~": "Warp, Weft",
    "# Task 1: Warp|Status: Done|# Task 2: Weft|~": "Warp (done), Weft",
    "---|title: Loom|status: completed|---|## Context|~|## Verification|~": "Loom (done)",
    "# P|## 1. Loom|~|~|~|~|## 2. Shop|~|~|~|~|## Build order|1. Warp|2. Weft": "Loom, Shop",
    "# P|" + "~|" * 9 + "## 1. Loom|- Add a warp|## 2. Shop|- Remove the till": "Loom, Shop",
    "# P|## A. Loom changes|### 1. Warp|~|### 2. Weft|~|## B. Shop|### 1. Till|~": "Warp, Weft, Till",
    "# P|## Phase 1: Warp|~|## Phase 2: Weft|~|## 各段の完了条件|- [ ] Taut|- [ ] Even": "Warp, Weft",
    "# P|## Phase 1: Loom|1. Warp|2. Weft|## Phase 2: Shop|3. Till": "Warp, Weft, Till",
    "# P|## Phase 1: Loom ✅|### 1. Warp|~|## Phase 2: Shop|### 2. Till|~|### 3. Door|~": "Warp (done), Till, Door",
    "## Part 1: Loom|### 1.1 Warp|### 1.2 Weft|## Part 2: Shop|### 2.1 Till|### 2.2 Door": "Warp, Weft, Till, Door",
    "# P|## Phase 1: Loom|1. Warp|2. Weft|## Phase 2: Shop|1. Till": "Loom, Shop",
    "# P|## Phase 1: Loom|Status: Done|1. Warp|2. Weft|## Phase 2: Shop|3. Till": "Loom (done), Shop",
    "# P|## Phase 1: Loom|1. Warp|2. Weft|## Phase 2: Shop|3. Till|## Phase 3: Van|~": "Loom, Shop, Van",
    "# P|## Phase 1: Loom|### Step 1: Warp|~|## Phase 2: Testing|### Step 1: Pull|~": "Warp, Pull",
    "# P|## Add a warp|~|## Add a weft|~|## Risks|~": "Add a warp, Add a weft",
    "# P|## Done|- Warp|## Backlog|- Weft": "Warp (done), Weft",
    "# P|## Phases|- [completed] Warp|- Weft|## Notes|- Wool": "Warp (done), Weft",
    "- Warp|- Weft": "Warp, Weft",
    "# Loom|1. Warp|2. Weft": "Warp, Weft",
    "# Loom|- Warp|- Weft|- Dye|- Hem": "Warp, Weft, Dye, Hem",
    "# Plan|## 1. Loom|~|## 2. Changes|~|## 3. Testing|~|## 4. Done when|~": "Plan",
    "# P|## Changes|### 1. Warp|~|### 2. 纬线（可选，很快）|~": "Warp, 纬线（可选，很快） (optional)",
    "# P|## Task 1: Warp|~|## Task 2: Weft|~|## Completion record|All two tasks are complete.": "Warp (done), Weft (done)",
    "# P|## Task 1: Warp|~|## Task 2: Weft|~|## Completion criteria|All tasks are complete.": "Warp, Weft",
    "# P|## Priority 1: Loom|### 1.1 Add a warp|### 1.2 Add a weft|## Priority 2: Fix the shop|### 2.1 Add a till"
    "|### 2.2 Door": "Add a warp, Add a weft, Add a till, Door",
    "# P|## Phase 1: Loom|### R7. Warp|### R2. Weft|### R4. Dye|## Phase 2: Shop|### R9. Till": "Warp, Weft, Dye, Till",
    "# P|## Parts|### 1. Loom|Files to create:|### 2. Shop|**File:** `till.py`|### 3. Verification|~": "Loom, Shop",
    "# P|## Changes|### 1. Warp|~|### 2. Validation|~": "Warp, Validation",
    "# P|## Issue 1: Snag|~|~|## Issue 2: Fray|### Step A: Trim|~|### Step B: Hem|~|## Issue 3: Knot|~": "Snag, Fray, Knot",
    "# P|## Task list|### [3.1] Warp|~|### [3.2] Weft|~": "Warp, Weft",
    "# P|## Breakdown|### Session 1 — Warp|~|### Session 2 — Weft|~": "Warp, Weft",
    "# P|### Phase 1|#### 1.1. [x] Warp|~|#### 1.2. [ ] Weft|~": "Warp (done), Weft",
    "# P|## Loom|### Tasks|1. Warp|2. Weft|## Shop|### Tasks|1. Till|## Release checklist|- [ ] Even": "Warp, Weft, Till",
    "# Roadmap|## 0.2.0|- √ Warp|- Weft|## 1.0|- Dye|## Ideas|- Hem|## Links|- <https://example.org>": (
        "√ Warp (done), Weft, Dye, Hem (optional)"
    ),
    "# TODO|## Bugs|## Loom|- Warp|## Tests|- Pull": "Warp, Pull",
    "# P|## Completed|### Loom|- Warp|## Pending|### Shop|- Till|### Testing|- Pull": "Warp (done), Till, Pull",
    "2. A note||Sprint 1 — Warp|~|Sprint 2 — Weft|~": "Warp, Weft",
    "# Snag|## Problem|~|## Fix|~|~|~|~|~|It shows that:|1. Warp|2. Weft": "Snag",
    "# Loom - Implementation Complete|## Changes|### 1. Warp|~|### 2. Weft|~": "Warp (done), Weft (done)",
    "# Plan|## 1. Goals|### 1.1 Now|### 1.2 Then|## 2. Scope|### 2.1 Loom|## 3. Approach|### 3.1 Wool|~": "Plan",
    "# P|## P0|- Warp|- Weft|## P1 - Shop|- Till": "Warp, Weft, Till",
    "# Tasks: Loom|## Checklist|1. Warp|2. Weft": "Warp, Weft",
    "# P|## Implementation|### Loom context manager|~|### Usage meter|~|### Edge cases|~": "Loom context manager, Usage meter",
    "# P|## Part A: Loom|### A1. Warp|### A2. Weft|### A3. Dye|## Part B: Shop|### B1. Till": "Warp, Weft, Dye, Till",
    "# P|## 3. Design|### 3.1 Frame|### 3.2 Reed|## 4. Implementation|### 4.1 Warp|### 4.2 Weft": "Warp, Weft",
    "# P|## Findings|### 1. `a.py` is slow|### 2. `b.py` is slow|## What to build|### Warp|~|### Weft|~": "Warp, Weft",
    "# Roadmap|## v1 (released 2025)|- Warp|## v2 [DONE]|- Weft|## v3|- Dye": "Warp (done), Weft (done), Dye",
    "## Étape 1 : Chaîne — FAIT|~|## Étape 2 : Trame|~": "Chaîne — FAIT (done), Trame",
    # Boxes that are the work stay the tasks.
    "# P|## Part 1: Why|~|## Part 2: For whom|~|## Part 3: Implementation tasks|- [ ] Warp|- [ ] Weft": "Warp, Weft",
    "- [ ] Warp|- [ ] Weft (future)||EXTRAS (OPTIONAL)|- [ ] Dye": "Warp, Weft (future) (optional), Dye (optional)",
    "## Loom|- [x] Task 1: Warp|- [x] Task 2: Weft|## Verification status|- [ ] Taut": "Warp (done), Weft (done)",
    "## Loom|- [ ] Task 1: Warp|### Checkpoint A|- [ ] Taut|## Shop|- [ ] Task 2: Till": "Warp, Till",
    "## Phase 1: Warp|- [ ] Wind|## Phase 2: Weft|~": "Wind",
    "## 1. Add a warp|- [ ] 1.1 Wind|## 2. Add a weft|~": "Wind",
    "## 1. Add a warp|- [ ] Wind|## 2. Add a weft|- [ ] Throw": "Wind, Throw",
    "# P|## Changes|### 1. Warp|~|### 2. Weft|~|## Checklist|- [ ] Wind": "Wind",
    "# P|## Steps|1. Warp|2. Weft|## Tasks|- [ ] Test it": "Test it",
    "# P|## Approach|1. Warp|2. Weft|## Unit tests|- [ ] Wind|- [ ] Tie|- [ ] Throw": "Wind, Tie, Throw",
    "# P|## Phase 1: Warp|~|## Phase 2: Weft|~|## Goals|- [x] Wind|- [ ] Tie": "Wind (done), Tie",
    "- [ ] Warp (opcional)|- [ ] Show a (任意) flag": "Warp (opcional) (optional), Show a (任意) flag",
    "# P|## What exists|- [x] Frame|## Work|- [ ] 1.1 Warp|- [ ] 1.2 Weft": "Warp, Weft",
    "- [ ] Warp|1. - [x] Weft|- `[ ]` means open": "Warp, Weft (done)",
    "- [ ] 1. Warp|- [ ] 2. Weft|## Checkpoint|- [ ] 3. Pull|## Review|- [ ] 1. Even": "Warp, Weft, Pull",
    # Other tools
    "<objective>|~|</objective>|<feature>|<name>Warp</name>|</feature>": "Warp",
    "# Story 1.2: Loom|## Record|### Tasks|- [ ] Warp|- [ ] Weft": "Warp, Weft",
    "---|todos:|  - id: warp|    content: 'Warp: taut'|    status: completed|  - id: weft|    content: >-|      Weft"
    "|    status: in_progress"
    "|  - content:\u00a0Dye|draft: true|---|## Phase 1: a|~|## Phase 2: b|~": "Warp: taut (done), Weft, Dye",
    "---|todos: []|---|# P|## Phase 1: Warp|~|## Phase 2: Weft|~": "Warp, Weft",
    "# Story 1.2: Loom|## Acceptance Criteria|- [ ] Even|## Tasks / Subtasks|- [x] Warp|  - [x] Tie|### Validation|- [ ] Weft"
    "|### Review Follow-ups (AI)|- [ ] Trim|## QA Results|### Ideas|- [ ] Dye": "Warp (done), Weft, Trim",
    "- [ ] Task: Warp|- [ ] Task: Conductor - User Manual Verification 'Warp'": "Warp",
    "- [x] Task: Warp|- [x] Task: Manual Verification": "Warp (done)",
    "## Key|- [ ] To do|- [~] Dropped|## Loom|- [~] Warp|- [ ] Weft": "Warp (skipped), Weft",
    "Legend: `[-]` in progress, `[x]` done||- [-] Warp": "Warp",
    "[-] Warp|  [ ] Tie|[\u00a0] Weft": "Warp, Weft",
    "## 1단계|- [ ] Warp|## 2단계 (향후 확장)|- [ ] Weft": "Warp, Weft (optional)",
    '<task type="checkpoint:decision">|<name>Wool?</name>|</task>|<task>|<name>Warp</name>|</task>': "Warp (blocked)",
    "```|<task>|<name>Example</name>|</task>|```|- [ ] Warp": "Warp",
}


@pytest.mark.parametrize("outline", READINGS)
def test_what_one_task_is(outline):
    assert seen(doc(outline)) == READINGS[outline]


@pytest.mark.parametrize("outline", READINGS)
def test_finishing_changes_no_task_but_in_its_state_and_every_offered_reading_works(outline):
    data = doc(outline).encode()
    first = plan = parse_plan(data, "plan.md")
    for index in [index for index, task in enumerate(first.tasks) if task.state == "open"]:
        data = marked(data, plan.tasks[index].marks)
        plan = parse_plan(data, "plan.md")
        assert plan.tasks[index].state == "done"
        assert [(each.id, each.title, each.digest) for each in plan.tasks] == [
            (each.id, each.title, each.digest) for each in first.tasks
        ]
    for name in first.reading.others:
        assert choice_line(name) in first.reading.notes[0]
        other = read(doc(outline) + choice_line(name))
        assert (other.reading.name, other.reading.others) == (name, ())
        assert other.tasks and [each.title for each in other.tasks] != [each.title for each in first.tasks]


@pytest.mark.parametrize("outline", READINGS)
def test_a_task_can_be_added_to_any_reading(outline):
    data = doc(outline).encode()
    for text in ("Hem it", "Press it"):
        before = parse_plan(data, "plan.md").tasks
        data += new_task_text(data, "plan.md", text)[1]
        *old, new = parse_plan(data, "plan.md").tasks
        assert ([each.digest for each in old], new.title) == ([each.digest for each in before], text)


def test_an_added_phase_is_numbered_like_the_others_and_follows_them():
    data = doc("# P|## Plan|### Phase 1: Warp|~|### Phase 2: Weft|~|## Verification|~").encode()
    added = new_task_text(data, "plan.md", "Hem")[1]
    assert added == b"\n## Added tasks\n\n### Phase 3: Hem\n"
    assert parse_plan(data + added, "plan.md").tasks[-1].after == ("2",)


def test_a_box_appended_to_a_plan_of_headings_is_one_more_task():
    assert seen(doc("# P|## Changes|### 1. Warp|~|### 2. Weft|~|## Result|~|- [ ] Hem")) == "Warp, Weft, Hem"


def test_a_heading_that_never_runs_is_named_with_the_way_to_run_it():
    text = doc("## Phase 1: Warp|- [ ] Wind|## Phase 2: Weft|~")
    (note,) = read(text).reading.notes
    assert '"Weft" at line 3 is no task' in note
    assert seen(text + re.search("<!--.*?-->", note)[0]) == "Warp, Weft"


def test_a_numbered_part_of_the_work_is_not_taken_for_a_check_of_it():
    text = doc("# P|## Phase 1|### 1.1 Warp|- [ ] Wind|## Phase 2|### 2.1 Testing|- [ ] Pull")
    assert seen(text) == "Wind, Pull" and "never runs" not in " ".join(read(text).reading.notes)


def test_checks_that_run_as_tasks_are_pointed_out():
    text = doc("- [ ] Wind|## Verification|- [ ] It holds")
    assert '"Verification" at line 2 run as tasks' in read(text).reading.notes[0]
    assert seen(text.replace("Verification", "Success criteria")) == "Wind"


def test_a_parent_that_runs_beside_its_subtasks_is_pointed_out():
    text = doc("- [ ] 1. Loom|  - Build it|- [ ] 1.1 Warp|- [ ] 1.2 Weft")
    (note,) = read(text).reading.notes
    assert seen(text) == "Loom, Warp, Weft" and '"Loom" at line 1 is a task beside its subtasks' in note
    indented = re.sub(r"(?m)^(?=.*1\.\d)", "  ", text)
    assert seen(indented) == "Warp, Weft" and not read(indented).reading.notes


@pytest.mark.parametrize(("lines", "is_told"), [(100, False), (600, True)])
def test_a_list_whose_description_is_cut_says_so(lines, is_told):
    notes = read(doc(f"# P|## Design|{'~|' * lines}## Steps|1. Warp|2. Weft")).reading.notes
    assert any("only 6,000 characters" in note for note in notes) == is_told


def test_phases_that_are_bullets_run_in_order():
    tasks = read(doc("# P|## Phases|- Phase 1: Warp|- Phase 2: Weft")).tasks
    assert [(task.title, task.after) for task in tasks] == [("Warp", ()), ("Weft", ("1",))]


def test_boxes_outside_the_phases_are_pointed_out():
    phases = "## Phase 1|- [ ] Wind|## Phase 2|- [ ] Throw"
    assert (
        '"Features" at line 1 run as tasks' in read(doc(f"## Features|- [ ] Cloth|{phases}")).reading.notes[0]
    )
    assert not read(doc(phases)).reading.notes


@pytest.mark.parametrize(
    "title", ["Deploy to the shop", "Record a demo video", "Buy wool", "Submit before May"]
)
def test_work_outside_the_repository_may_be_for_a_person(title):
    assert "tag it `[manual]`" in read(f"- [ ] {title}\n").reading.notes[0]


def test_a_json_plan_may_call_its_stories_items():
    assert seen('{"items": [{"title": "Warp", "passes": true}]}', "prd.json") == "Warp (done)"


def test_a_plan_that_is_mostly_not_its_boxes_says_so():
    assert "Most of its text is in no task" in read(doc("# P|" + "~|" * 50 + "|- [ ] Wind")).reading.notes[0]


@pytest.mark.parametrize(
    "outline",
    [
        "# P|~|- [ ] Wind|- [ ] Tie",
        "# P|## Phase 1: Warp|- [ ] Wind|## Phase 2: Weft|- [ ] Throw",
        "### Task 1: Warp|~|### Task 2: Weft|~",
        "# P|## Priority 1: Warp|- [ ] Wind|## Priority 2: Weft|- [ ] Throw|## Completed|- Add a frame",
        "# P|## Phase 1|- [x] 1.1 Wind||**Status**: Complete|## Phase 2|- [ ] 2.1 Throw",
        "# P|## Approach|~|~|~|## Tasks|- [ ] Show a ✅ when taut|- [ ] Write the user manual",
        "# Story 1.2: Loom|Status: done|## Tasks|- [x] Warp|## Dev Notes|" + "~|" * 50,
    ],
)
def test_a_plain_plan_gets_no_remark(outline):
    assert read(doc(outline)).reading.notes == ()


@pytest.mark.parametrize(
    ("outline", "said"),
    [
        ("# P|Status: Done||- [ ] Wind", "Line 2 says that work is finished"),
        ("# P (completed)|- [ ] Wind", "Line 1 says that work is finished"),
        ("# P|## Warp ✅|- [x] Wind|- [ ] Tie", "Line 2 says that work is finished"),
        ("- [ ] Wind|- [ ] ~~Tie~~", "Line 2 says that work is finished"),
        ("- [ ] Wind ✅|- [ ] Tie", "Line 1 says that work is finished"),
        ("### Task 1: Warp|~|## Completion summary|~", "Line 3 says that work is finished"),
        ("# P|## Done (1 and 2)|~|## Task 2: Weft|~|## Task 3: Dye|~", "Line 2 says that work is finished"),
        ("# P|Status: Done|### Task 1: Warp|~", "Line 2 says that the plan is done"),
        ("- [ ] Wind|- [ ] Pull on it by hand", '"Pull on it by hand" at line 2 will run'),
        ("- [ ] Wind|- Add a weft", '"Add a weft" at line 2 is in no task'),
        (
            "# P|## Step 1: Warp|~|## Step 2: Weft|~|## Update the label|~",
            '"Update the label" at line 6 is in no',
        ),
        ("# P|## Loom|- [x] Wind|## Next steps|- Dyeing", '"Next steps" at line 4 is in no task'),
        (
            "# P|## Loom|- [ ] Wind|## Shop|- Add a till|- Add a door|- Fix the bell",
            '"Shop" at line 4 is in no',
        ),
        ("# P|## Fix|~|~|~|## Before we stop|- [ ] It holds", "Most of its text is in no task"),
        ("## Loom|- [ ] 1.1 Wind|- [ ] 1.2 Tie|## Wrap-up|- [ ] Taut", '"Wrap-up" at line 4 run as tasks'),
        ("# P|## Tasks to do|- [ ] Wind|## Threads|- [ ] Red", '"Threads" at line 4 run as tasks'),
        ("# P|## Loom|- [ ] Wind|## Review|- [x] It holds", '"Review" at line 4 run as tasks'),
        ("# P|## Step 1: Warp|~|## Step 2: Weft|~", "the whole document as one task"),
        (
            "## Phase 1: Warp|~|~|- [ ] Wind|- [ ] Tie|## Phase 2: Weft|~|~|- [ ] Throw|- [ ] Beat",
            "for 2 headings",
        ),
        ("- [ ] Wind|- [ ] Tie; blocked on wool", 'on wool" at line 2 will run, though line 2 seems'),
        ("# P|## Now|- [ ] Wind|## Long term|- [ ] Tie", '"Tie" at line 5 will run, though line 4 seems'),
        (
            "# Now|- [ ] Wind|# Future milestones|---|# Two|- [ ] Tie",
            '"Tie" at line 6 will run, though line 3',
        ),
        ("# P|## Story 1.1: Warp|~|## Story 1.2: Weft|~", "read as 2 task sections"),
        ("# P|## Changes|### Warp|~|### Test runner|~|### Weft|~", '"Test runner" at line 5 is in no task'),
        ("- [ ] Wind|- [ ] Sell it (you do this)", "If it is for a person"),
        ("# P|## Loom|- [ ] Wind|## Record|### Status|Complete", "Line 6 says that work is finished"),
        ("# P|## Changes|### 1. Warp|~|### 2. Weft|~|### 3. Verify|~", '"3. Verify" at line 7 is in no task'),
        ("## Phase 1|- [ ] Wind|- [ ] Commit|## Phase 2|- [ ] Throw|- [ ] Commit", "for 2 headings"),
        ("# Story 1.2: Loom|## Work|- [ ] Wind|- [ ] Tie", "loopwarden: boxes"),
        ("## Task 1: Warp|~|## Task 2: Weft|~|## Later|- [ ] Dye", '"Later" at line 5 never run'),
    ],
)
def test_what_speaks_against_the_reading_is_said(outline, said):
    assert said in " ".join(read(doc(outline)).reading.notes)


def test_a_line_of_progress_is_one_task_with_the_phase_of_its_number():
    tasks = read(
        doc("# P|## Progress|- [x] Phase 1: a|- [ ] Phase 2: b|## Phase 1: Warp|~|## Phase 2: Weft|Even")
    ).tasks
    assert [task.state for task in tasks] == ["done", "open"] and tasks[1].text.endswith("Weft\nEven")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("Status: ready-for-dev", "Status: review"),
        ("## Status\nApproved", "## Status\nReady for Review"),
        ("Status: done", "Status: done"),
    ],
)
def test_a_story_goes_to_review_with_its_last_task(before, after):
    data = doc(f"# Story 1.2: Loom|{before}|## Tasks / Subtasks|- [ ] Warp|- [ ] Weft").encode()
    for index, status in enumerate((before, after)):
        data = marked(data, parse_plan(data, "plan.md").tasks[index].marks)
        assert f"Loom\n{status}\n" in data.decode()
    reopened = marked(data, (), parse_plan(data, "plan.md").tasks[1].marks)
    assert b"review" not in reopened.lower() and reopened.endswith(b"[ ] Weft\n")


def test_the_numbered_subtasks_of_a_story_are_steps_unless_they_are_chosen():
    text = doc("# Story 1.2: Loom|## Tasks / Subtasks|- [ ] Task 1: Warp|  - [ ] 1.1 Wind|  - [ ] 1.2 Tie")
    assert seen(text) == "Warp" and choice_line("boxes") in read(text).reading.notes[0]
    assert seen(text + choice_line("boxes")) == "Wind, Tie"
    assert seen(text + choice_line("story")) == "Loom"


def test_the_numbered_tasks_of_a_story_are_offered_when_its_only_boxes_are_elsewhere():
    text = doc("# Story 1.2: Loom|## Tasks|1. Warp|2. Weft|## Notes|- [ ] Aligned")
    assert read(text).reading.others == ("list", "boxes")
    assert "for one task for each box" in read(text).reading.notes[0]


def test_the_headings_under_any_part_can_be_chosen():
    text = doc("# P|## Changes|### 1. Warp|~|### 2. Weft|~|## Shop|### Till|~|### Door|~")
    assert seen(text + choice_line("headings under shop")) == "Till, Door"
    with pytest.raises(BadInput, match="one of: headings, "):
        read(text + choice_line("rows"))


def test_an_added_task_does_not_join_the_boxes_that_check_the_work():
    data = doc("# P|## Loom|- [ ] Wind|## Verification|- [ ] It holds").encode()
    assert new_task_text(data, "plan.md", "Hem")[1] == b"\n## Added tasks\n\n- [ ] Hem\n"


def test_a_summary_beside_a_gsd_plan_finishes_it_unless_a_run_is_under_way(tmp_path):
    path = tmp_path / "01-02-PLAN.md"
    path.write_text("<task>\n<name>Warp</name>\n</task>\n<task>\n<name>Weft</name>\n</task>\n")
    (tmp_path / "01-01-SUMMARY.md").write_text("Another plan's.")
    fresh = load_plan(path)
    assert ([task.state for task in fresh.tasks], fresh.reading.notes) == (["open", "open"], ())
    (tmp_path / "01-02-SUMMARY.md").write_text("Woven.")
    finished = load_plan(path)
    assert [task.state for task in finished.tasks] == ["done", "done"]
    assert "01-02-SUMMARY.md says" in finished.reading.notes[0]
    path.write_bytes(marked(path.read_bytes(), fresh.tasks[0].marks))
    begun = load_plan(path)
    assert begun.tasks[1].state == "open" and "open tasks will run" in begun.reading.notes[0]


def test_boxes_that_only_check_are_refused_until_the_plan_says_what_is_meant():
    text = doc("# Loom|" + "~|" * 12 + "## Verification|- [ ] It holds")
    with pytest.raises(BadInput, match=r"plan\.md:15: the only boxes check.*loopwarden: whole.*draft --from"):
        read(text, allow_empty=True)
    assert (seen(text + choice_line("boxes")), seen(text + choice_line("whole"))) == ("It holds", "Loom")
    assert seen(text + "- [x] It is even\n") == "It holds, It is even (done)"


def test_the_boxes_of_task_sections_can_be_chosen_and_an_unknown_choice_is_refused():
    text = doc("### Task 1: Warp|- [ ] Wind|- [ ] Tie")
    assert seen(text + choice_line("boxes")) == "Wind, Tie"
    assert seen(f"{text}```\n{choice_line('boxes')}\n```\n") == "Warp"
    with pytest.raises(BadInput, match=r"plan\.md:4: .*one of: sections, boxes, whole"):
        read(text + choice_line("rows"))


@pytest.mark.parametrize(
    "outline",
    [
        "# P|## Options|### Option 1: Wool|~|### Option 2: Silk|~",
        "# Loom|## 1. Overview|~|## 2. Architecture|~|## 3. Parts|~",
        "# Plan|- Use wool|- No glue",
        "# Loom|## Phase 1: [Title]|## Phase 2: [Title]",
        "# Plan|See these.|- a.md|- b.md|- c.md|- d.md",
        "# Plan|## Done|- Warp|- Weft",
        "# Loom|## Getting started|1. Clone it|2. Run it",
        "# P|## Phase 1: Warp|~|## Phase 2: Weft|~|## Tasks",
    ],
)
def test_numbers_alone_make_no_tasks(outline):
    with pytest.raises(BadInput, match=r"no task was found.*draft --from plan\.md --output tasks\.md"):
        read(doc(outline))


@pytest.mark.parametrize(
    ("outline", "problem", "choice"),
    [
        ("# Plan: [Name]|## Goal|[One sentence]|## Phase 1|- [ ] Look", "template", "boxes"),
        ("# Plan: {TITLE}|### Step 1: {NAME}|~|### Step 2: {NAME}|~", "template", "sections"),
        ("# Plan|- [ ] [Build A]|- [ ] [Build B]|- [ ] Test", "template", "boxes"),
        ("# Loom findings|## What we tested|~|## Best solution|~", "no task", "whole"),
        ("# Review|- The warp held|- The weft held|- It is even|- It is dense", "no task", "list"),
    ],
)
def test_a_template_or_a_report_is_refused_until_a_reading_is_chosen(outline, problem, choice):
    with pytest.raises(BadInput, match=problem) as refusal:
        read(doc(outline))
    assert choice_line(choice) in refusal.value.remedy and read(doc(outline) + choice_line(choice)).tasks


def test_a_queue_that_says_it_is_empty_is_finished():
    assert read(doc("# Snags|## Open snags|*None today.*")).tasks == ()
    assert read(doc("# Snags|## Known snags|_No known snags._")).tasks == ()


@pytest.mark.parametrize(
    ("file", "text", "name"),
    [
        ("issues.jsonl", '{"id": "a", "issue_type": "bug"}\n{"id": "b"}\n', "a beads export"),
        ("issues.jsonl", '{"id": "a", "issue_type": "bug"}\n', "a beads export"),
        ("my tasks.yaml", "# Tasks\ntasks:\n- name: a\n- name: b\n", "a YAML file"),
    ],
)
def test_a_known_format_that_is_not_read_is_named_with_the_command_that_converts_it(file, text, name):
    with pytest.raises(BadInput, match=f"{name}.*`loopwarden draft --from '?{file}'? --output plan.md`"):
        read(text, file)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("### Task 1: Warp ##  \n", "### Task 1: Warp [DONE] ##  \n"),
        ("- [] Warp\n", "- [x] Warp\n"),
        ("## Part 1: a\nStatus: ⏳ Pending\n## Part 2: b\n", "## Part 1: a\nStatus: Done\n## Part 2: b\n"),
        (
            "---\nid: 7\ntitle: Warp\nstatus: 'To Do'\n---\nTaut.\n",
            "---\nid: 7\ntitle: Warp\nstatus: 'Done'\n---\nTaut.\n",
        ),
        ('<task status="pending">\n<name>a</name></task>', '<task status="done">\n<name>a</name></task>'),
        (
            "---\ntodos:\n- content: Warp\n  status: pending\n---\n",
            "---\ntodos:\n- content: Warp\n  status: completed\n---\n",
        ),
        ("---\ntodos:\n- content: Warp\n---\n", "---\ntodos:\n- content: Warp\n  status: completed\n---\n"),
        ("Step|What\n-|-\n1|Warp \n2|Weft\n", "Step|What\n-|-\n1|Warp [DONE] \n2|Weft\n"),
        ('[{"title": "Warp"}]', '[{"title": "Warp", "passes": true}]'),
        (
            '[{"title": "a", "subtasks": [{"status": "pending"}, {"status": "cancelled"}], "status": "in-progress"}]',
            '[{"title": "a", "subtasks": [{"status": "done"}, {"status": "cancelled"}], "status": "done"}]',
        ),
    ],
)
def test_done_is_written_in_the_plans_own_way_carried_to_another_version_and_can_be_undone(before, after):
    task = read(before).tasks[0]
    assert marked(before.encode(), task.marks).decode() == after
    done = read(after).tasks
    assert (done[0].state, done[0].digest) == ("done", task.digest)
    assert carry(before.encode(), "plan.md", done, {task.id}).data.decode() == after
    assert parse_plan(marked(after.encode(), (), done[0].marks), "plan.md").tasks[0].state == "open"


@pytest.mark.parametrize(
    ("text", "encoding"), [("Натянуть основу", "cp1251"), ("整理经线", "gbk"), ("실 감기", "cp949")]
)
def test_another_code_page_is_refused_and_not_garbled(text, encoding):
    with pytest.raises(BadInput, match=r"plan\.md:2: .*Save it as UTF-8"):
        parse_plan(f"- [ ] Warp\n- [ ] {text}\n".encode(encoding), "plan.md")


def test_a_priority_in_quotes_counts_and_one_in_words_is_remarked_on():
    stories = [
        {"title": "c", "priority": "10"},
        {"title": "b", "priority": 2},
        {"title": "a", "priority": "1"},
    ]
    assert seen(json.dumps(stories), "prd.json") == "a, b, c"
    assert "priority" in read('[{"title": "a", "priority": "high"}]', "prd.json").reading.notes[0]


def test_to_need_a_subtask_is_to_need_its_task():
    tasks = [{"id": 1, "title": "a", "dependencies": [2, "3.1"], "subtasks": []}]
    tasks += [{"id": number, "title": "b"} for number in (2, 3)]
    assert read(json.dumps({"tasks": tasks})).tasks[0].depends == ("2", "3")


def test_one_tag_of_task_master_is_read_and_another_can_be_chosen():
    tags = {name: {"tasks": [{"id": 1, "title": name, "status": "pending"}]} for name in ("silk", "master")}
    plan = read(json.dumps(tags), "tasks.json")
    assert plan.tasks[0].title == "master" and "not those under silk" in plan.reading.notes[0]
    tags["silk"]["loopwarden"] = True
    data = json.dumps(tags).encode()
    offset, added = new_task_text(data, "tasks.json", "Hem")
    new = json.loads(data[:offset] + added + data[offset:])["silk"]["tasks"][-1]
    assert (new["id"], new["status"], new["dependencies"]) == (2, "pending", [])


@pytest.mark.parametrize("shape", ['{"master": %s}', '{"tags": {"master": {"tasks": %s}}, "state": {}}'])
def test_the_tasks_of_a_tag_are_found_in_either_of_its_rarer_places(shape):
    text = shape % '[{"id": 1, "title": "Warp", "status": "pending"}]'
    assert marked(text.encode(), read(text).tasks[0].marks).decode() == text.replace("pending", "done")


LINES = [
    *[
        "# Roadmap",
        "## Ideas",
        "### 3. Verification",
        "## Issue 1: a",
        "## Issue 2: b",
        "### Step 2",
        "## 1.0",
    ],
    *["# Plan", "## Changes", "## Verification", "## Tasks", "## Done", "## Context", "# TODO", "## Fix"],
    *[
        "### 1. Add a",
        "### 2. Add b",
        "## Phase 1",
        "## Phase 2: c ##",
        "### Step 1",
        "### `a.py`",
        "### `b.py`",
    ],
    *[
        "1. a",
        "2. b",
        "- c",
        "- [ ] d",
        "- [x] e",
        "Words.",
        "**Step 1: a**",
        "**Step 2: b**",
        "## Example",
        "",
        "Status: pending",
        "```",
        "---",
        "<task>",
        "</task>",
        "| # | Task | Status |\n|-|-|-|\n| 1 | Add a | |\n| 2 | b | Open |",
        "| 3 | c | odd |",
        "| Phase | Work |\n|-|-|\n| 1 | a |\n| 2 | c |",
    ],
]


@settings(derandomize=True, deadline=None, max_examples=400, database=None)
@given(st.lists(st.sampled_from(LINES), max_size=14))
def test_in_any_plan_a_finished_task_is_done_and_no_task_changes(lines):
    data = "\n".join(lines).encode()
    try:
        tasks = parse_plan(data, "plan.md").tasks
    except BadInput:
        return
    for index, task in enumerate(tasks):
        if task.state == "open":
            after = parse_plan(marked(data, task.marks), "plan.md").tasks
            assert [(each.title, each.digest) for each in after] == [
                (each.title, each.digest) for each in tasks
            ]
            assert after[index].state == "done"


def test_a_plan_of_nothing_but_comments_asks_for_a_goal_and_offers_no_reading():
    with pytest.raises(BadInput) as refused:
        read("<!--\n- [ ] An example\n-->\n\n")
    assert 'draft "' in refused.value.remedy and "--from" not in refused.value.remedy


@pytest.mark.parametrize(
    ("field", "is_told"),
    [('depends_on: ["01-01"]', True), ("dependencies:|  - task-3", True), ("depends_on: []", False)],
)
def test_a_plan_that_depends_on_others_says_so(field, is_told):
    notes = read(doc(f"---|id: 4|{field}|---|- [ ] Warp")).reading.notes
    assert any("Line 3 says that this plan depends on others" in note for note in notes) == is_told


@pytest.mark.parametrize(
    ("review", "reopened"), [("review", "in-progress"), ("Ready for Review", "InProgress")]
)
@pytest.mark.parametrize("rejected", [0, 1])
def test_unticking_any_task_takes_a_story_out_of_review(review, reopened, rejected):
    text = doc(f"# Story 1.2: Loom||Status: {review}||## Tasks|- [x] Warp|- [x] Weft")
    after = marked(text.encode(), (), read(text).tasks[rejected].marks).decode()
    assert f"Status: {reopened}\n" in after and after.count("[x]") == 1
    assert marked(after.encode(), read(after).tasks[rejected].marks).count(b"eview\n") == 1


def test_a_plan_whose_overview_is_cut_is_named_to_the_worker(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "design.md").touch()
    for lines, documents in ((5, ()), (600, ("plan.md",))):
        (tmp_path / "plan.md").write_text(doc(f"# P|## Notes|{'~|' * lines}## Tasks|- [ ] Warp"))
        assert load_plan(tmp_path / "plan.md").documents == documents


def test_every_checkpoint_in_a_row_holds_the_next_task_and_no_later_one():
    text = doc(
        '<task type="checkpoint:decision"><decision>Which wool</decision></task>'
        '|<task type="checkpoint:human-action">|<action>Buy it</action>|</task>'
        "|<task><name>Warp</name></task>|<task><name>Weft</name></task>"
    )
    warp, weft = read(text).tasks
    assert (warp.state, warp.obstacles, weft.state) == ("blocked", ("Which wool", "Buy it"), "open")
    assert "Which wool" in warp.follows and "Buy it" in warp.follows and not weft.follows
    assert seen(marked(text.encode(), warp.marks).decode()) == "Warp (done), Weft"
