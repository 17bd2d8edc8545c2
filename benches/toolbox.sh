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

# A wrapper can cost no less than its shell does.
cat >root/bare-wrapper <<'SH'
#!/openhands/libexec/ohpack/sh
exec /openhands/bin/python3 "$@"
SH
chmod +x root/bare-wrapper

# The commands take turns, so that a slow spell of the machine falls on them all.
programs=(/usr/bin/{tmux,python3} /openhands/bin/{tmux,python3,oh-tmux,oh-python} /bare-wrapper)
for round in $(seq 20); do
    bwrap --bind root / --dev /dev --proc /proc --tmpfs /tmp --setenv LANG C.UTF-8 /hyperfine \
        --shell none --style none --warmup 3 --runs 20 --export-json "/round-$round.json" "${programs[@]/%/ -V}" \
        &>hyperfine.log || { cat hyperfine.log >&2 && exit 1; }
done

# start PROGRAM: its median time in milliseconds.
start() {
    jq -s --arg command "$1 -V" \
        '[.[].results[] | select(.command == $command).times[]] | sort | .[length / 2 | floor] * 1000' root/round-*.json
}

# added PROGRAM OTHER: how many milliseconds longer the first takes.
added() {
    jq -n "$(start "$1") - $(start "$2")"
}

for pair in tmux:oh-tmux python3:oh-python; do
    name=${pair%:*} wrapper=${pair#*:}
    figure "start: $name -V, native" "$(start "/usr/bin/$name")" ms
    figure "start: ms that bundling adds" "$(added "/openhands/bin/$name" "/usr/bin/$name")" ms
    target "start: ms that bundling and $wrapper add" "$(added "/openhands/bin/$wrapper" "/usr/bin/$name")" '<=' 2
done
figure "start: ms that a script of one exec adds" "$(added /bare-wrapper /openhands/bin/python3)" ms
