#!/usr/bin/env bash
# Runs the engines' tests on a host with cgroup version 2 alone: Debian's kernel under qemu, with
# this machine's files as its root, which it cannot change. Arguments choose the tests.
set -euo pipefail
cd "$(dirname "$0")/../.."
(($#)) || set -- --include-ignored engines:: a_users_service the_cpu_limit --skip machines_docker --skip quick_start
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The guest has no network, so all that the tests download is fetched here first.
tests=$(cargo test --locked --test it --no-run 2>&1 | sed -n 's/^ *Executable .*(\(.*\))$/\1/p')
OHPACK_TEST_EMULATED=1 "$tests" --ignored todays_docker::as_root

# unpack DIR SUITE PACKAGES. Installed, Debian's qemu would replace a host's newer parts of it.
unpack() {
    [[ ! -d $1 ]] || return 0
    # shellcheck disable=SC2016  # The format is apt's, not the shell's.
    mirror=${OHPACK_APT_MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)}
    mmdebstrap --quiet --variant extract --aptopt 'Acquire::Check-Valid-Until "false"' \
        --include "$3" "$2" "$work/unpacked" ${mirror:+"$mirror"}
    mv "$work/unpacked" "$1"
}

kept=${OHPACK_TEST_DIR:-$PWD/target/tmp}
vm=$kept/qemu kernel=$kept/kernel
unpack "$vm" bookworm qemu-system-x86
# On bookworm's kernel, forky's Docker cannot copy files into a container.
unpack "$kernel" trixie linux-image-amd64
release=$(basename "$kernel"/usr/lib/modules/*)
depmod --basedir "$kernel/usr" "$release"

# conda-forge's crun lacks eBPF, which root needs on version 2, so trixie's takes its place.
printf 'schema = 1\n[apt]\npackages = ["crun"]\n' >"$work/crun.toml"
OHPACK_CACHE_DIR=$kept/cache target/debug/ohpack build --quiet "$work/crun.toml" -o "dir:$kept/crun"

mkdir -p "$work"/initrd/{bin,dev,host,disk,root}
cp /bin/busybox "$work/initrd/bin/"
modprobe --dirname "$kernel/usr" --set-version "$release" --show-depends --all \
    virtio_pci virtio_blk 9pnet_virtio 9p overlay tun crc32c_generic ext4 |
    awk '$1 == "insmod" && !seen[$2]++ { print $2 }' | while read -r module; do
    name=$(basename "$module" .xz)
    xzcat "$module" >"$work/initrd/$name"
    echo "insmod /$name"
done >"$work/initrd/modules"

cat >"$work/initrd/init" <<'INIT'
#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t devtmpfs dev /dev
. /modules
mount -t 9p -o ro,trans=virtio,msize=1048576,cache=loose host /host
mount -t ext4 /dev/vda /disk
mkdir /disk/upper /disk/work && mkdir -m 1777 /disk/tmp
mount -t overlay -o lowerdir=/host,upperdir=/disk/upper,workdir=/disk/work overlay /root
cp /job /root/job
mount --bind /disk/tmp /root/tmp
mount --move /dev /root/dev
exec switch_root /root /bin/bash /job
INIT
chmod +x "$work/initrd/init"

cat >"$work/initrd/job" <<JOB
export PATH=$(printf %q "$PATH") HOME=/root OHPACK_TEST_NO_SKIP=1 OHPACK_TEST_EMULATED=1
export TERM=dumb ${OHPACK_TEST_DIR:+OHPACK_TEST_DIR=$(printf %q "$OHPACK_TEST_DIR")}
mount -t proc proc /proc && mount -t sysfs sys /sys && mount -t cgroup2 cgroup2 /sys/fs/cgroup
mkdir -p /dev/pts /dev/shm && mount -t devpts -o ptmxmode=666 pts /dev/pts && mount -t tmpfs shm /dev/shm
mount -t tmpfs run /run && ln -s /proc/self/fd /dev/fd && busybox ip link set lo up
# Podman asks dpkg about its helpers before it answers, which takes minutes here.
mount --bind /bin/false /usr/bin/dpkg && mount --bind /bin/false /usr/bin/dpkg-query
ln -s $(printf %q "$kept")/crun /openhands && ln -sf /openhands/bin/crun $(printf %q "$PWD")/target/tools/current/bin/
mkdir /sys/fs/cgroup/shell && echo \$\$ >/sys/fs/cgroup/shell/cgroup.procs
cd $(printf %q "$PWD") && uname -r && $(printf '%q ' "$tests" "$@") </dev/null
echo "status \$?"
busybox poweroff -f
JOB
(cd "$work/initrd" && find . | cpio --quiet --create --format newc) >"$work/initrd.cpio"
mkfs.ext4 -q "$work/disk" 20G

libraries=$vm/usr/lib/x86_64-linux-gnu
QEMU_MODULE_DIR=$libraries/qemu "$vm/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2" \
    --library-path "$libraries:$vm/lib/x86_64-linux-gnu" "$vm/usr/bin/qemu-system-x86_64" \
    -L "$vm/usr/share/qemu" -L "$vm/usr/share/seabios" \
    -accel tcg -cpu max -smp 2 -m 4G -nographic -no-reboot -nic none \
    -kernel "$kernel/boot/vmlinuz-$release" -initrd "$work/initrd.cpio" \
    -append 'console=ttyS0 quiet panic=-1 cgroup_no_v1=all' \
    -drive "file=$work/disk,format=raw,if=virtio,cache=unsafe" \
    -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap </dev/null |
    tee "$work/log"
grep -q '^status 0' "$work/log"
