#!/bin/bash
# Tries every package of every list alone on scratch, and the common ones together on two bases.
set -euo pipefail
here=$(dirname "$0")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"$here/../make-base.sh" musl "$work/musl"

status=0
for list in "$here"/*.tsv; do
    printf '\n%s\n\n' "${list##*/}"
    "$here/try.sh" "$list" || status=1
done
for base in scratch "oci:$work/musl:base"; do
    printf '\ncommon.tsv on %s\n\n' "${base##*/}"
    "$here/try.sh" --together --base "$base" "$here/common.tsv" || status=1
done
exit $status
