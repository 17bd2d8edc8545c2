# shellcheck shell=bash
# How a static ohpack is linked for Linux. Sourced, with the arguments amd64|arm64 and a Cargo profile.
#
# For another architecture it needs Debian's cross compiler, which `setup.sh publish` installs,
# and Rust's standard library, which comes from rustup or else from conda-forge.

arch=${1-} profile=${2-}
case $arch:$profile in
amd64:?*) machine=x86_64 ;;
arm64:?*) machine=aarch64 ;;
*) echo "usage: $0 amd64|arm64 release|unoptimised|dev" >&2 && exit 2 ;;
esac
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
    local toolchain=$PWD/target/tools/rust-$arch
    [[ ! -d $(rustc --print target-libdir --target "$triple") ]] || return 0

    if [[ ! -d $toolchain/lib/rustlib/$triple ]]; then
        rustup target add "$triple" && return
        micromamba create --yes --quiet --prefix "$toolchain" --override-channels \
            --channel conda-forge rust "rust-std-$triple"
    fi
    export RUSTC=$toolchain/bin/rustc
}

cargo_flags=(--locked --profile "$profile")
built=${CARGO_TARGET_DIR:-target}
if [[ $machine != "$(uname -m)" ]]; then
    use_cross_compiler
    use_standard_library >&2
    cargo_flags+=(--target "$triple" --target-dir target/static/build)
    built=target/static/build/$triple
fi
built+=/${profile/#dev/debug}/ohpack

# Only the last step has to know, so all else is shared with an ordinary build.
cargo_flags+=(-- -C target-feature=+crt-static)
