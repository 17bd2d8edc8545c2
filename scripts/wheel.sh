#!/usr/bin/env bash
# Builds a wheel with maturin, into DIRECTORY. On Linux its binary is static, so one wheel serves glibc and musl.
#
#   wheel.sh amd64|arm64 release|dev DIRECTORY
set -euo pipefail
cd "$(dirname "$0")/.."
directory=${3:?must name a directory}
maturin=(uv tool run --quiet --from 'maturin>=1.9,<2' maturin build)

if [[ $(uname) == Darwin ]]; then
    triple=$([[ $1 == arm64 ]] && echo aarch64 || echo x86_64)-apple-darwin
    rustup target add "$triple"
    exec "${maturin[@]}" --out "$directory" --profile "$2" --target "$triple"
fi

# shellcheck source=static.sh
source scripts/static.sh
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"${maturin[@]}" --out "$work" --compatibility manylinux2014 "${cargo_flags[@]}"

# maturin goes by the target's name, and so does not see that musl can run it too.
uv tool run --quiet wheel tags --remove --platform-tag "+musllinux_1_1_$machine" "$work"/*.whl
mkdir -p "$directory"
mv "$work"/*.whl "$directory"
