#!/usr/bin/env bash
# What Harbor spends on setting mini-swe-agent up in each task: with its own installer, and with a toolbox.
# shellcheck source=benches/lib.sh
source "$(dirname "$0")/lib.sh"

if ! docker info >/dev/null 2>&1; then
    echo "harbor: no Docker engine answers, so nothing is measured"
    exit
fi

HARBOR=$KEPT/bench-harbor
IMAGE=ohpack-bench-$$
[[ -x $HARBOR/bin/harbor ]] || "$PROJECT/tests/hosts/python-env.sh" "$HARBOR" harbor==0.26.0
[[ -d $KEPT/bench-task ]] || "$PROJECT/tests/make-base.sh" trixie_with_apt "$KEPT/bench-task"

mkdir -p docker/cli-plugins task/{environment,tests}
ln -s "$PROJECT/target/tools/current/bin/docker-compose" docker/cli-plugins/
export DOCKER_CONFIG=$WORK/docker HARBOR_TELEMETRY=0 LITELLM_LOCAL_MODEL_COST_MAP=True
skopeo copy --quiet "oci:$KEPT/bench-task:base" "docker-archive:task.tar:$IMAGE:latest"

touch task/instruction.md task/tests/test.sh
printf 'schema_version = "1.4"\n[environment]\ndocker_image = "%s"\n' "$IMAGE" >task/task.toml

# The installer's best case: it is handed uv and Python, which it would download from their makers.
cat >uv <<SH
#!/bin/sh
[ "\$1 \$2" = "python install" ] || PATH=\$PATH:/python/bin SSL_CERT_FILE=/certificates exec /real-uv "\$@"
SH
chmod +x uv
jq -n '{services: {main: {network_mode: "host", volumes: ($ARGS.positional | map(. + ":ro"))}}}' --args \
    "$WORK/uv:/usr/local/bin/uv" "$(realpath "$(command -v uv)"):/real-uv" "$HARBOR:/python" \
    /etc/ssl/certs/ca-certificates.crt:/certificates >task/environment/docker-compose.yaml

# set_up NAME FLAG...: the median seconds of the agent's set-up in three trials, by Harbor's own clock.
set_up() {
    "$HARBOR/bin/harbor" run --yes --install-only --n-attempts 3 --n-concurrent 1 \
        -p task -a mini-swe-agent -m openai/gpt-4o -o "$1" "${@:2}" &>harbor.log || cat harbor.log >&2
    jq --slurp 'def seconds: (.[:19] + "Z" | fromdate) + ("0" + (.[19:] | rtrimstr("Z")) | tonumber);
        map(if .exception_info then error(.exception_info.exception_message) else .agent_setup end)
        | map((.finished_at | seconds) - (.started_at | seconds)) | sort[1]' "$1"/*/task*/result.json
}

"$OHPACK" init --quiet --tools mini-swe-agent,harbor >/dev/null
mount="OHPACK_CACHE_DIR='$KEPT/cache' '$OHPACK' mount --quiet --for harbor"
mounts=$(eval "$mount")
mounting=$(seconds 3 true "$mount")

docker load --quiet --input task.tar >/dev/null
status=0
in_task=$(set_up ours --mounts "$mounts" --ak skip_install=true) && theirs=$(set_up theirs) || status=$?
docker rmi "$IMAGE" >/dev/null
((status == 0))

figure "harbor: ohpack mount, once for a run" "$mounting" s
figure "harbor: set-up in a task, with the toolbox" "$in_task" s
figure "harbor: set-up in a task, with Harbor's installer" "$theirs" s
target "harbor: times as fast" "$(ratio "$theirs" "$in_task")" '>=' 20
