#!/bin/sh
# URL DIRECTORY: clones, unless a volume that was kept already holds the checkout.
[ ! -e "$2/.git" ] || exit 0
command -v git >/dev/null || {
    echo "the image has no git" >&2
    exit 127
}
LC_ALL=C GIT_TERMINAL_PROMPT=0 exec git clone --quiet -- "$1" "$2"
