#!/bin/sh
# Install Ollama's CPU build from conda-forge, for the tests marked `ollama`. They start it themselves.
#     exports=$(.ci/ollama.sh DIR) && eval "$exports"
# An `ollama` that is on the PATH already is used as it is.
set -eu

dir=$(realpath -m "${1:?usage: ollama.sh DIR}")
if ! ollama=$(command -v ollama); then
    micromamba create --yes --quiet --prefix "$dir" --channel conda-forge 'ollama=0.24.*=cpu*' >&2
    ollama=$dir/bin/ollama
fi
echo "export RULEKEEP_TEST_OLLAMA='$ollama'"
