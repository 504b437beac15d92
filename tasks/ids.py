"""The names of episodes, histories and pairs. Each follows from the settings, so none needs a build."""

from rulekeep.tasks.dials import DIALS
from rulekeep.tasks.seeds import label_hash
from rulekeep.tasks.spec import Spec

PAIRED_FIELDS = (
    *(dial.name for dial in DIALS if dial.paired and dial.name in Spec.model_fields),
    *("families", "catalogue", "options", "dials"),
)
"""The settings that fix the rules, the examples and the query. The rest only say how they are laid out."""


def pair_id(spec: Spec, seed: int, index: int, query: int = 0) -> str:
    # A later query must be about as long as the first, so how it is written and counted also picks it.
    fields = (*PAIRED_FIELDS, "form", "tokenizer") if query else PAIRED_FIELDS
    return label_hash("pair", spec.fingerprint(*fields), seed, index, query)[:16]


def history_id(spec: Spec, seed: int, index: int) -> str:
    # A hash, so that an id handed to an outside agent does not give it the seed.
    name = f"{spec.domain}-{spec.task}-{label_hash('history', spec.fingerprint(), seed, index)[:12]}"
    return f"{name}-logs-{spec.trajectories.sha256[:12]}" if spec.trajectories else name


def episode_id(spec: Spec, seed: int, index: int, query: int = 0) -> str:
    return history_id(spec, seed, index) + (f"-q{query}" if query else "")
