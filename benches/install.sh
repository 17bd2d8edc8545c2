#!/usr/bin/env bash
# From the wheel to the first image of `init`'s recipe, with nothing in any cache.
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"

wheel=$(echo "$PROJECT"/out/wheel/*.whl)
export UV_CACHE_DIR=$WORK/new/uv UV_TOOL_DIR=$WORK/new/tools UV_TOOL_BIN_DIR=$WORK/new/bin
export OHPACK_CACHE_DIR=$WORK/new/cache
afresh='rm -rf new; mkdir new'
install=$(printf 'uv tool install --quiet %q' "$wheel")

figure 'uv tool install, with the download of uv' "$(seconds 3 "$afresh" "$install")" s
first=$(seconds 3 "$afresh" "$install && cd new && bin/ohpack init && bin/ohpack build -o oci:image")
target 'that, init and the first build, in seconds' "$first" '<=' 60
