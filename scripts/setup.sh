#!/usr/bin/env bash
# Installs what a make target needs and is missing: setup.sh demo|lint|test|e2e|cgroup2|fuzz|bench|wheel|publish.
# Debian's packages go on the system; conda-forge's programs go in target/tools. Nothing is removed.
set -euo pipefail
cd "$(dirname "$0")/.."
target=$1

# Each is PACKAGE, which has a command of that name, or PACKAGE:COMMAND, or PACKAGE:/FILE. What
# counts is that the command or file is there, whichever package brought it.
debian=(build-essential:cc ca-certificates:/etc/ssl/certs/ca-certificates.crt)
debian+=(debian-archive-keyring:/usr/share/keyrings/debian-archive-keyring.gpg)
# Installing one of these would start it, on every address, so its program is only unpacked.
servers=()
conda=()
# Today's versions of what Debian has older ones of. They stay off PATH.
current=()

has() {
    case $1 in
    /*) compgen -G "$1" >/dev/null ;;
    *) command -v "$1" >/dev/null ;;
    esac
}

case $target in
demo) has runc || has crun || has docker || has podman || debian+=(runc) ;;
fuzz) debian+=('libclang-rt-dev:/usr/lib/llvm-*/lib/clang/*/lib/linux/libclang_rt.fuzzer-*') ;;
wheel) conda+=(uv) ;;
lint)
    debian+=(shellcheck)
    conda+=(actionlint mypy ruff)
    ;;
test | e2e | cgroup2 | bench)
    debian+=(apache2-utils:htpasswd apt-utils:apt-ftparchive bubblewrap:bwrap git)
    debian+=(busybox-static:/usr/share/doc/busybox-static gpg gpg-agent libxml2-utils:xmllint)
    debian+=(mmdebstrap musl-tools:musl-gcc openssl pigz podman procps:pgrep python3 rootlesskit runc)
    debian+=(microsocks skopeo slirp4netns squashfs-tools:mksquashfs)
    debian+=(qemu-user-static:qemu-aarch64-static strace tmux uidmap:newuidmap umoci xz-utils:xz zstd)
    # Ubuntu has no such package.
    grep -qs ^ID=ubuntu /etc/os-release || debian+=(chromium-headless-shell)
    servers+=(docker-registry)
    conda+=(cosign crane dive grype oras syft trivy uv)
    current+=(crun podman runc)
    ;;&
e2e | publish)
    debian+=(gcc-aarch64-linux-gnu:aarch64-linux-gnu-gcc qemu-user-static:qemu-aarch64-static)
    debian+=(libc6-dev-arm64-cross:/usr/aarch64-linux-gnu/lib/libc.a)
    conda+=(cosign crane uv)
    ;;&
e2e)
    debian+=(npm python3-apt:/usr/lib/python3/dist-packages/apt)
    current+=(apptainer docker-compose openssh:sshd)
    ;;
cgroup2) debian+=(cpio e2fsprogs:/sbin/mkfs.ext4 kmod:/sbin/modprobe) ;;
bench)
    debian+=(buildah hyperfine jq time:/usr/bin/time)
    current+=(docker-compose)
    ;;
esac

install_debian() {
    local entry missing=() as_root=()
    for entry in "${debian[@]}"; do
        has "${entry#*:}" || missing+=("${entry%%:*}")
    done
    ((${#missing[@]})) || return 0

    if ! command -v apt-get >/dev/null; then
        echo "this is not Debian or Ubuntu; install the equivalents of: ${missing[*]}" >&2
        return
    fi
    if ((EUID != 0)); then
        as_root=(sudo)
        command -v sudo >/dev/null || fail "there is no sudo; as root, run: apt-get install --no-remove ${missing[*]}"
    fi

    echo "installing ${missing[*]}" >&2
    # One unreachable source of the host's must not stop the others from serving.
    "${as_root[@]}" apt-get -qq update || true
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 \
        install --no-remove --no-upgrade --no-install-recommends "${missing[@]}" >/dev/null ||
        fail "apt could not add ${missing[*]}, and was not allowed to remove anything; install them another way"
}

unpack_servers() {
    local name place=target/tools/servers
    for name in "${servers[@]}"; do
        if has "$name" || [[ -e target/tools/bin/$name ]] || ! has apt-get; then continue; fi
        echo "unpacking $name in $place" >&2
        mkdir -p "$place" target/tools/bin
        (cd "$place" && apt-get -qq -o APT::Sandbox::User=root download "$name" && dpkg-deb --extract "$name"_*.deb .) ||
            fail "apt could not download $name; run apt-get update, and try again"
        ln -sf "../servers/usr/bin/$name" "target/tools/bin/$name"
    done
}

# into_environment NAME PACKAGE...
into_environment() {
    local environment=$PWD/target/tools/$1 action=create
    if ! command -v micromamba >/dev/null; then
        echo "without micromamba, ${*:2} cannot be installed; what needs them is skipped" >&2
        return
    fi
    echo "installing ${*:2} in target/tools/$1" >&2
    [[ ! -d $environment/conda-meta ]] || action=install
    micromamba "$action" --yes --quiet --prefix "$environment" --override-channels --channel conda-forge "${@:2}"
}

# Only the named programs are linked: the environment's own Python must stay off PATH.
install_conda() {
    local name missing=()
    for name in "${conda[@]}"; do
        has "$name" || [[ -e target/tools/bin/$name ]] || missing+=("$name")
    done
    ((${#missing[@]})) || return 0

    into_environment env "${missing[@]}"
    mkdir -p target/tools/bin
    for name in "${missing[@]}"; do
        ln -sf "../env/bin/$name" "target/tools/bin/$name"
    done
}

install_current() {
    local entry missing=()
    for entry in "${current[@]}"; do
        [[ -e target/tools/current/bin/${entry#*:} ]] || missing+=("${entry%%:*}")
    done
    ((${#missing[@]} == 0)) || into_environment current "${missing[@]}"
}

fail() {
    echo "setup.sh: $1" >&2
    exit 1
}

install_debian
unpack_servers
install_conda
install_current
