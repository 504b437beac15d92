"""An id names one content for ever: each version of the generator has a file of golden digests.

If a test here fails, episodes have changed. Undo that, or raise GENERATOR_VERSION and then write the new
version's file with `python tests/tasks/test_digests.py`. That adds digests, and never changes one.
"""

import json
from itertools import product
from pathlib import Path

import pytest

from rulekeep.tasks.generate import build, builtin_library
from rulekeep.tasks.imported.builder import ImportBuilder
from rulekeep.tasks.imported.excerpts import logs_source
from rulekeep.tasks.imported.sources import read_source
from rulekeep.tasks.lines import from_line, to_line
from rulekeep.tasks.spec import GENERATOR_VERSION, Spec

GOLDEN = Path(__file__).parents[1] / "fixtures" / "digests" / f"generator-{GENERATOR_VERSION}.json"
LOGS = GOLDEN.parents[1] / "logs"
FORMS = {"fs": ("files", "shell", "text", "completion")} | dict.fromkeys(
    ("numeric", "string", "set"), ("text", "completion")
)
TASKS = ({"task": "retention"}, {"task": "composition", "depth": 3}, {"task": "revision", "edits": 2})
NEAR = {"condition": "zero-distance"}
CELLS = [
    *(
        {"domain": domain, "form": form, **task, "length": 12_000 if domain == "fs" else 3000}
        for domain, forms in FORMS.items()
        for form, task in product(forms, TASKS)
    ),
    *({"domain": domain, "condition": "zero-example", "length": 4000} for domain in (*FORMS, "latent")),
    *({"domain": domain, "complexity": level, **NEAR} for domain, level in product(FORMS, (2, 3))),
    *({"domain": domain, "task": "composition", "depth": 1, **NEAR} for domain in FORMS),
    *(
        {"domain": domain, "task": "revision", "edits": 3, "revision": kind, **NEAR}
        for domain, kind in product(("fs", "numeric"), ("announced", "silent", "patch", "revert"))
    ),
    *(
        {"domain": family.domain, "families": [name], **NEAR}
        for name, family in builtin_library().families.items()
    ),
    *(
        {"task": "trace", "form": form, "dials": dials, "length": 12_000}
        for form, dials in [
            ("files", {"moves": "bulk", "steps": 150}),
            ("shell", {"moves": "coupled"}),
            ("text", {"moves": "named"}),
        ]
    ),
    {"imported": "chat.jsonl"},
    {"trajectories": "chat.jsonl", "length": 8000},
    {"cue": "latent", "length": 16_000},
    {"theme": "chinese", "form": "shell", "length": 8000},
    {"families": ["manifest", "sequence"], "task": "revision", "edits": 2, "form": "text", **NEAR},
    {"dials": {"split": "test"}, "length": 8000},
    {"dials": {"split": "train", "hold_out": "route"}, **NEAR},
    {"dials": {"evidence": "scattered"}, "length": 24_000},
    {"dials": {"evidence": "scattered"}, "domain": "set", "task": "revision", "edits": 1, **NEAR},
    *(
        cell | {"dials": cell.get("dials", {}) | {"requests": 4}}
        for cell in [
            {"length": 9000},
            {"form": "shell", "task": "composition", "depth": 2, **NEAR},
            {"domain": "numeric", "task": "revision", "edits": 2, "length": 4000},
            {"domain": "set", "dials": {"evidence": "scattered"}, "length": 16_000},
            {"task": "trace", "dials": {"moves": "bulk"}, "length": 12_000},
        ]
    ),
    {"position": 0.6, "distractors": {"chores": 1, "prose": 3}, "length": 6000},
    {"domain": "numeric", "options": {"arity": 2}, **NEAR},
    *(
        {"domain": "latent", "length": 1000, "options": {"variant": variant}}
        for variant in ("latent", "direct", "multiple-choice", "chain-of-thought", "distractor")
    ),
]


def episodes(cell):
    if "imported" in cell:
        return list(ImportBuilder(read_source(LOGS / cell["imported"]), seed=1).build(2))
    if "trajectories" in cell:
        cell = cell | {"trajectories": logs_source(LOGS / cell["trajectories"])}
    once = cell.get("domain") == "latent" or "families" in cell or "requests" in cell.get("dials", {})
    return build(Spec(**cell), seed=1, index=0, queries=1 if once else 2)


def name(cell):
    return " ".join(f"{dial}={value}" for dial, value in sorted(cell.items()))


def digests(cell):
    return {episode.id: episode.digest for episode in episodes(cell)}


@pytest.mark.parametrize("cell", CELLS, ids=name)
def test_the_same_settings_give_the_same_ids_and_contents(cell):
    assert digests(cell) == json.loads(GOLDEN.read_text())[name(cell)], __doc__


@pytest.mark.parametrize("cell", [CELLS[0], CELLS[9], CELLS[-1]], ids=name)
def test_a_digest_survives_storage_and_notices_a_change(cell):
    episode = episodes(cell)[0]
    line = json.loads(json.dumps(to_line(episode)))
    assert from_line(line).digest == episode.digest
    reworded = [*line["messages"][:-1], {"role": "user", "content": "Do something else."}]
    assert from_line(line | {"messages": reworded}).digest != episode.digest
    assert from_line(line | {"key": line["key"] | {"evidence": []}}).digest != episode.digest


if __name__ == "__main__":
    known = json.loads(GOLDEN.read_text()) if GOLDEN.exists() else {}
    added = {name(cell): digests(cell) for cell in CELLS if name(cell) not in known}
    GOLDEN.write_text(json.dumps(known | added, indent=1) + "\n")
    print(f"Added {len(added)} cells to {GOLDEN.name}.")
