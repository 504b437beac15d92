#!/bin/sh
# Give a fresh Debian machine a Docker engine and the images that the tests need. Run as root:
#     exports=$(.ci/docker.sh DIR) && eval "$exports"
# An engine that already answers is used as it is. Otherwise one is started with its own socket and
# data under DIR, and no change to the machine's network. `kill $(cat DIR/pid)` stops it.
set -eu

dir=$(realpath -m "${1:?usage: docker.sh DIR}")
root=$(dirname "$0")/..
exec 3>&1 1>&2

if ! command -v dockerd >/dev/null || ! command -v mmdebstrap >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends docker.io mmdebstrap
fi

if ! docker version >/dev/null 2>&1; then
    mkdir -p "$dir"
    export DOCKER_HOST="unix://$dir/docker.sock"
    dockerd --host "$DOCKER_HOST" --data-root "$dir/data" --exec-root "$dir/exec" --pidfile "$dir/pid" \
        --bridge none --iptables=false --ip-forward=false --ip-masq=false >"$dir/log" 2>&1 3>&- &
    tries=60
    until docker version >/dev/null 2>&1; do
        tries=$((tries - 1))
        [ "$tries" -gt 0 ] || { cat "$dir/log"; exit 1; }
        sleep 1
    done
    echo "export DOCKER_HOST='$DOCKER_HOST'" >&3
fi

has_image() { docker image inspect "$1" >/dev/null 2>&1; }
has_image rulekeep-sandbox:local || "$root/sandbox/container/build-image.sh"
has_image rulekeep-mini-swe-agent:local || "$root/examples/mini-swe-agent/build-offline.sh"
echo "export RULEKEEP_IMAGE=rulekeep-sandbox:local" >&3
