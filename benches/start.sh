#!/usr/bin/env bash
# What a task waits for: `mount` of a toolbox that is unpacked already, and each agent's start against a plain install's.
# shellcheck source=benches/lib.sh
source "$(dirname "$0")/lib.sh"

export OHPACK_CACHE_DIR=$KEPT/cache
"$OHPACK" init --quiet --tools mini-swe-agent,claude-code >/dev/null
printf 'schema = 1\ntools = ["claude-code"]\n' >claude.toml
for recipe in ohpack.toml claude.toml; do "$OHPACK" lock --quiet $recipe >/dev/null; done

unpacked() {
    "$OHPACK" mount --quiet --json --for docker "$1" | jq -r '.mounts[0].source'
}
prefix=$(unpacked ohpack.toml)

# mounting RECIPE: its time goes with the number of files, since each is checked for damage.
mounting() {
    local folder ours
    folder=$(unpacked "$1")
    ours=$(seconds 20 true "'$OHPACK' mount --quiet --for docker $1")
    figure "mount of $(find "$folder" | wc -l) files, locked" "$ours" s
    figure "find, with one stat for each" "$(seconds 10 true "find '$folder' -cnewer .")" s
    target "mount: part of docker run" "$(ratio "$ours" "$running")" '<=' 0.1
}

if docker info &>/dev/null; then
    image=$(tar -c /bin/busybox 2>/dev/null | docker import -)
    running=$(seconds 10 true "docker run --rm $image /bin/busybox true") || true
    docker rmi "$image" >/dev/null
    figure "docker run --rm true" "$running" s
    mounting claude.toml
    mounting ohpack.toml
fi

inside() {
    bwrap --ro-bind /usr /usr --symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64 \
        --ro-bind /etc /etc --dev /dev --proc /proc --tmpfs /tmp --bind "$WORK" "$WORK" --ro-bind "$prefix" /openhands \
        --ro-bind "$(realpath "$(command -v uv)")" /uv --setenv HOME "$WORK" --setenv LITELLM_LOCAL_MODEL_COST_MAP True "$@"
}

# The plain installs have the same versions, and mini the same interpreter.
pinned() {
    sed -n "/^\[.*$1/,/^\$/s/.*name = \"\([^\"]*\)\", version = \"\([^\"]*\)\".*/\1==\2/p" ohpack.lock
}
pinned python_app >mini.txt
pinned claude-agent-sdk >claude.txt
inside /uv venv --quiet --python /openhands/bin/python3 mini
inside /uv pip install --quiet --compile-bytecode --no-deps --python mini -r mini.txt
inside /uv pip install --quiet --no-deps --python mini --target claude -r claude.txt

# How a file came into memory shows in a program's start, so both sides are read from the disk.
sync
find "$prefix" mini claude -type f -size +1M -exec dd if={} iflag=nocache count=0 status=none ';'

# compare NAME ROUNDS OURS THEIRS: single runs take turns, so that a slow spell of the machine falls on both.
compare() {
    local turns=() pairs
    for _ in $(seq "$2"); do turns+=("$3" "$4" "$4" "$3"); done
    inside hyperfine --shell none --style none --runs 1 --export-json times.json "${turns[@]}" &>/dev/null

    # Ours and theirs, without the first round, which warms up.
    pairs=$(jq '[.results[4:][].mean] | [range(0; length; 4) as $at | [.[$at], .[$at + 1]], [.[$at + 3], .[$at + 2]]]' times.json)
    median() { jq "map($1) | sort | .[length / 2 | floor]" <<<"$pairs"; }
    figure "start: $3" "$(median '.[0]')" s
    figure "start: the same, plainly installed" "$(median '.[1]')" s
    target "start: $1, times as long" "$(median '.[0] / .[1]')" '<=' 1.05
}
compare mini 31 '/openhands/bin/mini --help' 'mini/bin/mini --help'
compare claude 151 '/openhands/bin/claude --version' 'claude/claude_agent_sdk/_bundled/claude --version'
