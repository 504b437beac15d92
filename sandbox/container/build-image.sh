#!/bin/sh
# Build a sandbox image without a container registry: Debian's essential packages, python3, and the C++
# library that compiled packages such as numpy expect.
# Usage: build-image.sh [TAG]
set -eu

tag=${1:-rulekeep-sandbox:local}

if ! command -v mmdebstrap >/dev/null; then
    echo "This build needs mmdebstrap (Debian and Ubuntu: apt-get install mmdebstrap)." >&2
    echo "Elsewhere, unset RULEKEEP_IMAGE and rulekeep will pull its default image." >&2
    exit 2
fi
if ! docker version >/dev/null 2>&1; then
    echo "No Docker engine answers. Start one, or set DOCKER_HOST." >&2
    exit 2
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mmdebstrap --quiet --variant=essential --include=python3,libstdc++6 \
    --dpkgopt='path-exclude=/usr/share/doc/*' \
    --dpkgopt='path-exclude=/usr/share/locale/*' \
    --dpkgopt='path-exclude=/usr/share/man/*' \
    bookworm - >"$work/image.tar"
docker import --change 'ENV PATH=/usr/local/bin:/usr/bin:/bin' "$work/image.tar" "$tag" >/dev/null
echo "Built $tag. To use it: export RULEKEEP_IMAGE=$tag"
