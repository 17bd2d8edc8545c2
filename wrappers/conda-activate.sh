# shellcheck shell=dash disable=SC2016,SC2034,SC2154  # oh_read is code; the line before these sets oh_root.

# Prints the environment as the script $oh_script leaves it. The script finds no program on PATH,
# since some start slow ones for other ends, and what it adds to PATH goes last.
oh_read='
oh_path=$PATH PATH=/dev/null
CONDA_PREFIX=$oh_root . "$oh_script" </dev/null >/dev/null 2>&1
if [ "$PATH" = /dev/null ]; then PATH=$oh_path; else PATH=$oh_path:$PATH; fi
if [ -n "${oh_theirs+set}" ]; then CONDA_PREFIX=$oh_theirs; else unset CONDA_PREFIX; fi
unset oh_root oh_script oh_theirs
export -p'

# oh_activate SCRIPT: takes over the variables that it exports, and nothing else that it does.
oh_activate() {
    oh_script=$1 oh_set=
    [ -z "${CONDA_PREFIX+set}" ] || oh_theirs=$CONDA_PREFIX
    oh_set=$(eval "$oh_read")
    for oh_bash in "$oh_root/bin/bash" "$oh_prefix/bin/bash"; do
        if [ -n "$oh_set" ] || [ ! -x "$oh_bash" ]; then continue; fi
        oh_set=$("$oh_bash" --posix -c 'oh_root=$1 oh_script=$2
            [ $# = 2 ] || oh_theirs=$3
            '"$oh_read" bash "$oh_root" "$1" ${oh_theirs+"$oh_theirs"})
    done
    [ -n "$oh_set" ] || echo "warning: $1 set nothing; if it needs bash, add that to the toolbox" >&2
    eval "$oh_set"
}
