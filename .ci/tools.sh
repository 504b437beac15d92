#!/bin/bash
# The real Harbor, verifiers and TRL on a few episodes. It needs the engine of docker.sh, and the `trl` extra.
set -euo pipefail

root=$(realpath "$(dirname "$0")/..")
dir=$(realpath -m "${1:?usage: tools.sh DIR}")
python=${PYTHON:-$root/.venv/bin/python}
mkdir -p "$dir/docker/cli-plugins" && cd "$dir"

# Harbor needs Python 3.12, and Debian has neither that nor Compose 2.
newer=$(compgen -G "${PYENV_ROOT:-$HOME/.pyenv}/versions/3.12*/bin/python" | tail -1 || command -v python3.12)
[ -x harbor/bin/harbor ] || { "$newer" -m venv harbor && harbor/bin/pip install --quiet --no-compile harbor==0.26.0; }
[ -d compose ] || micromamba create --quiet --yes --prefix "$dir/compose" --channel conda-forge docker-compose
ln -sf "$(find "$dir/compose" -name docker-compose -print -quit)" docker/cli-plugins/docker-compose
DOCKER_CONFIG=$dir/docker DOCKER_BUILDKIT=0 \
    "$python" "$root/benchmarks/harbor_tasks.py" harbor-run --tasks 3 --harbor harbor/bin/harbor

# In two steps, since verifiers asks for an older OpenAI SDK than rulekeep does.
[ -x vf/bin/vf-eval ] || { python3 -m venv vf && vf/bin/pip install --quiet --no-compile verifiers==0.4.0; }
vf/bin/pip install --quiet --no-compile --constraint "$root/constraints.txt" "git+file://$root"
"$python" "$root/benchmarks/verifiers_run.py" verifiers-run --samples 4 --vf-eval vf/bin/vf-eval

"$python" "$root/examples/train_grpo.py" numeric 2 | tee grpo.log
[ "$(grep -c rewards/rulekeep/mean grpo.log)" = 2 ]
