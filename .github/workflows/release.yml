name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  macos:
    runs-on: macos-14
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@v6
      - run: scripts/wheel.sh amd64 release out/wheel
      - run: scripts/wheel.sh arm64 release out/wheel
      - run: uvx --from out/wheel/*arm64.whl ohpack --version
      - uses: actions/upload-artifact@v4
        with:
          name: macos
          path: out/wheel

  release:
    needs: macos
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@v6
      - run: make dist
      - uses: actions/download-artifact@v4
        with:
          name: macos
          path: out/dist
      - run: sha256sum -- *macosx*.whl >>SHA256SUMS
        working-directory: out/dist
      - run: make github-release
        env:
          GH_TOKEN: ${{ github.token }}
