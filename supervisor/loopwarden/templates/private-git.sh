#!/bin/sh
# Stands first on a lane's PATH as `git`. A call that addresses the lane is given a private repository,
# which borrows the real one's objects. So add, mv, stash and commit all work, and none reaches the real one.
# With LOOPWARDEN_ONLY_STASH, just the calls that concern the stash are.

git=@git
real=@real
real=${LOOPWARDEN_REAL_GIT:-$real}
top=@top
files=@files
stash_bar=@stash_bar
worker=@worker
private=$LOOPWARDEN_PRIVATE_GIT

verb_of() {
    while [ $# -gt 0 ]; do
        case $1 in
        -C | -c) shift ;;
        -*) ;;
        *) verb=$1; return ;;
        esac
        [ $# -eq 0 ] || shift
    done
}

concerns_stash() {
    case $verb in
    stash) return 0 ;;
    show | diff | log | reflog | rev-parse | checkout | restore | cherry-pick) ;;
    *) return 1 ;;
    esac
    for word; do
        case ${word#--source=} in
        --) return 1 ;;
        stash | stash[@^:~]* | refs/stash*) return 0 ;;
        esac
    done
    return 1
}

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

# The branch or commit that a call starts from.
head_of() (
    while [ $# -gt 0 ]; do
        case $1 in
        -C) cd "${2:-.}" || exit; shift ;;
        -c) shift ;;
        --git-dir=*) export GIT_DIR="${1#*=}" ;;
        --git-dir) export GIT_DIR="$2"; shift ;;
        -*) ;;
        *) break ;;
        esac
        [ $# -eq 0 ] || shift
    done
    "$git" symbolic-ref --quiet --short HEAD || "$git" rev-parse --quiet --verify HEAD
)

on_real() { "$git" -C "$top" --git-dir="$real" "$@"; }
on_private() { "$git" --git-dir="$private" --work-tree="$top" "$@"; }

# The stash and the objects stay, so that nothing which a worker put aside is lost.
catch_up() {
    common=$(cd "$top" && cd "$(on_real rev-parse --git-common-dir)" && pwd) || return
    for name in refs/heads rebase-merge rebase-apply sequencer config.worktree info/sparse-checkout; do
        rm -rf "${private:?}/$name"
    done
    rm -f "$private/"*_HEAD "$private/"BISECT_*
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

# The lane's real HEAD, index and objects, with the private stash.
with_own_stash() {
    catch_up || return 128
    rm "$private/current"
    export GIT_OBJECT_DIRECTORY="$common/objects"
    on_private -c core.splitIndex=false "$@"
    code=$?
    while IFS= read -r name; do
        on_private -C "$top" update-index --no-skip-worktree -- "$name" 2>/dev/null
    done <"$files/git-untouched"
    cp -p "$private/index" "$real/index.stashed" && mv "$real/index.stashed" "$real/index"
    return $code
}

if [ "$1" = --prepare-for-hook ]; then
    catch_up && ln -sfn "$common/hooks" "$private/hooks"
    exit
fi
verb=
verb_of "$@"
# `git checkout -` looks in the reflog for these words, which our mark alone would replace.
if [ "$GIT_REFLOG_ACTION" = "$worker" ] && { [ "$verb" = checkout ] || [ "$verb" = switch ]; }; then
    from=$(head_of "$@" 2>/dev/null) && GIT_REFLOG_ACTION="checkout: moving from $from to $worker"
fi
if [ -n "$LOOPWARDEN_ONLY_STASH" ] && ! concerns_stash "$@"; then
    # These, and the hooks of a commit, stash and unstash on their own behalf.
    case $verb in merge | pull | rebase | commit) addresses_lane "$@" && export "$stash_bar=/dev/null" ;; esac
    exec "$git" "$@"
fi
if [ -z "$private" ] || [ -n "$GIT_DIR" ] || ! addresses_lane "$@"; then
    exec "$git" "$@"
fi
if [ -n "$LOOPWARDEN_ONLY_STASH" ]; then
    with_own_stash "$@"
    exit
fi
# The guard knows the real repository alone.
[ "$verb:$GIT_REFLOG_ACTION" != "push:$worker" ] || set -- -c "include.path=$files/guard-no-push" "$@"
# Nothing here needs to be told from a person's work, and `git checkout -` reads the reflog's usual words.
unset GIT_REFLOG_ACTION
[ -e "$private/current" ] || catch_up || exit 128
exec "$git" --git-dir="$private" --work-tree="$top" "$@"
