"""The association table: the world knowledge that latent episodes rest on.

No built-in model may import it. The data, which is model-written, is in `associations.toml`.
"""

import tomllib
from pathlib import Path
from typing import Any, NamedTuple


class Link(NamedTuple):
    kind: str
    keyword: str
    """With its article, as it reads in a sentence: `the Colosseum`."""
    associated: tuple[str, ...]
    """What the keyword leads to at one hop and, if there is one, at two: `Rome`, `Italy`."""


class Kind(NamedTuple):
    """Links that are safe rivals of each other, and the wording that suits them. `{}` is the blank.

    `asks`, `questions` and `distractors` hold one template for each hop.
    """

    name: str
    links: tuple[Link, ...]
    tie: str
    """Ties a client to a keyword: "the client `whose office looks out on {}`"."""
    asks: tuple[str, ...]
    """Names that client by an association, with no content word of `tie`: "the client `based in {}`"."""
    default: tuple[str, ...]
    """Needles with the character, `{CHAR}`, before the keyword."""
    inverted: tuple[str, ...]
    questions: tuple[str, ...]
    direct: str
    """The question that repeats the keyword."""
    distractors: tuple[str, ...]
    """Sentences that hold the association and answer nothing."""


def _kind(name: str, table: dict[str, Any]) -> Kind:
    links = tuple(Link(name, keyword, tuple(associated)) for keyword, *associated in table.pop("links"))
    wording: dict[str, Any] = {k: v if isinstance(v, str) else tuple(v) for k, v in table.items()}
    return Kind(name, links, **wording)


_DATA = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
KINDS: dict[str, Kind] = {name: _kind(name, table) for name, table in _DATA["kinds"].items()}
PREFACES: tuple[str, ...] = tuple(_DATA["prefaces"])
