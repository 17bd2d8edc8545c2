#!/bin/bash
# Builds each package of the lists alone, runs its command, and prints a Markdown table.
#
#   try.sh [--together] [--base REF] [--only 'NAME...'] [--timeout S] [--offline] LIST...
#
# --together puts all of them in one recipe. $OHPACK is the binary, and $LOGS keeps the recipes
# and what was printed. A row may name several packages, and one that starts with "!" is known to
# fail. The status is 1 if any other fails, or one of those works.
set -euo pipefail

ohpack=${OHPACK:-target/release/ohpack}
base=scratch together='' only='' timeout=180 flags=()
while [[ ${1-} == --* ]]; do
    case $1 in
    --together) together=1 ;;
    --base) base=$2 && shift ;;
    --only) only=$2 && shift ;;
    --timeout) timeout=$2 && shift ;;
    --offline) flags+=(--offline) ;;
    *) echo "try.sh: unknown option $1" >&2 && exit 2 ;;
    esac
    shift
done

logs=${LOGS:-$(mktemp -d)}
mkdir -p "$logs"
[[ -n ${LOGS-} ]] || trap 'rm -rf "$logs"' EXIT

rows() {
    awk -F '[ \t]' -v only=" $only " '{ name = $1; sub(/^!/, "", name) }
        !/^#/ && (only == "  " || index(only, " " name " "))' "$@"
}

# Turns rows into a recipe that names their packages, with one check for each.
recipe() {
    local package pattern command names='' checks=''
    # shellcheck disable=SC2016  # For the shell in the sandbox.
    local judge='cd /tmp; (eval "$1") >/tmp/.out 2>&1 && grep -aE -e "$0" /tmp/.out || { cat /tmp/.out; exit 1; }'
    while IFS=$'\t' read -r package pattern command; do
        package=${package#!}
        names+="\"${package// /\", \"}\", "
        checks+="[[check]]"$'\n'"name = \"$package\""$'\n'"timeout = $timeout"$'\n'
        checks+="run = ['@PREFIX@/bin/sh', '-c', '$judge', '''$pattern''', '''$command ''']"$'\n'
    done
    printf 'schema = 1\n[apt]\npackages = [%s]\n%s' "$names" "$checks"
}

# Reads rows, and prints one line of the table.
try() {
    local name=$1 result=pass sizes
    recipe >"$logs/$name.toml"
    if ! "$ohpack" build "$logs/$name.toml" --base "$base" --compression zstd --check "${flags[@]}" \
        </dev/null >"$logs/$name.log" 2>&1; then
        result=FAIL
        tail -n 8 "$logs/$name.log" >&2
    fi
    sizes=$(sed -n 's/^apt: \(.*\) bundled; .* gave \(.*\) of their \(.*\)/\1 | \2 | \3/p' "$logs/$name.log")
    echo "| $name | $result | ${sizes:-| |} | $(grep -c '^warning' "$logs/$name.log") |"
    [[ $result == pass ]]
}

echo '| package | result | toolbox | from the tree | whole tree | warnings |'
echo '| --- | --- | --- | --- | --- | --- |'
status=0
if [[ -n $together ]]; then
    rows "$@" | grep -v '^!' | try together || status=1
else
    while IFS= read -r row; do
        name=${row%%[$' \t']*}
        if try "${name#!}" <<<"$row"; then [[ $name != !* ]]; else [[ $name == !* ]]; fi || status=1
    done < <(rows "$@")
fi
exit $status
