#!/bin/sh
# Every hook of a worker's git in the user's repository. It refuses what would change one of the user's refs,
# and then runs the user's own hook of the same name.

hooks=@hooks
own=@own
name=${0##*/}

refuse() {
    echo "loopwarden: $1. Leave your work in the files, and the supervisor commits it." >&2
    exit 1
}

may_update() {
    [ "$1" = "$2" ] && case $2 in *[!0]*) return 0 ;; esac
    case $3 in
    HEAD) [ -z "$(git config loopwarden.usersCheckout)" ] ;;
    "$own") case $2 in *[!0]*) true ;; *) false ;; esac ;;
    refs/remotes/* | refs/bisect/* | refs/rewritten/* | refs/worktree/*) true ;;
    refs/*) false ;;
    esac
}

if [ "$name" = reference-transaction ] && [ "$1" = prepared ]; then
    updates=$(cat)
    printf '%s\n' "$updates" | while read -r old new ref; do
        may_update "$old" "$new" "$ref" || refuse "$ref belongs to the owner, and you may not make, move or delete it"
    done || exit
    [ -x "$hooks/$name" ] || exit 0
    printf '%s\n' "$updates" | "$hooks/$name" "$@"
    exit
fi
[ ! -x "$hooks/$name" ] || exec "$hooks/$name" "$@"
