#!/usr/bin/env bash
# How a build's time and memory grow with ten times the bytes, and with ten times the files.
# shellcheck source=benches/lib.sh
source "$(dirname "$0")/lib.sh"

# directory NAME COUNT BYTES: a recipe for COUNT files of random text, a hundred to a directory.
directory() {
    mkdir "$1"
    for part in $(seq $(($2 / 100))); do
        mkdir "$1/$part"
        head -c $(($3 * 75)) /dev/urandom | base64 --wrap 0 | split --bytes "$3" - "$1/$part/"
    done
    printf 'schema = 1\nfiles = [{ from = "%s", to = "/openhands/data" }]\n' "$1" >"$1.toml"
}

forget="rm -rf image '$OHPACK_CACHE_DIR'"
cold() {
    seconds 5 "$forget" "'$OHPACK' build --quiet $1.toml -o oci:image"
}
memory() {
    eval "$forget"
    peak_mb "$OHPACK" build --quiet "$1.toml" -o oci:image
}

directory small 100 1000000
directory large 100 10000000
directory few 10000 400
directory many 100000 400
sync

target "scale: time for 1 GB over time for 100 MB" "$(ratio "$(cold large)" "$(cold small)")" '<=' 11
target "scale: memory for 1 GB over memory for 100 MB" "$(ratio "$(memory large)" "$(memory small)")" '<=' 1.1
target "scale: time for 100,000 files over time for 10,000" "$(ratio "$(cold many)" "$(cold few)")" '<=' 11
