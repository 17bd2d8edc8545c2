#!/usr/bin/env bash
# Today's Docker beside the machine's own, with containerd's image store and no network.
#
#   dockerd.sh fetch ROOT             unpacks Debian forky's packages into ROOT
#   dockerd.sh run ROOT DIR FLAG...   serves DIR/docker.sock, and keeps all its state in DIR
#
# Of the host's files it sees only /tmp, where DIR must be. Run by an ordinary user, it is rootless Docker.
set -euo pipefail
action=$1 root=$2

case $action in
fetch)
    # shellcheck disable=SC2016  # The format is apt's, not the shell's.
    mirror=${OHPACK_APT_MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)}
    rm -rf --one-file-system "$root.partial"
    mmdebstrap --quiet --variant extract --aptopt 'Acquire::Check-Valid-Until "false"' \
        --include base-files,docker.io forky "$root.partial" ${mirror:+"$mirror"}
    mkdir -p "$root.partial/old"
    rm -rf "$root.partial/var/run" && ln -s /run "$root.partial/var/run"
    echo root:x:0:0::/root:/bin/sh >"$root.partial/etc/passwd"
    echo root:x:0: >"$root.partial/etc/group"
    mv "$root.partial" "$root"
    ;;
run)
    # In the host's network, `--bridge none` would delete the other Docker's bridge. The process
    # namespace takes containerd and every container with it when this process is killed.
    apart=(unshare --mount --net --pid --fork --kill-child "$0" inside "${@:2}")
    ((EUID != 0)) || exec "${apart[@]}"
    exec rootlesskit --net slirp4netns --disable-host-loopback --state-dir "$3/rootlesskit" "${apart[@]}" --rootless
    ;;
inside)
    directory=$3
    read -r pid _ </proc/self/stat && echo "$pid" >"$directory/pid"
    busybox ip link set lo up
    mount --bind "$root" "$root"
    mount -t proc proc "$root/proc"
    mount -t tmpfs tmpfs "$root/run"
    for shared in /dev /sys /tmp; do mount --rbind "$shared" "$root$shared"; done
    cd "$root"
    pivot_root . old
    export PATH=/usr/sbin:/usr/bin XDG_RUNTIME_DIR=/run
    exec dockerd --host "unix://$directory/docker.sock" --data-root "$directory/data" --group root \
        --bridge none --iptables=false --ip6tables=false --ip-forward=false \
        --feature containerd-snapshotter=true "${@:4}"
    ;;
esac
