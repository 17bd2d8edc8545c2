#!/usr/bin/env bash
# Runs every linter over all the code, tests included.
set -euo pipefail
cd "$(dirname "$0")/.."

mapfile -t files < <(git ls-files --cached --others --exclude-standard)
shell=() python=() workflows=()
for file in "${files[@]}"; do
    case $file in
    *.py) python+=("$file") ;;
    *.sh | wrappers/* | .ci/run) shell+=("$file") ;;
    .github/workflows/*.yml) workflows+=("$file") ;;
    esac
done

cargo fmt --check
cargo clippy --locked --all-targets -- --deny warnings
shellcheck --external-sources --source-path SCRIPTDIR "${shell[@]}"
((${#workflows[@]} == 0)) || actionlint "${workflows[@]}"

((${#python[@]})) || exit 0
ruff check --no-cache --line-length 100 "${python[@]}"
ruff format --no-cache --line-length 100 --check "${python[@]}"
# Each directory is a program or package of its own, and two may use one module name.
printf '%s\n' "${python[@]}" | { grep -v '^tests/' || true; } | xargs -r dirname | sort -u |
    xargs -r -n 1 mypy --strict --ignore-missing-imports --cache-dir target/mypy
