"""`rulekeep hard`: the hard subset, chosen from a user's own runs."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import typer

from rulekeep.cli import printable
from rulekeep.report.latent import STEADY_PLACEMENTS, pair_scores
from rulekeep.report.scores import counting
from rulekeep.sandbox.errors import InputError
from rulekeep.store.reader import open_run
from rulekeep.tasks.latent.dials import LatentOptions
from rulekeep.tasks.latent.sweeps import DEPTHS
from rulekeep.tasks.seeds import label_hash
from rulekeep.tasks.spec import Spec


def command(
    runs: Annotated[list[Path], typer.Argument(help="Run folders with latent results.")],
    out: Annotated[Path, typer.Option(help="The suite file to write.")] = Path("hard.toml"),
    count: Annotated[int, typer.Option(min=1, help="How many needle-question pairs to keep.")] = 10,
) -> None:
    """Write a suite of the needle-question pairs that the models in these runs did worst on."""
    if out.exists():
        raise InputError(f"{out} exists already. Remove it, or give another --out.")
    opened = [open_run(path) for path in runs]
    scores = pair_scores(result for run in opened for result in counting(run))
    if len(scores) <= count:
        raise InputError(
            f"These runs score {len(scores)} pairs in the latent variant and the full condition, "
            f"too few to choose {count} from. Run more samples, or lower --count."
        )
    cells = [spec for run in opened for spec in run.manifest.cells.values() if _is_latent(spec)]
    if len({spec.needles and spec.needles.sha256 for spec in cells}) > 1:
        raise InputError("These runs use different needle sets. Give runs of one set.")
    # Ids begin with their kind, so ties broken by name would all go to one kind.
    hardest = sorted(scores, key=lambda needle: (scores[needle][0], label_hash(needle)))[:count]
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(_suite(hardest, cells, opened[0].manifest.suite.get("decoding") or {}), encoding="utf-8")
    for needle in hardest:
        print(f"{scores[needle][0]:6.1%} of {scores[needle][1]:<6} {printable(needle)}")
    if tied := sum(scores[needle][0] == scores[hardest[-1]][0] for needle in scores.keys() - hardest):
        print(f"Pairs left out that score as low as the last: {tied}.")
    if min(results for _, results in scores.values()) < STEADY_PLACEMENTS:
        print(f"Some pairs have under {STEADY_PLACEMENTS} results, so this choice is partly luck.")
    print(f"Next: rulekeep run {printable(out)} --model PROVIDER/NAME")


def _is_latent(spec: Spec) -> bool:
    return (spec.domain, spec.condition, spec.options.get("variant")) == ("latent", "full", None)


def _suite(needles: Sequence[str], cells: Sequence[Spec], decoding: Mapping[str, object]) -> str:
    """The runs' lengths, and the first run's needles, haystack, rivals and decoding."""
    first, defaults = cells[0], LatentOptions.model_validate({})
    settings = {
        "description": f"The {len(needles)} needle-question pairs that earlier runs did worst on.",
        "domain": "latent",
        "length": sorted({spec.length for spec in cells if spec.length}),
        "samples": len(needles) * DEPTHS * defaults.haystacks,
        "haystack": first.haystack and first.haystack.path,
        "needles": first.needles and first.needles.path,
        "models": ["builtin/overlap"],
        "options.rivals": first.options.get("rivals", defaults.rivals),
        "options.only": [list(needles)],
        **{f"decoding.{name}": value for name, value in decoding.items()},
    }
    # These values are written alike in JSON and TOML.
    lines = [
        f"{name} = {json.dumps(v, ensure_ascii=False)}\n" for name, v in settings.items() if v is not None
    ]
    return "".join(lines)
