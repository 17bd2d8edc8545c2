# shellcheck shell=bash
# What benchmarks share. Each runs in a directory of its own, which is removed afterwards.
set -euo pipefail

PROJECT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
OHPACK=${OHPACK:-$PROJECT/target/release/ohpack}
# Downloads and built toolboxes, kept between runs.
KEPT=${OHPACK_TEST_DIR:-$PROJECT/target/tmp}
mkdir -p "$KEPT" "$PROJECT/target"
WORK=$(mktemp -d "$PROJECT/target/bench.XXXXXX")
export OHPACK_CACHE_DIR=$WORK/cache
cd "$WORK"

missed=0
started=()
finish() {
    local status=$?
    ((${#started[@]} == 0)) || kill "${started[@]}" 2>/dev/null || true
    rm -rf "$WORK"
    exit $((status ? status : missed))
}
trap finish EXIT

# build_kept ARGUMENT...: `ohpack build` with the cache that holds earlier downloads.
build_kept() {
    OHPACK_CACHE_DIR=$KEPT/cache "$OHPACK" build --quiet "$@" >/dev/null
}

# Sets REGISTRY to a new registry on loopback.
start_registry() {
    export DOCKER_CONFIG=$WORK
    echo '{}' >config.json
    jq -n --arg root "$WORK/registry" '{version: "0.1", log: {accesslog: {disabled: true}},
        storage: {filesystem: {rootdirectory: $root}}, http: {addr: "127.0.0.1:0"}}' >registry.yml
    docker-registry serve registry.yml &>registry.log &
    started+=($!)
    # shellcheck disable=SC2034  # The benchmarks read it.
    until REGISTRY=$(grep -soP 'listening on \K[0-9.:]+' registry.log); do
        kill -0 $!
        sleep 0.05
    done
}

# seconds RUNS PREPARE COMMAND: the median wall time of a shell command.
seconds() {
    hyperfine --style none --runs "$1" --prepare "$2" --export-json times.json "$3" >/dev/null 2>hyperfine.log ||
        { cat hyperfine.log >&2 && return 1; }
    jq '.results[0].median' times.json
}

# peak_mb COMMAND...: the most memory that a command held.
peak_mb() {
    /usr/bin/time -f %M -o peak.txt "$@" >/dev/null
    ratio "$(<peak.txt)" 976.5625
}

ratio() {
    awk -v a="$1" -v b="$2" 'BEGIN { print a / b }'
}

# figure LABEL VALUE UNIT
figure() {
    printf '%-62s %9.3f %s\n' "$@"
}

# target LABEL VALUE '>='|'<=' BOUND: a miss fails the benchmark once it has finished.
target() {
    local verdict=met
    awk -v value="$2" -v bound="$4" "BEGIN { exit !(value $3 bound) }" || verdict=MISSED missed=1
    figure "$1" "$2" "(target $3 $4: $verdict)"
}
