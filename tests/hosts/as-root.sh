#!/bin/sh
# Runs a test program as root, with our programs and settings. What it downloads is kept apart.
exec sudo --preserve-env env PATH="$PATH" HOME="$(getent passwd root | cut -d: -f6)" \
    CARGO_HOME="${CARGO_HOME:-$HOME/.cargo}" RUSTUP_HOME="${RUSTUP_HOME:-$HOME/.rustup}" \
    OHPACK_TEST_DIR="${OHPACK_TEST_DIR:-$PWD/target/tmp}/root" "$@"
