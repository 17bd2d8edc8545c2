#!/usr/bin/env bash
# as-user.sh HOME COMMAND...: runs COMMAND as an ordinary user whose home is HOME. Needs root.
#
# The account, with its subordinate IDs, exists only in a mount namespace of this call's own.
# With $DELEGATE set, the user gets that cgroup of version 2, as systemd would give it one. COMMAND
# runs in a child of it, as in a login session, or with $AS_SERVICE in that cgroup itself.
set -euo pipefail
given=$PATH
[[ ${1-} == --inside ]] || PATH=$PATH:/usr/bin:/bin exec unshare --mount "$0" --inside "$given" "$@"
users_path=$2 home=$3 id=${USER_ID:-64123}
shift 3
PATH=/usr/sbin:/usr/bin:/sbin:/bin
checkout=$(realpath "$(dirname "$0")/../..")

own=$home/.account
mkdir -p "$own" "$home/run"
chown "$id:$id" "$home" "$home/run"
mount -t tmpfs -o mode=755 tmpfs "$own"
mkdir "$own"/{etc,work,checkout}
mount -t overlay -o "lowerdir=/etc,upperdir=$own/etc,workdir=$own/work" overlay /etc
echo "tester:x:$id:$id::$home:/bin/sh" >>/etc/passwd
echo "tester:x:$id:" >>/etc/group
echo "tester:$((id * 10000)):65536" | tee /etc/subuid >/etc/subgid

# Rootless Docker needs this as most hosts have it.
mknod -m 666 "$own/tun" c 10 200
[[ ! -e /dev/net/tun ]] || mount --bind "$own/tun" /dev/net/tun

# The checkout may lie in a directory that only root can enter.
as_user=(setpriv --reuid "$id" --regid "$id" --groups "${USER_GROUPS:-$id}")
if ! "${as_user[@]}" test -r "$checkout/Cargo.toml"; then
    closed=$checkout
    while ! "${as_user[@]}" test -x "$(dirname "$closed")"; do closed=$(dirname "$closed"); done
    mount --bind "$checkout" "$own/checkout"
    mount -t tmpfs -o mode=755 tmpfs "$closed"
    mkdir -p "$checkout"
    for entry in "$own/checkout"/*/; do
        mkdir "$checkout/$(basename "$entry")"
        mount --bind "$entry" "$checkout/$(basename "$entry")"
    done
fi

if [[ -n ${DELEGATE-} ]]; then
    group=/sys/fs/cgroup/$DELEGATE
    leaf=$group/shell
    [[ -z ${AS_SERVICE-} ]] || leaf=$group
    mkdir -p "$leaf"
    echo +cpu +memory +pids >/sys/fs/cgroup/cgroup.subtree_control
    [[ $leaf == "$group" ]] || echo +cpu +memory +pids >"$group/cgroup.subtree_control"
    chown "$id" {"$group","$leaf"}{,/cgroup.procs,/cgroup.subtree_control}
    echo $$ >"$leaf/cgroup.procs"
fi
exec "${as_user[@]}" env HOME="$home" USER=tester XDG_RUNTIME_DIR="$home/run" PATH="$users_path" "$@"
