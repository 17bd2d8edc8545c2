#!/usr/bin/env bash
# The agent server's image: built from nothing, built again, moved to another base, and pushed after
# an edit to the user's code.
# shellcheck source=benches/lib.sh
source "$(dirname "$0")/lib.sh"

for kind in musl shellless; do
    "$PROJECT/tests/make-base.sh" "$kind" "$WORK/$kind"
done
cp "$PROJECT/recipes/agent-server.toml" .
cp -r "$PROJECT/recipes/ghostwriter/code" .
printf '[[files]]\nfrom = "code"\nto = "/openhands/agent/code"\n' >>agent-server.toml
build="$OHPACK build agent-server.toml --quiet --json"

cold=$(seconds 1 true "$build --base oci:musl -o oci:image >cold.json")
"$OHPACK" lock agent-server.toml --offline >/dev/null
warm=$(seconds 3 true "$build --locked --base oci:musl -o oci:image")
moved=$(seconds 1 true "$build --locked --base oci:shellless -o oci:image >moved.json")

# buildah gets the best case for its cache: the finished image is its base, and it has one step to run.
start_registry
edit="date '+# %N' >>code/style.py"
push="$build --locked --base oci:musl -o $REGISTRY/ours"
eval "$push" >/dev/null
stored=$(du -sb registry | cut -f 1)
ours=$(seconds 5 "$edit" "$push")
uploaded=$(ratio $(($(du -sb registry | cut -f 1) - stored)) 5e6)

printf 'FROM %s\nCOPY code /openhands/agent/code\n' "$REGISTRY/ours" >Containerfile
printf '*\n!code\n' >.containerignore
buildah="buildah --storage-driver overlay --root $WORK/storage --runroot $WORK/run"
push="$buildah build --quiet --layers --pull=false --tls-verify=false --tag theirs . &&
    $buildah push --quiet --tls-verify=false theirs docker://$REGISTRY/theirs"
eval "$push" >/dev/null
theirs=$(seconds 5 "$edit" "$push")
eval "$buildah rmi --all --force" >/dev/null

echo "The agent server"
figure "compressed size" "$(jq '.platforms[0].size / 1e6' cold.json)" MB
figure "cold: an empty cache, downloads included" "$cold" s
figure "warm: locked, nothing changed" "$warm" s
figure "moved to another base" "$moved" s
figure "cold over moved" "$(ratio "$cold" "$moved")" times
target "toolbox layers rebuilt by the move" \
    "$(jq '[.layers[] | select(.cached == false and .name != "fit")] | length' moved.json)" '<=' 0
figure "edit, rebuild and push: ohpack" "$ours" s
figure "edit, rebuild and push: buildah" "$theirs" s
target "edit: times as fast as buildah" "$(ratio "$theirs" "$ours")" '>=' 10
target "edit: MB uploaded" "$uploaded" '<=' 1
