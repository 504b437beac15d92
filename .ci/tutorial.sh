#!/bin/bash
# Run the commands of docs/tutorial.md in a new folder, with the `rulekeep` that is on PATH.
set -euo pipefail

page=$(realpath "$(dirname "$0")/../docs/tutorial.md")
blocks() { sed -n "/^\`\`\`$1\$/,/^\`\`\`\$/{/^\`\`\`/!p}" "$page"; }
mkdir "${1:?usage: tutorial.sh DIR}" && cd "$1"

blocks toml >invoices.toml
blocks sh | bash -ex | tee log
passes() { grep -c '"status": *"passed"' "runs/$1/results.jsonl"; }
[ "$(passes first)" = 4 ]
[ "$(passes mine)" = 2 ]
[ "$(passes memory)" -ge 8 ]
[ "$(passes memory)" -lt 16 ]
grep -q '^failed: stale rule' log
_RULEKEEP_COMPLETE=complete_bash COMP_WORDS='rulekeep run --scaf' COMP_CWORD=2 rulekeep | grep -qx -- --scaffold
