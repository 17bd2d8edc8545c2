#!/usr/bin/env bash
# make-base.sh KIND DIR: makes a test base as the OCI layout DIR, tagged `base`, with umoci.
# No image is pulled, so each kind stands in for a family of real ones.
set -euo pipefail
kind=$1 layout=$2
work=$(mktemp -d)
trap 'rm -rf --one-file-system "$work"' EXIT
root=$work/root
settings=(--config.env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin)

# A program of the base's own, which prints how it was started.
compile_probe() {
    "$1" -x c -o "$2" - <<'C'
#include <stdio.h>
extern char **environ;
int main(void) {
    puts("base probe");
    for (char **pair = environ; *pair; pair++) puts(*pair);
}
C
}

# Alpine's shape: busybox, musl's loader, no glibc.
musl() {
    mkdir -p "$root"/{bin,sbin,etc,home,lib,root,usr/bin}
    mkdir -m 1777 "$root/tmp"
    cp /bin/busybox "$root/bin/"
    busybox --list | grep -vx busybox | while read -r applet; do ln -s busybox "$root/bin/$applet"; done
    ln -s /bin/busybox "$root/usr/bin/env"
    cp -L /lib/ld-musl-*.so.1 "$root/lib/"
    compile_probe musl-gcc "$root/usr/bin/probe"
    printf 'root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534::/:/sbin/nologin\n' >"$root/etc/passwd"
    printf 'root:x:0:\nnogroup:x:65534:\n' >"$root/etc/group"
    echo ID=alpine >"$root/etc/os-release"
    settings+=(--config.cmd /bin/sh)
}

debian() {
    local mirror
    # shellcheck disable=SC2016  # The format is apt's, not the shell's.
    mirror=${OHPACK_APT_MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)}
    mmdebstrap --quiet --variant essential --skip chroot/mount --aptopt 'Acquire::Check-Valid-Until "false"' \
        --dpkgopt=path-exclude=/usr/share/{doc,man,locale,info}'/*' "${@:2}" "$1" "$root" ${mirror:+"$mirror"}
    rm -rf "${root:?}"/dev/*
    settings+=(--config.cmd /bin/bash)
}

# Distroless's shape, and barer: glibc and one program; no shell, no /tmp.
shellless() {
    mkdir -p "$root"/{etc,usr/bin}
    compile_probe cc "$root/usr/bin/probe"
    ldd "$root/usr/bin/probe" | grep -o '/[^ ]*' | xargs cp -L --parents -t "$root"
    echo 'root:x:0:0:root:/:/sbin/nologin' >"$root/etc/passwd"
    printf 'passwd: sss systemd\ngroup: sss\nhosts: mdns4_minimal [NOTFOUND=return]\n' >"$root/etc/nsswitch.conf"
}

# An old glibc that the environment forces on every program, and libraries that mark each one
# they are loaded into.
ld_variables() {
    local name
    debian bullseye
    for name in variable file; do
        cc -shared -fPIC -nostdlib -DNAME="\"$name\"" -x c -o "$root/usr/lib/mark-$name.so" - <<'C'
int setenv(const char *, const char *, int);
__attribute__((constructor)) static void mark(void) { setenv("MARKED_BY_" NAME, "1", 1); }
C
    done
    echo /usr/lib/mark-file.so >"$root/etc/ld.so.preload"
    settings+=(--config.env "LD_LIBRARY_PATH=/lib/$(uname -m)-linux-gnu:" --config.env LD_PRELOAD=/usr/lib/mark-variable.so)
}

case $kind in
bullseye) debian bullseye --include python3-minimal ;;
bullseye_with_apt) debian bullseye --include apt ;;
bullseye_with_gcc) debian bullseye --include gcc,libc6-dev,libxml2-dev,pkg-config,zlib1g-dev ;;
trixie) debian trixie ;;
trixie_with_apt) debian trixie --include apt ;;
musl | shellless | ld_variables) "$kind" ;;
*) echo "unknown kind $kind" >&2 && exit 2 ;;
esac

umoci init --layout "$work/image"
umoci new --image "$work/image:base"
tar -C "$root" --numeric-owner --owner 0 --group 0 -cf "$work/root.tar" .
umoci raw add-layer --image "$work/image:base" "$work/root.tar"
umoci config --image "$work/image:base" "${settings[@]}"
umoci gc --layout "$work/image"
chmod -R a+rX "$work/image"
rm -rf "$layout.partial"
mv "$work/image" "$layout.partial"
mv "$layout.partial" "$layout"
