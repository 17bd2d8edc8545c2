#!/usr/bin/env bash
# small-disk.sh DIRECTORY BYTES COMMAND...: runs the command with only so much room in the directory,
# and keeps what it left there. Needs a mount namespace of its own.
set -euo pipefail
directory=$1 room=$2 status=0

mkdir -p "$directory"
mv "$directory" "$directory.kept"
mkdir "$directory"
mount -t tmpfs none "$directory"
cp -a "$directory.kept/." "$directory"
rm -r "$directory.kept"
used=$(df --block-size=1 --output=used "$directory" | tail -1)
# A size of 0 would mean no limit.
mount --options-mode ignore -o "remount,size=$((used + room + 1))" "$directory"

"${@:3}" || status=$?

cp -a "$directory" "$directory.kept"
umount "$directory"
mv -T "$directory.kept" "$directory"
exit "$status"
