#!/usr/bin/env bash
# Installs what a make target needs and is missing: setup.sh demo|lint|test|e2e|fuzz|bench|publish.
# Debian's packages go on the system; conda-forge's programs go in target/tools.
set -euo pipefail
cd "$(dirname "$0")/.."

debian=(build-essential ca-certificates debian-archive-keyring runc)
conda=()
case $1 in
demo) ;;
fuzz) debian+=(libclang-rt-dev) ;;
lint)
    debian+=(shellcheck)
    conda+=(actionlint mypy ruff)
    ;;
test | e2e | bench)
    debian+=(apache2-utils apt-utils bubblewrap busybox-static docker-registry git gpg gpg-agent)
    debian+=(mmdebstrap musl-tools pigz qemu-user-static skopeo strace tmux umoci xz-utils zstd)
    # Ubuntu has no such package.
    grep -qs ^ID=ubuntu /etc/os-release || debian+=(chromium-headless-shell)
    debian+=(libxml2-utils podman procps python3)
    conda+=(cosign crane dive oras syft uv)
    ;;&
e2e | publish)
    debian+=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user-static)
    conda+=(cosign crane uv)
    ;;
bench) debian+=(buildah hyperfine jq time) ;;
esac

install_debian() {
    local name missing=() as_root=()
    for name in "${debian[@]}"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$name" 2>/dev/null) == installed ]] || missing+=("$name")
    done
    ((${#missing[@]})) || return 0

    echo "installing ${missing[*]}" >&2
    ((EUID == 0)) || as_root=(sudo)
    # One unreachable source of the host's must not stop the others from serving.
    "${as_root[@]}" apt-get -qq update || true
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get -qq -o DPkg::Lock::Timeout=300 install --no-install-recommends "${missing[@]}" >/dev/null
}

# Only the named programs are linked: the environment's own Python must stay off PATH.
install_conda() {
    local name missing=() action=create environment=$PWD/target/tools/env
    for name in "${conda[@]}"; do
        command -v "$name" >/dev/null || [[ -e target/tools/bin/$name ]] || missing+=("$name")
    done
    ((${#missing[@]})) || return 0

    if ! command -v micromamba >/dev/null; then
        echo "without micromamba, ${missing[*]} cannot be installed; what needs them is skipped" >&2
        [[ ${CI-} != true ]]
        return
    fi
    echo "installing ${missing[*]}" >&2
    [[ ! -d $environment/conda-meta ]] || action=install
    micromamba "$action" --yes --quiet --prefix "$environment" --override-channels --channel conda-forge "${missing[@]}"
    mkdir -p target/tools/bin
    for name in "${missing[@]}"; do
        ln -sf "../env/bin/$name" "target/tools/bin/$name"
    done
}

if command -v apt-get >/dev/null; then
    install_debian
else
    echo "this is not Debian or Ubuntu; install the equivalents of: ${debian[*]}" >&2
fi
install_conda
