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

# compare NAME RUNS OURS THEIRS: they take turns, so that a slow spell of the machine falls on both.
compare() {
    for round in 1 2 3 4 5; do
        inside hyperfine --shell none --style none --warmup 1 --runs "$2" --export-json "$1-$round.json" \
            "$3" "$4" "$4" "$3" &>/dev/null
    done
    # shellcheck disable=SC2016  # It is jq's.
    local median='[.[].results[] | select(.command == $it).times[]] | sort | .[length / 2 | floor]' ours theirs
    ours=$(jq -s --arg it "$3" "$median" "$1"-?.json) theirs=$(jq -s --arg it "$4" "$median" "$1"-?.json)
    figure "start: $3" "$ours" s
    figure "start: the same, plainly installed" "$theirs" s
    target "start: $1, times as long" "$(ratio "$ours" "$theirs")" '<=' 1.05
}
compare mini 3 '/openhands/bin/mini --help' 'mini/bin/mini --help'
compare claude 20 '/openhands/bin/claude --version' 'claude/claude_agent_sdk/_bundled/claude --version'
