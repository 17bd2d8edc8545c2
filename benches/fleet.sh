#!/usr/bin/env bash
# `ohpack overlay` on a registry that is 100 ms away, against crane; and on ten times the bases.
# Every layer is mounted, so the toolbox's size does not matter, and only the number of its layers.
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"

BASES=${BASES:-500}
PARTS=${PARTS:-latency scale}
LAYERS=6

# toolbox NAME LAYERS
toolbox() {
    echo 'schema = 1' >"$1.toml"
    for number in $(seq "$2"); do
        printf '[[files]]\ntext = "%s"\nto = "/openhands/%s"\n' "$number" "$number" >>"$1.toml"
    done
    "$OHPACK" build --quiet "$1.toml" --base "$REGISTRY/common:v1" -o "$REGISTRY/$1" >/dev/null
}

# overlay HOST TOOLBOX COUNT TEMPLATE: the seconds that it takes from an empty cache.
overlay() {
    seq -f "$1/tasks/task%g:v1" "$3" >bases
    seconds 1 "rm -rf cache" "$OHPACK overlay --quiet $1/$2 --bases bases --to '$4'"
}

latency() {
    local far ours rerun rebase
    python3 "$PROJECT/benches/fleet.py" delay "$REGISTRY" 100 >far &
    started+=($!)
    until far=$(grep -s : far); do kill -0 $! && sleep 0.05; done
    toolbox layered $LAYERS

    ours=$(overlay "$far" layered "$BASES" "$far/ours/{name}:{tag}")
    figure "ohpack overlay, $BASES bases, 100 ms away" "$ours" s
    rerun=$(overlay "$far" layered "$BASES" "$far/ours/{name}:{tag}")
    figure "the same again, from an empty cache" "$rerun" s
    rebase=$(seconds 1 true "seq $BASES | xargs -P 8 -I N crane rebase $far/layered \
        --old_base $far/common:v1 --new_base $far/tasks/taskN:v1 -t $far/rebased/taskN:v1")
    figure "crane rebase, 8 at a time, 100 ms away" "$rebase" s

    layers() { crane manifest "$REGISTRY/$1/task$BASES:v1" | jq -c '[.layers[].digest]'; }
    [[ $(layers ours) == "$(layers rebased)" ]] || { echo "crane and ohpack made different images" >&2 && exit 1; }
    target "seconds for $BASES bases, 100 ms away" "$ours" '<=' 60
    target "overlay against crane rebase, 100 ms away" "$(ratio "$rebase" "$ours")" '>=' 4
}

# tenfold LABEL TEMPLATE, in which SIZE stands for `few` or `many`.
tenfold() {
    local few many
    few=$(overlay "$REGISTRY" single "$BASES" "${2/SIZE/few}")
    many=$(overlay "$REGISTRY" single $((10 * BASES)) "${2/SIZE/many}")
    figure "$BASES bases $1" "$few" s
    figure "$((10 * BASES)) bases $1" "$many" s
    target "time for ten times the bases, $1" "$(ratio "$many" "$few")" '<=' 11
}

scale() {
    toolbox single 1
    tenfold "into one layout" "oci:SIZE:{name}"
    tenfold "to a registry" "$REGISTRY/SIZE/{name}:{tag}"
}

[[ $PARTS == *scale* ]] && seeded=$((10 * BASES)) || seeded=$BASES
python3 "$PROJECT/benches/fleet.py" seed registry "$(dpkg --print-architecture)" "$seeded"
start_registry
[[ $PARTS != *latency* ]] || latency
[[ $PARTS != *scale* ]] || scale
