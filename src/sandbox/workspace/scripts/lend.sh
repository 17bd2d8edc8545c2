#!/bin/sh
# SOCKETS ORIGIN...: serves the token on the first line of stdin to git, until a second line or
# the end of stdin. Only the shell's built-ins and a pipe ever carry it.
set -eu
IFS= read -r token
command -v git >/dev/null || exit 0

directory=$(mktemp -d "$1.XXXXXX")
shift
a_year=31536000
cache() { git credential-cache --socket "$directory/socket" --timeout $a_year "$@"; }
trap 'cache exit; rm -rf "$directory"' EXIT
trap exit HUP INT TERM PIPE

for origin; do
    printf 'protocol=%s\nhost=%s\nusername=x-access-token\npassword=%s\n' \
        "${origin%%://*}" "${origin#*://}" "$token" | cache store
done

echo lent
read -r _ || true
