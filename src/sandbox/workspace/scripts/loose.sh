#!/bin/sh
# ROOT CHECKOUT...: prints the files below ROOT that are in none of the checkouts.
root=$1
shift
for checkout; do
    set -- "$@" -path "$checkout" -prune -o
    shift
done
find "$root" "$@" ! -type d -print 2>/dev/null
exit 0
