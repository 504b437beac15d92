"""How alike two paths look, to someone who guesses where a file went."""

import re
from functools import lru_cache
from posixpath import basename, dirname


@lru_cache(maxsize=1 << 15)
def words(path: str) -> frozenset[str]:
    return frozenset(re.findall(r"[^\W_]+", basename(path).lower()))


def alike(one: str, other: str) -> tuple[int, bool]:
    """First in name, and then in place."""
    return len(words(one) & words(other)), dirname(one) == dirname(other)
