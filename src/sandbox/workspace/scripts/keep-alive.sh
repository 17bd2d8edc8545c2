#!/bin/sh
# Process 1 of a workspace. While it waits it reaps orphans, and it stops at once when asked.
trap 'exit 0' INT TERM
while :; do
    sleep 86400 &
    wait $!
done
