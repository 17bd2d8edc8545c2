# shellcheck shell=bash
# Puts each tool that is named in the arguments to work, on the toolbox's own bash.
set -euo pipefail
bin=${BASH%/*}
cd "$("$bin/busybox" mktemp -dp /dev/shm)"

use_tmux() {
    "$bin/oh-tmux" new-session -d
    # shellcheck disable=SC2016  # For the shell in the session.
    "$bin/oh-tmux" send-keys 'printf "\303\251%s\n" $((6 * 7))' Enter
    until [[ $("$bin/oh-tmux" capture-pane -p) == *é42* ]]; do
        ((SECONDS < 200))
        "$bin/busybox" sleep 0.1
    done
    "$bin/oh-tmux" kill-server
}

use_git() {
    "$bin/git" init -q first
    echo text >first/file
    "$bin/git" -C first add file
    "$bin/git" -C first -c user.name=test -c user.email=test@example.test commit -qm one
    "$bin/git" clone -q "file://$PWD/first" second
    [[ $(<second/file) == text && -e second/.git/info/exclude ]]
}

use_python() {
    "$bin/oh-python" -c '
import ctypes, datetime, os, socket, sqlite3, ssl, sys, tempfile, zoneinfo
assert sqlite3.connect(":memory:").execute("select 6 * 7").fetchone() == (42,)
assert ctypes.CDLL("libc.so.6").strlen(b"four") == 4
assert ctypes.CDLL("libc.so.6").iconv_open(b"KOI8-R", b"UTF-8") != -1
assert os.path.realpath(sys.argv[1]) in open("/proc/self/maps").read()
assert ssl.create_default_context().cert_store_stats()["x509_ca"] > 50
assert zoneinfo.ZoneInfo("Asia/Tokyo").utcoffset(datetime.datetime(2020, 1, 1)).seconds == 9 * 3600
assert socket.gethostbyname("localhost") == "127.0.0.1"
tempfile.TemporaryFile().close()' "$bin/../lib/sys/gconv/gconv-modules.cache"
}

# Text has soft edges, and so many shades; a blank page has next to none.
use_chromium() {
    "$bin/oh-chromium" --screenshot="$PWD/page.png" --window-size=300,100 'data:text/html,<h1>Toolbox</h1>' 2>log ||
        { echo "$(<log)" >&2 && false; }
    "$bin/oh-python" -c '
import zlib
png = open("page.png", "rb").read()
chunks = [part[: int.from_bytes(before[-4:])] for before, part in zip(png.split(b"IDAT"), png.split(b"IDAT")[1:])]
assert len(set(zlib.decompress(b"".join(chunks)))) > 100, "the page is blank"'
}

for tool; do
    "use_$tool"
    echo "$tool works"
done
