#!/usr/bin/env bash
# What a task waits for: `mount` of a toolbox that is unpacked already, and each agent's start against a plain install's.
# shellcheck source=benches/lib.sh
source "$(dirname "$0")/lib.sh"

export OHPACK_CACHE_DIR=$KEPT/cache
"$OHPACK" init --quiet --tools mini-swe-agent,claude-code >/dev/null
"$OHPACK" lock --quiet >/dev/null
prefix=$("$OHPACK" mount --quiet --json --for docker | jq -r '.mounts[0].source')

if docker info &>/dev/null; then
    mounting=$(seconds 10 true "'$OHPACK' mount --quiet --for docker")
    image=$(tar -c /bin/busybox 2>/dev/null | docker import -)
    running=$(seconds 10 true "docker run --rm $image /bin/busybox true") || true
    docker rmi "$image" >/dev/null
    figure "mount of $(find "$prefix" | wc -l) files, locked" "$mounting" s
    figure "docker run --rm true" "$running" s
    target "mount: part of docker run" "$(ratio "$mounting" "$running")" '<=' 0.1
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

# compare NAME OURS THEIRS: they take turns, so that a slow spell of the machine falls on both.
compare() {
    for round in 1 2 3 4 5; do
        inside hyperfine --shell none --style none --warmup 1 --runs 3 --export-json "$1-$round.json" "$2" "$3" &>/dev/null
    done
    # shellcheck disable=SC2016  # It is jq's.
    local median='[.[].results[$side].times[]] | sort | .[length / 2 | floor]' ours theirs
    ours=$(jq -s --argjson side 0 "$median" "$1"-?.json) theirs=$(jq -s --argjson side 1 "$median" "$1"-?.json)
    figure "start: $2" "$ours" s
    figure "start: the same, plainly installed" "$theirs" s
    target "start: $1, times as long" "$(ratio "$ours" "$theirs")" '<=' 1.05
}
compare mini '/openhands/bin/mini --help' 'mini/bin/mini --help'
compare claude '/openhands/bin/claude --version' 'claude/claude_agent_sdk/_bundled/claude --version'
