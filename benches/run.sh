#!/usr/bin/env bash
# A warm `ohpack run IMAGE -- true`, against a bare `runc run` and `docker run --rm`.
source "$(dirname "$0")/lib.sh"

RUNS=40

# image NAME FILES: busybox and FILES files of 20 kB, as NAME/image, and as a bundle for runc.
image() {
    local root=$1/rootfs
    mkdir -p "$root"/{bin,data}
    cp /bin/busybox "$root/bin/"
    ln -s busybox "$root/bin/true"
    head -c $(($2 * 20000)) /dev/urandom | split --bytes 20000 --suffix-length 4 - "$root/data/"

    umoci init --layout "$1/image"
    umoci new --image "$1/image:bench"
    umoci insert --image "$1/image:bench" "$root" /

    runc spec --bundle "$1"
    jq '.process.args = ["true"] | .process.terminal = false' "$1/config.json" >config.json
    mv config.json "$1/"
}

# Without a shell in between, whose own start would blur figures this small.
milliseconds() {
    hyperfine --shell none --style none --warmup 3 --runs "$1" --export-json times.json "$2" >/dev/null 2>hyperfine.log ||
        { cat hyperfine.log >&2 && return 1; }
    jq '.results[0].median * 1000' times.json
}

against_docker() {
    local name=ohpack-bench-$$ theirs
    tar -C "$1/rootfs" -c . | docker import - "$name" >/dev/null
    theirs=$(milliseconds 10 "docker run --rm $name /bin/true")
    docker rmi "$name" >/dev/null

    figure "run, $1 image: docker run --rm" "$theirs" ms
    target "run, $1 image: ohpack / docker" "$(ratio "$2" "$theirs")" '<=' 1
}

image small 0
image large 15000
sync

for size in small large; do
    ours=$(milliseconds $RUNS "'$OHPACK' run --engine runc oci:$size/image -- true")
    bare=$(milliseconds $RUNS "runc --root '$WORK/runc' run --bundle $size ohpack-bench-$$")

    figure "run, $size image: ohpack run" "$ours" ms
    figure "run, $size image: runc run" "$bare" ms
    target "run, $size image: ohpack / runc" "$(ratio "$ours" "$bare")" '<=' 2
    if docker info >/dev/null 2>&1; then
        against_docker $size "$ours"
    else
        echo "run, $size image: no Docker engine answers, so there is no comparison with it"
    fi
done
