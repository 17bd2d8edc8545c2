#!/usr/bin/env bash
# Runs the engines' tests on a host with cgroup version 2 alone: Debian's kernel under qemu, with
# this machine's files as its root, which it cannot change. Arguments choose the tests.
set -euo pipefail
cd "$(dirname "$0")/../.."
(($#)) || set -- --include-ignored engines:: rootless:: execute::limits:: --skip machines_docker --skip quick_start
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The guest has no network, so all that the tests download is fetched here first.
tests=$(cargo test --locked --test it --no-run 2>&1 | sed -n 's/^ *Executable .*(\(.*\))$/\1/p')
"$tests" --ignored todays_docker::as_root

package=$(apt-cache depends linux-image-amd64 | awk '/Depends/ { print $2 }')
(cd "$work" && apt-get -qq download "$package" && dpkg-deb --extract ./*.deb kernel)
release=${package#linux-image-}
modules=$(dirname "$(find "$work/kernel" -path "*/modules/$release" | head -n 1)")
depmod --basedir "${modules%/lib/modules}" "$release"

mkdir -p "$work"/initrd/{bin,dev,host,disk,root}
cp /bin/busybox "$work/initrd/bin/"
modprobe --dirname "${modules%/lib/modules}" --set-version "$release" --show-depends --all \
    virtio_pci virtio_blk 9pnet_virtio 9p overlay crc32c_generic ext4 |
    awk '$1 == "insmod" && !seen[$2]++ { print $2 }' | while read -r module; do
    cp "$module" "$work/initrd/"
    echo "insmod /${module##*/}"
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
export PATH=$(printf %q "$PATH") HOME=/root OHPACK_TEST_NO_SKIP=1 ${OHPACK_TEST_DIR:+OHPACK_TEST_DIR=$(printf %q "$OHPACK_TEST_DIR")}
mount -t proc proc /proc && mount -t sysfs sys /sys && mount -t cgroup2 cgroup2 /sys/fs/cgroup
mkdir -p /dev/pts /dev/shm && mount -t devpts -o ptmxmode=666 pts /dev/pts && mount -t tmpfs shm /dev/shm
mount -t tmpfs run /run && ln -s /proc/self/fd /dev/fd && busybox ip link set lo up
mkdir /sys/fs/cgroup/shell && echo \$\$ >/sys/fs/cgroup/shell/cgroup.procs
cd $(printf %q "$PWD") && uname -r && $(printf '%q ' "$tests" "$@") </dev/null
echo "status \$?"
busybox poweroff -f
JOB
(cd "$work/initrd" && find . | cpio --quiet --create --format newc) >"$work/initrd.cpio"
mkfs.ext4 -q "$work/disk" 20G

qemu-system-x86_64 -machine accel=kvm:tcg -cpu max -smp 2 -m 4G -nographic -no-reboot -nic none \
    -kernel "$work/kernel/boot/vmlinuz-$release" -initrd "$work/initrd.cpio" \
    -append 'console=ttyS0 quiet panic=-1 cgroup_no_v1=all' \
    -drive "file=$work/disk,format=raw,if=virtio,cache=unsafe" \
    -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap </dev/null |
    tee "$work/log"
grep -q '^status 0' "$work/log"
