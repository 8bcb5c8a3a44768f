#!/bin/sh
# A Stop hook: when a worker claims a large change, a fresh context reads it over, once for each task.
#
# Copy this to .claude/hooks/, merge clear-context-hook.settings.json into .claude/settings.json,
# and commit both. Only loopwarden's workers claim tasks, so your own sessions are not affected.

LEAST_FILES=5

grep -q 'TASK-DONE' || exit 0
cd "${CLAUDE_PROJECT_DIR:-.}" || exit 0

changed=$(git status --porcelain --untracked-files=all | wc -l)
[ "$changed" -ge "$LEAST_FILES" ] || exit 0

# Each task starts from a commit of its own, and nothing in .checkpoints/ ever lands.
mark=.checkpoints/read-over-at
start=$(git rev-parse HEAD) || exit 0
[ "$(cat "$mark" 2>/dev/null)" != "$start" ] || exit 0
mkdir -p .checkpoints && echo "$start" >"$mark" || exit 0

cat <<JSON
{
  "decision": "block",
  "clearContext": true,
  "reason": "Another context did this task. Read its uncommitted changes as a reviewer, mend what is wrong or missing, and claim the task again.",
  "systemMessage": "$((changed)) files changed, so a fresh context reads them over."
}
JSON
