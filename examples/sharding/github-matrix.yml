# A workflow that adds a published toolbox to bases.txt, in four jobs.
name: Overlay

on: workflow_dispatch

permissions:
  contents: read

jobs:
  overlay:
    runs-on: ubuntu-24.04
    container: ${{ vars.REGISTRY }}/team/ohpack/builder
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    env:
      REGISTRY: ${{ vars.REGISTRY }}
      SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
      REGISTRY_AUTH_FILE: /tmp/auth.json
    steps:
      - uses: actions/checkout@v4
      - run: printenv AUTH > "$REGISTRY_AUTH_FILE"
        env:
          AUTH: ${{ secrets.DOCKER_CONFIG_JSON }}
      - run: |
          ohpack overlay "$REGISTRY/team/toolbox" --bases bases.txt --shard "$SHARD" \
            --to "$REGISTRY/agent/{name}:{tag}" --results results.jsonl
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: results-${{ matrix.shard }}
          path: results.jsonl
