#!/bin/sh
# Build the images of the agent presets, on the engine and the base image that docker.sh gave. Run as root:
#     .ci/agents.sh RULEKEEP
set -eu

if ! command -v npm >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends npm
fi
"${1:?usage: agents.sh RULEKEEP}" image claude-code codex opencode
