name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  CARGO_INCREMENTAL: "0"

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      - uses: Swatinem/rust-cache@v2
      - name: Allow the user namespaces that sandboxes need
        run: sudo sysctl --write kernel.apparmor_restrict_unprivileged_userns=0
      - run: make lint
      - run: make test
      # A runner is not root, so the step above skipped the tests that need it.
      - run: make test e2e AS_ROOT=1 E2E_SKIP_FILE=.ci/too-slow

  action:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: ./
        with:
          command: overlay
          recipe: recipes/toolbox.toml
          bases: .github/bases.txt
          to: oci:out:{name}
          args: --platform linux/amd64 --check
