# Set the repository variable REGISTRY to the registry's host. GitHub's own takes the run's token;
# for another, also set the variable REGISTRY_USER and the secret REGISTRY_PASSWORD.
# Names have two levels, OWNER/REPOSITORY-IMAGE; the variable NAMESPACE stands in for the owner.
name: Publish

on:
  push:
    branches: [main]
    tags: ["v*"]
  workflow_dispatch:
    inputs:
      digest:
        description: Move latest back to this digest or tag, and build nothing
      image:
        description: The image that the digest belongs to
        type: choice
        options: [toolbox, builder, workspace, launcher]

permissions:
  contents: read
  packages: write
  id-token: write # for cosign's keyless signature

# Two runs at once could leave latest at the older commit.
concurrency:
  group: publish

env:
  REGISTRY: ${{ vars.REGISTRY }}
  NAMESPACE: ${{ vars.NAMESPACE || github.repository_owner }}
  NAME_PREFIX: ${{ github.event.repository.name }}-

jobs:
  publish:
    if: ${{ vars.REGISTRY != '' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    outputs:
      toolbox: ${{ steps.toolbox.outputs.image }}
      builder: ${{ steps.builder.outputs.image }}
      workspace: ${{ steps.workspace.outputs.image }}
      launcher: ${{ steps.launcher.outputs.image }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      - uses: Swatinem/rust-cache@v2

      - run: make login
        env:
          REGISTRY_USER: ${{ vars.REGISTRY_USER || github.actor }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD || github.token }}

      - id: toolbox
        if: ${{ !inputs.digest }}
        run: make publish-toolbox

      - id: builder
        if: ${{ !inputs.digest }}
        run: make publish-builder

      - id: workspace
        if: ${{ !inputs.digest }}
        run: make publish-workspace

      - id: launcher
        if: ${{ !inputs.digest }}
        run: make publish-launcher
        env:
          WORKSPACE_IMAGE: ${{ steps.workspace.outputs.image }}
          TOOLBOX_IMAGE: ${{ steps.toolbox.outputs.image }}

      - if: ${{ inputs.digest }}
        run: make promote
        env:
          IMAGE: ${{ inputs.image }}
          DIGEST: ${{ inputs.digest }}
