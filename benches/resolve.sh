#!/usr/bin/env bash
# Resolving the toolbox's packages, against apt-get on the same mirror, suites and names.
# shellcheck source=benches/lib.sh
source "$(dirname "$0")/lib.sh"

runs=${RUNS:-5}
cp "$PROJECT/recipes/toolbox.toml" ohpack.toml
"$OHPACK" lock -v 2>lock.log
names=$(sed -n '/^asked/,/^]/s/^  "\([^ ]*\)",$/\1/p' ohpack.lock | xargs)
# A lock does not list what a definition recommends as asked for.
names+=" $(sed -n 's/^recommended = //p' "$PROJECT/recipes/tools/python.toml" | jq -r '.[]' | xargs)"
sed -n 's/.* reading \([^ ]*\) at \([^ ]*\)$/deb \2 \1 main/p' lock.log | sort -k 3,3 >sources.list

# apt keeps the host's proxies, and gets its best case: no hooks, translations or locks, lists that
# are not compressed, and its binary cache.
mkdir none
touch status
apt-config dump | grep -E '^Acquire::(https?::|Check-)' >apt.conf || true
cat >>apt.conf <<END
Dir::Etc { main "$WORK/status"; parts "$WORK/none"; sourcelist "$WORK/sources.list"; sourceparts "$WORK/none";
    preferences "$WORK/status"; preferencesparts "$WORK/none"; trusted "/usr/share/keyrings/debian-archive-keyring.gpg"; };
Dir::State "$WORK/apt"; Dir::State::status "$WORK/status"; Dir::Cache "$WORK/apt"; Dir::Cache::srcpkgcache "";
APT::Sandbox::User root; Acquire::Languages none; Debug::NoLocking true;
END
apt="export APT_CONFIG=$WORK/apt.conf; apt-get -qq update &&
    apt-get -qq install --print-uris --no-install-recommends $names >uris"
ours="'$OHPACK' lock --update --quiet"

fresh=$(seconds "$runs" 'rm -rf cache' "$ours")
apt_fresh=$(seconds "$runs" 'rm -rf apt; mkdir -p apt/lists/partial apt/archives/partial' "$apt")
cached=$(seconds $((2 * runs)) true "$ours")
apt_cached=$(seconds "$runs" true "$apt")

# Both must have come to the same files.
diff <(sed -n 's|.*path = ".*/\([^"]*\)".*|\1|p' ohpack.lock | sort) \
    <(sed "s|^'.*/\([^']*\)' .*|\1|; s/%2b/+/g; s/%7e/~/g" uris | sort)

figure "resolve $(wc -l <uris) packages with fresh indexes: ohpack" "$fresh" s
figure "resolve with fresh indexes: apt-get update and install" "$apt_fresh" s
target "resolve with fresh indexes: times as fast as apt-get" "$(ratio "$apt_fresh" "$fresh")" '>=' 2
figure "resolve with cached indexes: ohpack" "$cached" s
figure "resolve with cached indexes: apt-get update and install" "$apt_cached" s
target "resolve with cached indexes: times as fast as apt-get" "$(ratio "$apt_cached" "$cached")" '>=' 10
