#!/usr/bin/env bash
# The steps of action.yml: action.sh install|run. Inputs come as variables, so none is read as shell.
set -euo pipefail
home=${RUNNER_TEMP:?}/ohpack

fail() {
    echo "::error::ohpack: $1" >&2
    exit 2
}

install() {
    local from=$INPUT_FROM
    if [[ -z $from && $ACTION_REF == v*.*.* ]]; then
        gh release download "$ACTION_REF" --repo "$ACTION_REPOSITORY" --pattern '*.whl' --clobber --dir "$home/wheels"
        from=$(echo "$home"/wheels/*"$(uname | sed 's/Darwin/macosx/; s/Linux/linux/')"*"$(uname -m)".whl)
    fi
    UV_TOOL_DIR=$home/tools UV_TOOL_BIN_DIR=$home/bin uv tool install --quiet --force -- "${from:-$GITHUB_ACTION_PATH}"
    echo "$home/bin" >>"$GITHUB_PATH"

    # A saved cache is never replaced, so its key has to change with what is built. Without a lock
    # that changes with the mirrors, hence the week.
    local recipe=$INPUT_RECIPE key
    [[ ! -d $recipe ]] || recipe+=/ohpack.toml
    key=$({ "$home/bin/ohpack" --version && { cat -- "$recipe" "${recipe%.*}.lock" 2>/dev/null || date +%G-%V; }; } | git hash-object --stdin)
    printf 'cache=%s\nkey=%s\n' "$home/cache" "$key" >>"$GITHUB_OUTPUT"
}

run() {
    local flags word
    case $INPUT_COMMAND in
    publish)
        [[ -n $INPUT_REPO ]] || fail 'publish needs the input repo'
        flags=(--repo="$INPUT_REPO")
        ;;
    overlay)
        [[ -n $INPUT_BASES && -n $INPUT_TO ]] || fail 'overlay needs the inputs bases and to'
        flags=(--bases="$INPUT_BASES" --to="$INPUT_TO")
        ;;
    *) fail 'the input command must be publish or overlay' ;;
    esac

    # xargs splits words and honours quotes, and expands nothing.
    xargs printf '%s\n' <<<"${INPUT_ARGS//$'\r'/}" >"$home/args" || fail 'a quote in the input args is never closed'
    while IFS= read -r word; do
        [[ -z $word ]] || flags+=("$word")
    done <"$home/args"

    "$home/bin/ohpack" "$INPUT_COMMAND" "${flags[@]}" -- "$INPUT_RECIPE"
    # GitHub keeps 10 GB for a whole repository.
    "$home/bin/ohpack" cache prune --max-size 4GB >&2
}

case ${1-} in
install) install ;;
run) run ;;
*) fail 'usage: action.sh install|run' ;;
esac
