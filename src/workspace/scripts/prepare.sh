#!/bin/sh
# USER HOME DIRECTORY...: adds the account if the image lacks it, and gives it the directories.
set -eu
user=$1
shift

append() {
    [ -z "$(tail -c 1 "$1" 2>/dev/null)" ] || echo >>"$1"
    echo "$2" >>"$1"
}

if ! id "$user" >/dev/null 2>&1; then
    number=1000
    while cut -d: -f3 /etc/passwd /etc/group 2>/dev/null | grep -qx $number; do
        number=$((number + 1))
    done
    shell=$(command -v zsh || command -v bash || echo /bin/sh)
    append /etc/passwd "$user:x:$number:$number::$1:$shell"
    append /etc/group "$user:x:$number:"
fi

chown "$(id -u "$user"):$(id -g "$user")" "$@"
