#!/bin/bash
# Install rulekeep outside the checkout, from a wheel and then from a git URL, and run it there.
# The OpenAI Agents SDK is installed beside it, since that owns the import name `agents`.
set -euo pipefail

root=$(realpath "$(dirname "$0")/..")
dir=$(realpath -m "${1:?usage: installed.sh DIR}")
mkdir -p "$dir" && cd "$dir"
python3 -m venv venv
install=(venv/bin/pip install --quiet --no-compile --constraint "$root/constraints.txt")

try() {
    venv/bin/python -c 'import agents, rulekeep.agents.loop; agents.Runner'
    venv/bin/rulekeep run --domain fs,numeric --length 8k --samples 2 --seed 1 \
        --model builtin/solver --scaffold full --out "$1"
    [ "$(grep -c '"status": *"passed"' "$1/results.jsonl")" = 4 ]
    [ -s "$1/report.html" ]
    venv/bin/rulekeep run latent-quick --dry-run
    PATH=$dir/venv/bin:$PATH "$root/.ci/tutorial.sh" "$1-tutorial"
    # A user's type checker sees the installed package: the right call passes, and a misspelt keyword does not.
    printf 'import rulekeep\nrulekeep.run(length="8k")\nrulekeep.run(lenght="8k")\n' >typed.py
    { "$root/.venv/bin/mypy" --python-executable venv/bin/python --cache-dir mypy typed.py || true; } >typed.log
    grep -q '^typed.py:3: error: Unexpected keyword argument "lenght"' typed.log
    grep -q '^Found 1 error' typed.log
}

git clone --quiet "$root" source
venv/bin/pip wheel --quiet --no-deps ./source
rm -rf source
"${install[@]}" rulekeep-*.whl openai-agents
try from-wheel

venv/bin/pip uninstall --quiet --yes rulekeep
"${install[@]}" "git+file://$root"
try from-git
