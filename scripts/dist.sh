#!/usr/bin/env bash
# Puts a wheel for each architecture into out/dist, and its binary in a tar, once that has been seen to start.
set -euo pipefail
cd "$(dirname "$0")/.."

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/dist"
for pair in amd64:x86_64 arm64:aarch64; do
    arch=${pair%:*} machine=${pair#*:}
    scripts/wheel.sh "$arch" release "$work/dist"
    uv pip install --quiet --no-deps --python-platform "$machine-unknown-linux-musl" \
        --target "$work/$arch" "$work"/dist/*"$machine".whl

    version=$("qemu-$machine-static" "$work/$arch/bin/ohpack" --version)
    if [[ ${GITHUB_REF_TYPE-} == tag && $version != "ohpack ${GITHUB_REF_NAME#v}" ]]; then
        echo "the tag is $GITHUB_REF_NAME, but this is $version; fix Cargo.toml or the tag" >&2
        exit 1
    fi
    tar --owner 0 --group 0 --mtime @0 -czf "$work/dist/ohpack-linux-$arch.tar.gz" \
        LICENSE -C "$work/$arch/bin" ohpack
done
(cd "$work/dist" && sha256sum -- *.tar.gz *.whl | tee SHA256SUMS)

rm -rf out/dist
mkdir -p out
mv "$work/dist" out/dist
