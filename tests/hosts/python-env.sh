#!/bin/sh
# python-env.sh DIR PACKAGE...: makes DIR a Python 3.12 with these packages, for a harness to run in.
set -eu
directory=$1
shift
rm -rf "$directory"
micromamba create --quiet --yes --prefix "$directory" --override-channels --channel conda-forge python=3.12
uv pip install --quiet --python "$directory/bin/python" "$@"
