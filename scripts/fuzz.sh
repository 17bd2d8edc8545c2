#!/usr/bin/env bash
# Runs libFuzzer on the targets of fuzz/: fuzz.sh SECONDS_EACH [TARGET...]
# Only this crate is instrumented, so the dependencies of a debug build serve as they are.
set -euo pipefail
cd "$(dirname "$0")/.."
seconds=$1 targets=("${@:2}")
work=$PWD/target/fuzz
mkdir -p "$work"

flags=(--cfg fuzzing -C opt-level=1 -C debug-assertions -C passes=sancov-module)
for option in level=4 inline-8bit-counters pc-table trace-compares; do
    flags+=(-C "llvm-args=-sanitizer-coverage-$option")
done
cargo rustc --locked --lib --crate-type staticlib -- "${flags[@]}"
runtimes=(/usr/lib/llvm-*/lib/clang/*/lib/linux/libclang_rt.fuzzer-"$(uname -m)".a)
c++ -o "$work/fuzzer" -Wl,--gc-sections "${LIBFUZZER:-${runtimes[0]}}" target/debug/libohpack.a

((${#targets[@]})) || mapfile -t targets < <(env -u FUZZ_TARGET "$work/fuzzer")
# Some targets write a file for each input.
[[ ! -w /dev/shm ]] || export TMPDIR=/dev/shm
status=0
for target in "${targets[@]}"; do
    mkdir -p "$work/$target"
    if (cd "$work/$target" && FUZZ_TARGET=$target ../fuzzer -max_total_time="$seconds" -timeout=20 -len_control=0 corpus </dev/null &>log); then
        echo "$target: $(grep DONE "$work/$target/log")"
    else
        echo "$target: FAILED; the input and the log are in $work/$target"
        grep -A3 -E 'panicked|ERROR' "$work/$target/log" || true
        status=1
    fi
done
exit "$status"
