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

owner=$(id -u "$user"):$(id -g "$user")
home=$1
for directory; do
    # A kept volume may come from an image in which the account had another number. What is mounted
    # from the host stays as it is: one directory is skipped, and the rest are read-only.
    earlier=$(stat -c %u "$directory" 2>/dev/null) || continue
    [ "$earlier" = 0 ] || [ "$earlier" = "${owner%:*}" ] ||
        find "$directory" -path "$home/codex_secrets" -prune -o -user "$earlier" \
            -exec chown -h "$owner" {} + 2>/dev/null || true
done
chown "$owner" "$@"
