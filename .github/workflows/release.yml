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
      - run: make macos-wheels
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
      - run: make github-release
        env:
          GH_TOKEN: ${{ github.token }}
