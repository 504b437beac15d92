"""The latent domain's own checks: literal overlap, word baselines, and the accuracy of needle depths.

    python benchmarks/latent_validity.py [--haystack BOOKS] [--episodes 2000] [--cue]

--cue puts the word baselines to file-system episodes with `--cue latent` instead.
Exits with 1 if a bound is broken.
"""

import argparse
import sys
from collections import Counter
from statistics import fmean

from rulekeep.agents.builtin.overlap import OddOneOut, WordOverlap
from rulekeep.agents.model import Request
from rulekeep.tasks.build.cues import RIVALS
from rulekeep.tasks.episode import Episode
from rulekeep.tasks.generate import build, builtin_library
from rulekeep.tasks.latent.needles import builtin_needles, with_character
from rulekeep.tasks.latent.rouge import mean_rouge
from rulekeep.tasks.spec import Source, Spec
from rulekeep.tasks.text.haystack import haystack_source
from rulekeep.tasks.text.tokens import get_tokenizer
from rulekeep.validity.baselines import attempt

SEED = 1
MARGIN = 0.03
CELLS = {
    "direct, 1k": {"length": 1000, "options": {"variant": "direct"}},
    "latent, zero distance": {"condition": "zero-distance"},
    "latent, 250": {"length": 250},
    "latent, 1k": {"length": 1000},
    "latent, 1k, 9 rivals": {"length": 1000, "options": {"rivals": 9}},
    "distractor, 1k": {"length": 1000, "options": {"variant": "distractor"}},
}


def episodes(count: int, haystack: Source | None, **settings: object) -> list[Episode]:
    spec = Spec.model_validate({"domain": "latent", "haystack": haystack, **settings})
    return [build(spec, SEED, index)[0] for index in range(count)]


def overlap_holds() -> bool:
    needles = builtin_needles()
    rouge = mean_rouge((n.question, with_character(n.text, n.characters[0])) for n in needles)
    print(f"ROUGE-1, -2, -L precision over {len(needles)} pairs: {', '.join(f'{x:.3f}' for x in rouge)}")
    return rouge.one <= 0.069 and rouge.two <= 0.002


def baselines_hold(title: str, built: list[Episode]) -> bool:
    overlap, odd = (
        fmean(model.reply(Request(e.problem.messages)).message.content == e.key.answer for e in built)
        for model in (WordOverlap(), OddOneOut())
    )
    chance = 1 / (built[0].key.certificate.rivals + 1)
    _report(title, overlap, odd, chance)
    overlap_holds = overlap == 1 if built[0].dials["variant"] == "direct" else overlap <= chance + MARGIN
    return overlap_holds and odd <= chance + MARGIN


def cues_hold(title: str, count: int, settings: dict[str, object]) -> bool:
    spec, library = Spec.model_validate({"domain": "fs", "cue": "latent", **settings}), builtin_library()
    passes = Counter[str]()
    for index in range(count):
        [episode] = build(spec, SEED, index)
        passes.update(
            name for name in ("overlap", "odd-one-out") if attempt(episode, name, library).status == "passed"
        )
    overlap, odd, chance = passes["overlap"] / count, passes["odd-one-out"] / count, 1 / (RIVALS + 1)
    _report(title, overlap, odd, chance)
    return max(overlap, odd) <= chance + MARGIN


def _report(title: str, overlap: float, odd: float, chance: float) -> None:
    print(f"{title:<24} overlap {overlap:6.1%}   odd one out {odd:6.1%}   chance {chance:5.1%}", flush=True)


def depths_hold(length: int, built: list[Episode]) -> bool:
    count, misses, spills = get_tokenizer().count, [], []
    for episode in built:
        text = "\n\n".join(message.content for message in episode.problem.history)
        before, after = (count(side) for side in text.split(episode.key.needle))
        misses.append(abs(before / (before + after) - episode.dials["needle_depth"]))
        spills.append(abs(before + after - length))
    print(f"{len(built)} episodes of {length:,}: depth within {max(misses):.3%}, length within {max(spills)}")
    return max(misses) <= 0.005


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--haystack", type=haystack_source)
    parser.add_argument("--episodes", type=int, default=2000)
    parser.add_argument("--cue", action="store_true")
    arguments = parser.parse_args()
    if arguments.cue:
        # Look-alikes only draw a baseline away, so the costlier cell with them gets a tenth of the episodes.
        decoys = {"length": 16_000, "distractors": {"lookalikes": 1}}
        held = [
            cues_hold("cue, zero distance", arguments.episodes, {"condition": "zero-distance"}),
            cues_hold("cue, 16k of look-alikes", max(arguments.episodes // 10, 1), decoys),
        ]
        return int(not all(held))
    held = [overlap_holds()]
    for title, settings in CELLS.items():
        held.append(baselines_hold(title, episodes(arguments.episodes, arguments.haystack, **settings)))
    for length, count in ((4_000, 520), (32_000, 52), (128_000, 22)):
        held.append(depths_hold(length, episodes(count, arguments.haystack, length=length)))
    return int(not all(held))


if __name__ == "__main__":
    sys.exit(main())
