#!/bin/sh
# Build the Dockerfile's image without a container registry, on top of the one that `make image` built.
# The packages are fetched by this machine's pip, so it must run Linux on the engine's architecture.
set -eu

here=$(dirname "$0")
base=rulekeep-sandbox:local
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

version=$(docker run --rm --network none "$base" python3 -c 'import sys; print("%d.%d" % sys.version_info[:2])')
python3 -m pip install --quiet --no-warn-conflicts --python-version "$version" --only-binary :all: \
    --target "$work/packages" -r "$here/requirements.txt"
cp "$here/agent.py" "$work"
cat >"$work/Dockerfile" <<END
FROM $base
COPY packages /opt/packages
COPY agent.py /opt/agent/
ENV PYTHONPATH=/opt/packages
$(grep '^ENV' "$here/Dockerfile")
END
docker build --quiet --tag rulekeep-mini-swe-agent:local "$work"
