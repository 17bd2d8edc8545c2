# shellcheck shell=bash
# Makes ./repo, whose one commit is the same on every machine.
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_SYSTEM=/dev/null
export GIT_{AUTHOR,COMMITTER}_{NAME=test,EMAIL=t@git.test,DATE=2020-01-01T00:00:00Z}
git init -qb main --object-format=sha1 repo
echo locked >repo/state
git -C repo add state
git -C repo commit -qm first
