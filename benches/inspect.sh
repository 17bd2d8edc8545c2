#!/usr/bin/env bash
# `inspect` against dive on one large layer, and how its time grows with the number of files.
# shellcheck source=benches/lib.sh
source "$(dirname "$0")/lib.sh"

# archive NAME: makes an image of the tar on stdin, with one layer that pigz wrote.
archive() {
    pigz >layer.tar.gz
    crane append --new_layer layer.tar.gz --new_tag bench --output partial.tar 2>/dev/null
    mv partial.tar "$1"
    rm layer.tar.gz
}

# first_megabytes LIMIT DIRECTORY...: names files, in a fixed order, until they add up to LIMIT.
first_megabytes() {
    { find "${@:2}" -type f -readable -printf '%s\t%p\n' 2>/dev/null || true; } | LC_ALL=C sort -k 2 |
        awk -F '\t' -v left="${1}e6" '$1 <= left + 0 { left -= $1; print $2 }'
}

# many_files COUNT: a tar of that many small files, a hundred to a directory.
many_files() {
    mkdir tree
    seq -f 'tree/%.0f' 0 $(($1 / 100 - 1)) | xargs mkdir
    seq 0 $(($1 - 1)) | awk '{ name = "tree/" int($1 / 100) "/" $1 ".py"; print $1 >name; close(name) }'
    tar -c tree
    rm -r tree
}

# This machine's own files give the mix of a real image: much small text, and large programs.
large=$KEPT/inspect-large-1.tar
if [[ ! -e $large ]]; then
    {
        first_megabytes 200 /usr/share /usr/include
        first_megabytes 850 /usr/bin /usr/lib "$(rustc --print sysroot)/lib"
    } | tar -c --verbatim-files-from -T - 2>/dev/null | archive "$large"
fi
many_files 20000 | archive few.tar
many_files 200000 | archive many.tar

forget="rm -rf '$OHPACK_CACHE_DIR'"
dive=$(seconds 3 'rm -f dive.json' "dive --source docker-archive '$large' --json dive.json")
first=$(seconds 5 "$forget" "'$OHPACK' inspect --json '$large'")
second=$(seconds 9 true "'$OHPACK' inspect --json '$large'")
"$OHPACK" inspect --json "$large" >ours.json
rm -rf "$OHPACK_CACHE_DIR"
memory=$(peak_mb "$OHPACK" inspect --json "$large")

few=$(seconds 5 "$forget" "'$OHPACK' inspect --json few.tar")
many=$(seconds 3 "$forget" "'$OHPACK' inspect --json many.tar")

[[ $(jq .unpacked_size ours.json) == "$(jq .image.sizeBytes dive.json)" ]] ||
    { echo "ohpack and dive did not see the same files" >&2 && exit 1; }

figure "inspect: the image, of $(jq .files ours.json) files" "$(jq '.size / 1e6' ours.json)" MB
figure "inspect: dive --json" "$dive" s
figure "inspect: first look" "$first" s
figure "inspect: second look" "$second" s
figure "inspect: 200,000 files" "$many" s
target "inspect: first look, times as fast as dive" "$(ratio "$dive" "$first")" '>=' 3
target "inspect: second look, times as fast as dive" "$(ratio "$dive" "$second")" '>=' 30
target "inspect: peak memory in MB" "$memory" '<=' 100
target "inspect: time for 200,000 files over time for 20,000" "$(ratio "$many" "$few")" '<=' 11
