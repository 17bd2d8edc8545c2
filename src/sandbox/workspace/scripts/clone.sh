#!/bin/sh
# URL DIRECTORY: clones, unless a volume that was kept already holds the checkout.
[ ! -e "$2/.git" ] || exit 0
command -v git >/dev/null || {
    echo "the image has no git" >&2
    exit 127
}

# A clone that was cut short must not pass for a checkout the next time.
partial=$2.ohpack-partial
trap 'rm -rf "$partial"' EXIT
set -e
rm -rf "$partial"
LC_ALL=C GIT_TERMINAL_PROMPT=0 git clone --quiet -- "$1" "$partial"
[ ! -e "$2" ] || rmdir "$2"
mv "$partial" "$2"
