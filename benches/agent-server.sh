#!/usr/bin/env bash
# The agent server's image: built from nothing, built again, and moved to another base.
# shellcheck source=benches/lib.sh
source "$(dirname "$0")/lib.sh"

for kind in musl shellless; do
    "$PROJECT/tests/make-base.sh" "$kind" "$WORK/$kind"
done
cp "$PROJECT/recipes/agent-server.toml" .
build="$OHPACK build agent-server.toml --quiet --json"

cold=$(seconds 1 true "$build --base oci:musl -o oci:image >cold.json")
"$OHPACK" lock agent-server.toml --offline >/dev/null
warm=$(seconds 3 true "$build --locked --base oci:musl -o oci:image")
moved=$(seconds 1 true "$build --locked --base oci:shellless -o oci:image >moved.json")

echo "The agent server"
figure "compressed size" "$(jq '.platforms[0].size / 1e6' cold.json)" MB
figure "cold: an empty cache, downloads included" "$cold" s
figure "warm: locked, nothing changed" "$warm" s
figure "moved to another base" "$moved" s
figure "cold over moved" "$(ratio "$cold" "$moved")" times
target "toolbox layers rebuilt by the move" \
    "$(jq '[.layers[] | select(.cached == false and .name != "fit")] | length' moved.json)" '<=' 0
