name: ohpack
description: Publish a toolbox, or add it to a list of images

inputs:
  command:
    description: publish or overlay
    required: true
  recipe:
    description: A recipe; for overlay, an image that ohpack built will do
    default: ohpack.toml
  repo:
    description: For publish, the repository
  bases:
    description: For overlay, the file that lists the images
  to:
    description: For overlay, the template of the results' names
  args:
    description: More flags, quoted as in a shell; nothing in them is expanded
  from:
    description: >-
      A wheel's path or URL. By default a version tag of this action takes that release's wheel,
      and any other ref is compiled
  cache:
    description: Whether to keep downloads and layers between runs
    default: "true"

outputs:
  digest:
    description: What publish pushed
    value: ${{ steps.run.outputs.digest }}
  image:
    description: The same, as REPOSITORY@DIGEST
    value: ${{ steps.run.outputs.image }}
  tags:
    description: Its tags, with commas between
    value: ${{ steps.run.outputs.tags }}
  previous:
    description: The digest that latest had before
    value: ${{ steps.run.outputs.previous }}

runs:
  using: composite
  steps:
    - uses: astral-sh/setup-uv@v6
      with:
        enable-cache: false

    - id: install
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action.sh" install'
      env:
        INPUT_FROM: ${{ inputs.from }}
        INPUT_RECIPE: ${{ inputs.recipe }}
        ACTION_REF: ${{ github.action_ref }}
        ACTION_REPOSITORY: ${{ github.action_repository }}
        GH_TOKEN: ${{ github.token }}

    - if: ${{ inputs.cache == 'true' }}
      uses: actions/cache@v4
      with:
        path: ${{ steps.install.outputs.cache }}
        key: ohpack-${{ runner.os }}-${{ runner.arch }}-${{ steps.install.outputs.key }}
        restore-keys: ohpack-${{ runner.os }}-${{ runner.arch }}-

    - id: run
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action.sh" run'
      env:
        OHPACK_CACHE_DIR: ${{ steps.install.outputs.cache }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_RECIPE: ${{ inputs.recipe }}
        INPUT_REPO: ${{ inputs.repo }}
        INPUT_BASES: ${{ inputs.bases }}
        INPUT_TO: ${{ inputs.to }}
        INPUT_ARGS: ${{ inputs.args }}
