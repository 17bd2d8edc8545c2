# shellcheck shell=sh
# files.sh OPERATION PATH [ARGUMENT]: one file call, inside the sandbox and as the caller's user.
# It needs what busybox and coreutils have in common. The statuses are those of `files.rs`.
set -eu

missing=44 exists=45 wrong_type=46

# shellcheck disable=SC2088  # The tilde is matched as text.
absolute() {
    case $1 in
    /*) path=$1 ;;
    '~' | '~/'*) path=$HOME${1#?} ;;
    *) path=${PWD%/}/$1 ;;
    esac
}

# What lies in a closed directory cannot be told to be missing.
absent() {
    ! stat -L "$1" 2>&1 | grep 'Permission denied' >&2 || exit 1
    exit $missing
}

require() {
    [ -e "$1" ] || [ -L "$1" ] || absent "$1"
}

make_parent() {
    mkdir -p "${1%/*}/"
}

# A name can hold anything but two slashes in a row, so they end it.
describe() {
    stat -c '%f %s %Y %U %G %n//' "$@"
}

# After a link's own line: what it leads to, its target, and a NUL.
describe_any() {
    describe "$1"
    [ -L "$1" ] || return 0
    if [ -d "$1" ]; then printf d; elif [ -f "$1" ]; then printf f; else printf '?'; fi
    readlink -n "$1"
    printf '\0'
}

# The path and a NUL, then descriptions of what is there, by names relative to it.
describe_path() {
    printf '%s\0' "$1"
    cd "${1%/*}/"
    describe_any "./${1##*/}"
}

operation=$1
shift
case $operation in
plain) describe "$@" && exit ;;
links) for link; do describe_any "$link"; done && exit ;;
esac

absolute "$1"
case $operation in
read)
    [ -e "$path" ] || absent "$path"
    [ -f "$path" ] || exit $wrong_type
    exec cat "$path"
    ;;
write)
    [ -f "$path" ] || [ ! -e "$path" ] || exit $wrong_type
    make_parent "$path"
    cat >"$path"
    describe_path "$path"
    ;;
stat)
    require "$path"
    describe_path "$path"
    ;;
list)
    require "$path"
    [ -d "$path" ] || exit $wrong_type
    cd "$path"
    printf '%s\0' "$path"
    # A directory that is closed to this user is listed without its contents.
    find . -mindepth 1 -maxdepth "$2" ! -type l -exec "$OHPACK_SHELL" "$0" plain {} + || :
    find . -mindepth 1 -maxdepth "$2" -type l -exec "$OHPACK_SHELL" "$0" links {} + || :
    ;;
make_directory)
    [ ! -d "$path" ] || exit $exists
    mkdir -p "$path"
    describe_path "$path"
    ;;
move)
    require "$path"
    source=$path
    absolute "$2"
    make_parent "$path"
    mv -fT "$source" "$path"
    describe_path "$path"
    ;;
remove) rm -rf "$path" ;;
*) exit 2 ;;
esac
