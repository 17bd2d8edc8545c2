#!/bin/sh
# CHECKOUT REMOTE BRANCH: makes the checkout equal to the remote's branch, or to its default one,
# and prints which. Nothing is changed until the fetch has succeeded.
set -eu
cd "$1"
remote=$2 branch=$3
export LC_ALL=C GIT_TERMINAL_PROMPT=0

git fetch --quiet --prune -- "$remote"
if ! git show-ref --quiet --verify "refs/remotes/$remote/$branch"; then
    git remote set-head "$remote" --auto >/dev/null
    branch=$(git symbolic-ref "refs/remotes/$remote/HEAD")
    branch=${branch#"refs/remotes/$remote/"}
fi

# First, while the rules of what is ignored are those by which the loss was listed.
case $1 in
/opt/*) git clean --quiet -fd --exclude /.private ;; # which is mounted from the host
*) git clean --quiet -fd ;;
esac
git checkout --quiet --force -B "$branch" "refs/remotes/$remote/$branch"
git reset --quiet --hard
echo "$remote/$branch"
