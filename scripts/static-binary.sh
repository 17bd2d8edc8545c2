#!/usr/bin/env bash
# Links a static ohpack for Linux, and prints its path: target/static/PROFILE/ARCH/ohpack.
#
#   static-binary.sh amd64|arm64 release|unoptimised
#
# For another architecture it needs Debian's cross compiler, which `setup.sh publish` installs,
# and Rust's standard library, which comes from rustup or else from conda-forge.
set -euo pipefail
cd "$(dirname "$0")/.."

usage() {
    echo "usage: $0 amd64|arm64 release|unoptimised" >&2
    exit 2
}

(($# == 2)) || usage
arch=$1 profile=$2
case $arch in
amd64) machine=x86_64 ;;
arm64) machine=aarch64 ;;
*) usage ;;
esac
[[ $profile == release || $profile == unoptimised ]] || usage
triple=$machine-unknown-linux-gnu

use_cross_compiler() {
    local gcc=$machine-linux-gnu-gcc variable=${triple//-/_}
    if ! command -v "$gcc" >/dev/null; then
        echo "$gcc is missing: install gcc-${machine//_/-}-linux-gnu and libc6-dev-$arch-cross" >&2
        exit 1
    fi
    export "CARGO_TARGET_${variable^^}_LINKER=$gcc" "CC_$variable=$gcc" "AR_$variable=${gcc%gcc}ar"
}

use_standard_library() {
    local toolchain=$PWD/target/tools/rust-$arch version
    [[ ! -d $(rustc --print target-libdir --target "$triple") ]] || return 0

    if [[ ! -d $toolchain/lib/rustlib/$triple ]]; then
        if ! command -v micromamba >/dev/null; then
            rustup target add "$triple"
            return
        fi
        version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
        micromamba create --yes --quiet --prefix "$toolchain" --override-channels \
            --channel conda-forge "rust=$version" "rust-std-$triple=$version"
    fi
    export RUSTC=$toolchain/bin/rustc
}

if [[ $machine != "$(uname -m)" ]]; then
    use_cross_compiler
    use_standard_library >&2
fi

# With --target the flag spares build scripts and macros, which cannot be static.
RUSTFLAGS="${RUSTFLAGS-} -C target-feature=+crt-static" \
    cargo build --locked --bin ohpack --profile "$profile" --target "$triple" \
    --target-dir target/static/build

binary=target/static/$profile/$arch/ohpack
install -D "target/static/build/$triple/$profile/ohpack" "$binary.partial"
mv "$binary.partial" "$binary"
echo "$PWD/$binary"
