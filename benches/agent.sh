#!/usr/bin/env bash
# mini-swe-agent and tmux on bullseye, from downloaded packages to a pushed image, against a Dockerfile;
# then the builds that follow a first one.
# shellcheck source=benches/lib.sh
source "$(dirname "$0")/lib.sh"

[[ -d $KEPT/bench-bullseye ]] || "$PROJECT/tests/make-base.sh" bullseye_with_apt "$KEPT/bench-bullseye"
base=oci:$KEPT/bench-bullseye:base
start_registry

# recipe NAME PACKAGE...: an application and tmux, less what mini-swe-agent's definition leaves out.
recipe() {
    jq -nr '"schema = 1\ntools = [\"tmux\"]\n[[python_app]]\nname = \"\($ARGS.positional[0])\"
packages = \($ARGS.positional[1:] | tojson)"' --args "$@"
    sed -n '/^\[bundle/,/^]/p' "$PROJECT/recipes/agents/mini-swe-agent.toml"
}
shared=('litellm[mcp]' orjson fastapi)
recipe mini-swe-agent mini-swe-agent "${shared[@]}" idna==3.10 >ohpack.toml
recipe mini-swe-agent mini-swe-agent "${shared[@]}" idna==3.11 >changed.toml
recipe second "${shared[@]}" idna==3.10 >second.toml
cp ohpack.toml unlocked.toml

# Both sides download everything once, untimed.
"$OHPACK" lock --quiet ohpack.toml >/dev/null
"$OHPACK" lock --quiet second.toml >/dev/null
cp ohpack.lock changed.lock
for it in changed second; do "$OHPACK" build --quiet "$it.toml" &>/dev/null; done
mkdir -p downloads/v1/{blobs,state}
grep -F '.deb"' ohpack.lock | grep -oP 'sha256:\K[0-9a-f]{64}' | xargs -I HEX ln cache/v1/blobs/HEX downloads/v1/blobs/
mv cache/v1/state/uv-2 downloads/v1/state/

only_downloads='rm -rf cache; cp -al downloads cache'
build="$OHPACK build --quiet --json --base $base"
ours=$(seconds 1 "$only_downloads" "$build --locked ohpack.toml -o $REGISTRY/ours >cold.json")
stored=$(du -sb registry | cut -f 1)
our_change=$(seconds 1 true "$build changed.toml -o $REGISTRY/ours >changed.json")
uploaded=$(ratio $(($(du -sb registry | cut -f 1) - stored)) 1e6)
$build unlocked.toml >/dev/null
unchanged=$(seconds 5 true "$build unlocked.toml")
second=$(seconds 1 true "$build --locked second.toml")
second_alone=$(seconds 1 "$only_downloads" "$build --locked second.toml")

# bullseye's Python is too old for it, so the Dockerfile copies in conda-forge's, as uv would its own.
mkdir -p context peer/{archives,lists,uv}
micromamba create --quiet --yes --always-copy --prefix "$WORK/context/python" --relocate-prefix /python \
    --override-channels --channel conda-forge python=3.13
rm -rf context/python/{conda-meta,include,share/man} context/python/lib/python3.13/site-packages/*
cat >context/Containerfile <<DOCKERFILE
FROM $base
RUN { [ -d /var/lib/apt/lists/partial ] || apt-get -qq -o Acquire::Check-Valid-Until=false update; } && \
    apt-get -qq install --no-install-recommends tmux
COPY python /python
ARG CHANGE
RUN UV_TOOL_BIN_DIR=/usr/local/bin /uv tool install --quiet --compile-bytecode --python /python/bin/python3 \
    mini-swe-agent $(printf -- "--with '%s' " "${shared[@]}") --with \$CHANGE
DOCKERFILE
buildah="buildah --storage-driver overlay --root $WORK/storage --runroot $WORK/run"
dockerfile="$buildah build --quiet --layers --network host --tag theirs \
    -v $WORK/peer/archives:/var/cache/apt/archives -v $WORK/peer/lists:/var/lib/apt/lists \
    -v $WORK/peer/uv:/root/.cache/uv -v $(realpath "$(command -v uv)"):/uv:ro \
    -v /etc/ssl/certs/ca-certificates.crt:/certificates:ro --env SSL_CERT_FILE=/certificates --env UV_LINK_MODE=copy"
push="$buildah push --quiet --tls-verify=false theirs docker://$REGISTRY/theirs"
$dockerfile --build-arg CHANGE=idna==3.10 context &>buildah.log || { cat buildah.log >&2 && exit 1; }
theirs=$(seconds 1 true "$dockerfile --no-cache --build-arg CHANGE=idna==3.10 context && $push")
their_size=$(crane manifest "$REGISTRY/theirs" | jq '[.layers[].size] | add')
their_change=$(seconds 1 true "$dockerfile --build-arg CHANGE=idna==3.11 context && $push")
$buildah rmi --all --force >/dev/null
our_size=$(crane manifest "$REGISTRY/ours" | jq '[.layers[].size] | add')

figure "agent: ohpack" "$ours" s
figure "agent: a Dockerfile, by buildah" "$theirs" s
target "agent: times as fast" "$(ratio "$theirs" "$ours")" '>=' 3
target "agent: MB, against the Dockerfile's" "$(ratio "$our_size" 1e6)" '<=' "$(ratio "$their_size" 1e6)"
figure "one version changed: ohpack" "$our_change" s
figure "one version changed: buildah, with its layer cache" "$their_change" s
target "one version changed: times as fast" "$(ratio "$their_change" "$our_change")" '>=' 10
target "one version changed: new layers" "$(jq '[.layers[] | select(.cached == false)] | length' changed.json)" '<=' 1
figure "one version changed: uploaded" "$uploaded" MB
figure "nothing changed, no lock" "$unchanged" s
target "nothing changed: part of the first build" "$(ratio "$unchanged" "$ours")" '<=' 0.05
figure "a second agent: after the first" "$second" s
figure "a second agent: alone" "$second_alone" s
target "a second agent: times as fast" "$(ratio "$second_alone" "$second")" '>=' 3
