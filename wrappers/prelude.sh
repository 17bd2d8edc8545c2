# shellcheck shell=dash
oh_first_path=$PATH oh_first_pwd=$PWD

# oh_exec [NAME=VALUE]... PROGRAM [ARGUMENT]...
# Becomes PROGRAM, with the environment that this script was given. A shell drops names such as
# a.b, and sets some of its own, so those are taken from the kernel's copy.
oh_exec() {
    [ "$PATH" = "$oh_first_path" ] || set -- "PATH=$PATH" "$@"
    [ "$PWD" = "$oh_first_pwd" ] || set -- "PWD=$PWD" "$@"
    oh_given=$(tr '\0' '\377' 2>/dev/null </proc/$$/environ) || exec env -- "$@"
    set -f
    # shellcheck disable=SC3003  # busybox has it.
    IFS=$'\377'
    oh_is_plain=true
    for oh_pair in $oh_given; do
        case ${oh_pair%%=*} in
        "$oh_pair" | '') ;;
        _ | OLDPWD | PATH | PWD | SHLVL) set -- "$oh_pair" "$@" ;;
        [0-9]* | *[!A-Za-z0-9_]* | oh_* | IFS | OPTIND | PPID | PS[124] | LINENO | RANDOM)
            set -- "$oh_pair" "$@"
            oh_is_plain=false
            ;;
        esac
    done
    unset OLDPWD PATH PWD SHLVL

    # Where the shell can say it all, that spares starting env.
    while $oh_is_plain; do
        case ${1%%=*} in
        /*) exec "$@" ;;
        "$1" | '' | [0-9]* | *[!A-Za-z0-9_]*) break ;;
        esac
        export "${1?}"
        shift
    done
    exec env -- "$@"
}

# Points the variable NAME at /dev/shm if nothing else can hold temporary files.
oh_need_tmp() {
    [ -n "${TMPDIR-}" ] || [ -w /tmp ] || export "$1=/dev/shm"
}

oh_fail() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 1
}
