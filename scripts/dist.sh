#!/usr/bin/env bash
# Puts the binaries that `make static` linked into out/dist, once each has been seen to start.
set -euo pipefail
cd "$(dirname "$0")/.."

rm -rf out/dist
mkdir -p out/dist
for pair in amd64:x86_64 arm64:aarch64; do
    arch=${pair%:*}
    binary=target/static/release/$arch/ohpack

    version=$("qemu-${pair#*:}-static" "$binary" --version)
    if [[ ${GITHUB_REF_TYPE-} == tag && $version != "ohpack ${GITHUB_REF_NAME#v}" ]]; then
        echo "the tag is $GITHUB_REF_NAME, but this is $version; fix Cargo.toml or the tag" >&2
        exit 1
    fi
    tar --owner 0 --group 0 --mtime @0 -czf "out/dist/ohpack-linux-$arch.tar.gz" \
        LICENSE -C "${binary%/*}" ohpack
done
(cd out/dist && sha256sum -- *.tar.gz | tee SHA256SUMS)
