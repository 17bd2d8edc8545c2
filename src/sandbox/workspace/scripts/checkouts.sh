#!/bin/sh
# ROOT DEPTH: prints each .git at most DEPTH below ROOT, with a NUL after it.
[ -d "$1/" ] || exit 3
find "$1/" -maxdepth "$2" -name .git -prune -print0 2>/dev/null
exit 0
