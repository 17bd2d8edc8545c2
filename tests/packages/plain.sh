#!/bin/bash
# Runs the commands of a list on plain Debian, to show that they are right. Needs root.
#
#   plain.sh ROOT LIST [NAME...]
#
# ROOT is made if it is not there, and gets all the list's packages. Each command has an empty /tmp,
# no capability and no network but loopback, as in `ohpack run`.
# With names, only their rows are run, and nothing is installed.
set -euo pipefail
root=$1 list=$2 only=" ${*:3} "

rows() {
    sed 's/^! *//' "$list" | awk -F '[ \t]' -v only="$only" '!/^#/ && (only == "  " || index(only, " " $1 " "))'
}

# Its mounts and processes end with it.
inside() {
    # shellcheck disable=SC2016  # For the inner shell.
    unshare --mount --pid --fork --kill-child "${isolation[@]}" sh -ec '
        [ "$1" != timeout ] || busybox ip link set lo up
        mount --bind "$0" "$0"
        mount -t proc proc "$0/proc"
        mount -t devpts devpts "$0/dev/pts"
        for directory in tmp root dev/shm; do mount -t tmpfs tmpfs "$0/$directory"; done
        exec chroot "$0" env -i HOME=/root PATH=/usr/sbin:/usr/bin:/usr/games "$@"' "$root" "$@"
}

if [[ ! -d $root ]]; then
    # shellcheck disable=SC2016  # The format is apt's, not the shell's.
    mirror=${OHPACK_APT_MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)}
    mmdebstrap --quiet --variant apt --dpkgopt force-unsafe-io trixie "$root" "$mirror"
fi
if (($# == 2)); then
    isolation=()
    printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$root/usr/sbin/policy-rc.d"
    inside apt-get -qq update
    rows | cut -f 1 | xargs | { read -ra names &&
        inside DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "${names[@]}" >&2; }
fi

isolation=(--net) status=0
while IFS=$'\t' read -r packages pattern command; do
    if output=$(inside timeout 120 setpriv --bounding-set -all sh -c "cd /tmp; $command" </dev/null 2>&1 | tr -d '\0') &&
        grep -aqE -e "$pattern" <<<"$output"; then
        echo "pass $packages"
    else
        echo "FAIL $packages" && tail -n 6 <<<"$output" | cut -c -200
        status=1
    fi
done < <(rows)
exit $status
