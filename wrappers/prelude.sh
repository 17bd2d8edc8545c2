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
    for oh_pair in $oh_given; do
        case ${oh_pair%%=*} in
        "$oh_pair" | '') ;;
        [0-9]* | *[!A-Za-z0-9_]* | _ | oh_* | IFS | OLDPWD | OPTIND | PATH | PPID | PS[124] | PWD | SHLVL | LINENO | RANDOM)
            set -- "$oh_pair" "$@"
            ;;
        esac
    done
    exec env -u OLDPWD -u PATH -u PWD -u SHLVL -- "$@"
}

# Points the variable NAME at /dev/shm if nothing else can hold temporary files.
oh_need_tmp() {
    [ -n "${TMPDIR-}" ] || [ -w /tmp ] || export "$1=/dev/shm"
}

oh_fail() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 1
}
