#!/usr/bin/env bash
# Solving a conda environment, against micromamba: with no index at hand, and with it cached.
# shellcheck source=benches/lib.sh
source "$(dirname "$0")/lib.sh"

packages=(python=3.12 scipy pandas matplotlib-base)
printf 'schema = 1\nconda.packages = [%s]\n' "$(printf '"%s", ' "${packages[@]}")" >ohpack.toml
"$OHPACK" lock --quiet >/dev/null
# Only the conda table is left to resolve.
awk '/^\[/ { is_conda = /\.conda\]/ } !is_conda' ohpack.lock >apt-alone.lock

ours="'$OHPACK' lock --quiet"
theirs="micromamba create --quiet --dry-run --root-prefix '$WORK/mamba' --name it --override-channels --channel conda-forge ${packages[*]}"
unlock='cp apt-alone.lock ohpack.lock'

compare() {
    local ohpack micromamba
    ohpack=$(seconds 3 "$unlock; $2" "$ours")
    micromamba=$(seconds 3 "$2" "$theirs")
    figure "conda: ohpack lock, $1" "$ohpack" s
    figure "conda: micromamba, $1" "$micromamba" s
    figure "conda: times as fast, $1" "$(ratio "$micromamba" "$ohpack")" ''
}
compare 'fresh index' "rm -rf mamba '$OHPACK_CACHE_DIR'"
"$OHPACK" lock --quiet --update >/dev/null
compare 'cached index' true
