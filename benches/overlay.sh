#!/usr/bin/env bash
# `ohpack overlay` over a fleet of distinct bases in a loopback registry, against crane and buildah.
# Every base has a repository of its own, as has every result, so each layer needs a mount.
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"

BASES=${BASES:-500}

# Each task is a common base with a layer of its own, as a benchmark's images are.
make_bases() {
    mkdir -p common/etc common/bin tasks
    cp "$(command -v busybox)" common/bin/
    tar -C common -cf common.tar .
    crane append --oci-empty-base -f common.tar -t "$REGISTRY/common"
    crane mutate --set-platform "linux/$(dpkg --print-architecture)" -t "$REGISTRY/common" "$REGISTRY/common"

    for number in $(seq "$BASES"); do
        echo "$number" >task && tar -cf "tasks/$number.tar" task
        echo "$REGISTRY/tasks/task$number:v1"
    done >bases
    seq "$BASES" | xargs -P 8 -I N crane append -b "$REGISTRY/common" -f tasks/N.tar -t "$REGISTRY/tasks/taskN:v1"
}

# once COMMAND: the wall time of work that cannot be done twice.
once() {
    seconds 1 true "$1"
}

overlay() {
    echo "$OHPACK overlay --quiet $REGISTRY/toolbox --bases $1 --to $REGISTRY/$2/{name}:{tag}"
}

start_registry
make_bases &>seeding.log || { cat seeding.log >&2 && exit 1; }
build_kept "${RECIPE:-$PROJECT/recipes/toolbox.toml}" --base "$REGISTRY/common" -o "$REGISTRY/toolbox"
figure "toolbox, compressed" "$(crane manifest "$REGISTRY/toolbox" | jq '[.layers[1:][].size] | add / 1e6')" MB

rebase=$(once "seq $BASES | xargs -P 8 -I N crane rebase $REGISTRY/toolbox --old_base $REGISTRY/common \
    --new_base $REGISTRY/tasks/taskN:v1 -t $REGISTRY/rebased/taskN:v1")
first=$(once "/usr/bin/time -f %M -o whole.kb $(overlay bases ours)")
rerun=$(seconds 3 true "$(overlay bases ours)")

layers() { crane manifest "$REGISTRY/$1/task$BASES:v1" | jq -c '[.layers[].digest]'; }
[[ $(layers ours) == "$(layers rebased)" ]] || { echo "crane and ohpack made different images" >&2 && exit 1; }

head -n $((BASES / 10)) bases >tenth
tenth=$(OHPACK_CACHE_DIR=$WORK/other-cache once "/usr/bin/time -f %M -o tenth.kb $(overlay tenth tenth)")
tenth_mb=$(ratio "$(<tenth.kb)" 976.5625)
whole_mb=$(ratio "$(<whole.kb)" 976.5625)

crane export "$REGISTRY/toolbox" toolbox.tar
append=$(once "crane append -b $REGISTRY/tasks/task1:v1 -f toolbox.tar -t $REGISTRY/appended")
buildah="buildah --storage-driver vfs --root $WORK/buildah --runroot $WORK/buildah-run"
commit=$(once "$buildah from --name task --tls-verify=false docker://$REGISTRY/tasks/task1:v1 &&
    $buildah add task toolbox.tar / &&
    $buildah commit --rm --disable-compression=false --tls-verify=false task docker://$REGISTRY/committed")

figure "ohpack overlay, $BASES bases" "$first" s
figure "ohpack overlay, rerun with nothing to do" "$rerun" s
figure "crane rebase, 8 at a time, $BASES bases" "$rebase" s
figure "crane append, one base" "$append" s
figure "buildah add and commit, one base" "$commit" s
figure "peak memory, $((BASES / 10)) bases" "$tenth_mb" MB
figure "peak memory, $BASES bases" "$whole_mb" MB
target "overlay against crane rebase" "$(ratio "$rebase" "$first")" '>=' 1.3
target "rerun against first run" "$(ratio "$first" "$rerun")" '>=' 5
target "time for ten times the bases" "$(ratio "$first" "$tenth")" '<=' 11
target "memory for ten times the bases" "$(ratio "$whole_mb" "$tenth_mb")" '<=' 1.25
