#!/usr/bin/env bash
# The size of the launcher image, which is that of a static ohpack.
# shellcheck source=benches/lib.sh
source "$(dirname "$0")/lib.sh"

binary=${STATIC_OHPACK:-$("$PROJECT/scripts/static-binary.sh" "$(dpkg --print-architecture)" release)}
"$OHPACK" build --quiet --json "$PROJECT/images/launcher" --set "program.0.from=$binary" >built.json
target "launcher: MB, compressed" "$(jq '.platforms[0].size / 1e6' built.json)" '<=' 15
