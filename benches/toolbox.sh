#!/usr/bin/env bash
# Building the toolbox from downloaded packages, against dpkg-deb and umoci; and what starting one
# of its tools through a wrapper costs.
# shellcheck source=benches/lib.sh
source "$(dirname "$0")/lib.sh"

cp "$PROJECT/recipes/toolbox.toml" .
OHPACK_CACHE_DIR=$KEPT/cache "$OHPACK" lock --quiet toolbox.toml >/dev/null
build_kept toolbox.toml --locked -o oci:toolbox
mkdir debs
grep -oP 'sha256:\K[0-9a-f]{64}' toolbox.lock | xargs -I HEX cp "$KEPT/cache/v1/blobs/HEX" debs/

only_debs="rm -rf ours '$OHPACK_CACHE_DIR'; mkdir -p '$OHPACK_CACHE_DIR/v1'; cp -al debs '$OHPACK_CACHE_DIR/v1/blobs'"
ours=$(seconds 3 "$only_debs" "'$OHPACK' build --quiet --locked --offline toolbox.toml -o oci:ours")
theirs=$(seconds 3 'rm -rf root umoci; umoci init --layout umoci; umoci new --image umoci:it' \
    "find debs -type f -exec dpkg-deb -x {} root ';' && umoci insert --rootless --image umoci:it root /")

figure "toolbox: ohpack build, $(find debs -type f | wc -l) packages" "$ours" s
figure "toolbox: dpkg-deb -x and umoci insert" "$theirs" s
target "toolbox: times as fast" "$(ratio "$theirs" "$ours")" '>=' 1.7

# The native programs are those same packages, at their own paths and with their own loader.
"$OHPACK" extract --quiet oci:toolbox bundled /openhands >/dev/null
mv bundled/openhands root/
cp "$(command -v hyperfine)" root/

# start COMMAND: its median time in milliseconds.
start() {
    bwrap --bind root / --dev /dev --proc /proc --tmpfs /tmp --setenv LANG C.UTF-8 \
        /hyperfine --shell none --style none --warmup 20 --runs 300 --export-json /times.json "$1" &>hyperfine.log ||
        { cat hyperfine.log >&2 && return 1; }
    jq '.results[0].median * 1000' root/times.json
}

for pair in tmux:oh-tmux python3:oh-python; do
    native=$(start "/usr/bin/${pair%:*} -V")
    wrapped=$(start "/openhands/bin/${pair#*:} -V")
    figure "start: ${pair%:*} -V, native" "$native" ms
    target "start: ms that ${pair#*:} adds" "$(jq -n "$wrapped - $native")" '<=' 2
done
