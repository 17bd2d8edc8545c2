#!/usr/bin/env bash
# Links a static ohpack for Linux, and prints its path: target/static/PROFILE/ARCH/ohpack.
#
#   static-binary.sh amd64|arm64 release|unoptimised|dev
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=static.sh
source scripts/static.sh

cargo rustc --bin ohpack "${cargo_flags[@]}"

binary=target/static/$profile/$arch/ohpack
install -D "$built" "$binary.partial"
mv "$binary.partial" "$binary"
echo "$PWD/$binary"
