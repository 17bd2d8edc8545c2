#!/bin/sh
# CHECKOUT...: prints "KIND DETAIL" for each thing that exists nowhere else, and an empty line
# after each checkout.
export GIT_OPTIONAL_LOCKS=0

report() {
    kind=$1
    shift
    lines=$(git -C "$checkout" -c color.ui=never "$@" 2>&1) || kind=unchecked
    [ -z "$lines" ] || printf '%s\n' "$lines" | sed "s/^/$kind /"
    [ "$kind" != unchecked ]
}

for checkout; do
    head=$(git -C "$checkout" rev-parse --quiet --verify HEAD 2>/dev/null)
    report uncommitted status --porcelain --untracked-files=normal &&
        report unpushed log --format='%h %s' --branches --tags ${head:+"$head"} --not --remotes &&
        report stashed stash list
    echo
done
