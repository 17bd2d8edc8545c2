#!/usr/bin/env bash
# Builds a wheel with maturin, into DIRECTORY. On Linux its binary is static, so one wheel serves glibc and musl.
#
#   wheel.sh amd64|arm64 release|dev DIRECTORY
set -euo pipefail
cd "$(dirname "$0")/.."
maturin=(uv tool run --quiet --from 'maturin>=1.9,<2' maturin build --out "${3:?must name a directory}")

if [[ $(uname) == Darwin ]]; then
    triple=$([[ $1 == arm64 ]] && echo aarch64 || echo x86_64)-apple-darwin
    rustup target add "$triple"
    exec "${maturin[@]}" --profile "$2" --target "$triple"
fi

# shellcheck source=static.sh
source scripts/static.sh
"${maturin[@]}" --compatibility manylinux2014 musllinux_1_1 "${cargo_flags[@]}"
