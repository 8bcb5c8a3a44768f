#!/bin/sh
# Stands first on a lane's PATH as `git`. A call that addresses the lane is given a private repository,
# which borrows the real one's objects. So add, mv, stash and commit all work, and none reaches the real one.

git=@git
real=@real
real=${LOOPWARDEN_REAL_GIT:-$real}
top=@top
files=@files
private=$LOOPWARDEN_PRIVATE_GIT

addresses_lane() (
    while [ $# -gt 0 ]; do
        case $1 in
        -C) cd "${2:-.}" 2>/dev/null || exit 1; shift ;;
        -c) shift ;;
        --git-dir* | --work-tree* | --bare) exit 1 ;;
        -*) ;;
        # These make other repositories, or keep their data in the real one.
        init | clone | submodule) exit 1 ;;
        *) [ "$("$git" rev-parse --absolute-git-dir 2>/dev/null)" = "$real" ]; exit ;;
        esac
        shift
    done
    exit 1
)

on_real() { "$git" -C "$top" --git-dir="$real" "$@"; }
on_private() { "$git" --git-dir="$private" --work-tree="$top" "$@"; }

# The stash and the objects stay, so that nothing which a worker put aside is lost.
catch_up() {
    common=$(cd "$top" && cd "$(on_real rev-parse --git-common-dir)" && pwd) || return
    rm -rf "$private/refs/heads" "$private/rebase-merge" "$private/rebase-apply" "$private/"*_HEAD
    mkdir -p "$private/objects/info" "$private/refs/heads" "$private/info" || return
    printf '%s\n' "$common/objects" >"$private/objects/info/alternates"
    ln -sfn "$common/config" "$private/real-config"
    cp "$files/git-config" "$private/config"
    cat "$files/git-exclude" "$common/info/exclude" >"$private/info/exclude" 2>/dev/null
    for path in "$common/shallow" "$common/git-crypt" "$real"/sharedindex.*; do
        [ -e "$path" ] && ln -sfn "$path" "$private/"
    done
    for path in "$common/info/attributes" "$real/info/sparse-checkout"; do
        [ -e "$path" ] && cp "$path" "$private/info/"
    done
    on_real for-each-ref --format='%(objectname) %(refname)' refs/heads refs/tags refs/remotes >"$private/packed-refs"
    if branch=$(on_real symbolic-ref --quiet HEAD); then
        printf 'ref: %s\n' "$branch"
    else
        on_real rev-parse HEAD
    fi >"$private/HEAD"
    [ -e "$real/index" ] && cp -p "$real/index" "$private/index"
    # The owner's files, which a stash or a reset must leave as they are.
    while IFS= read -r name; do
        on_private -C "$top" update-index --skip-worktree -- "$name" 2>/dev/null
    done <"$files/git-untouched"
    on_real rev-parse --quiet --verify HEAD >"$private/current"
    return 0
}

if [ "$1" = --prepare-for-hook ]; then
    catch_up && ln -sfn "$common/hooks" "$private/hooks"
    exit
fi
if [ -z "$private" ] || [ -n "$GIT_DIR" ] || ! addresses_lane "$@"; then
    exec "$git" "$@"
fi
[ -e "$private/current" ] || catch_up || exit 128
exec "$git" --git-dir="$private" --work-tree="$top" "$@"
