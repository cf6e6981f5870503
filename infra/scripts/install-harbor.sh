#!/bin/sh
# Puts Harbor into .venv/harbor, with the Python and the tmux that it needs.
set -eu
cd "$(dirname "$0")/../.."
harbor=.venv/harbor

[ -x "$harbor/bin/uv" ] || micromamba create --quiet --yes --prefix "$PWD/$harbor" \
  --override-channels --channel conda-forge python=3.12 uv tmux
"$harbor/bin/uv" pip install --quiet --python "$harbor" \
  --constraint tests/integrations/harnesses/harbor-constraints.txt harbor --editable '.[anthropic]'
