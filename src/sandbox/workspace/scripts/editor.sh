#!/bin/sh
# STATE PORT: starts the editor's server unless it runs, with the token on stdin, and once it
# listens prints its process ID and its token. STATE is in memory, so a restart clears it.
set -eu
state=$1 port=$2
IFS= read -r token

server=/openhands/.openvscode-server/bin/openvscode-server
[ -x $server ] || server=$(command -v openvscode-server) || exit 127

is_alive() { [ -s "$state/pid" ] && kill -0 "$(cat "$state/pid")" 2>/dev/null; }
is_listening() { grep -qs ":$(printf %04X "$port") 0*:0000 0A" /proc/net/tcp /proc/net/tcp6; }

if ! is_alive; then
    rm -rf "$state"
    mkdir -m 700 "$state"
    printf %s "$token" >"$state/token"
    setsid "$server" --host 0.0.0.0 --port "$port" --connection-token-file "$state/token" \
        --telemetry-level off --default-folder "$PWD" </dev/null >"$state/log" 2>&1 &
    echo $! >"$state/pid"
fi

tries=600
until is_listening; do
    tries=$((tries - 1))
    if [ $tries = 0 ] || ! is_alive; then
        kill -TERM "-$(cat "$state/pid")" 2>/dev/null || true
        tail -n 20 "$state/log" >&2
        exit 1
    fi
    sleep 0.2
done
echo "$(cat "$state/pid") $(cat "$state/token")"
