"""Counts as people write them."""

import re

from rulekeep.sandbox.errors import InputError


def parse_count(value: object) -> object:
    """`32k` is 32,000 and `1.5M` is 1,500,000. What is not text is left for the caller to check."""
    if isinstance(value, bool):
        raise InputError(f"{value} is not a number.")
    if not isinstance(value, str):
        return value
    match = re.fullmatch(r"(\d{1,18}(?:\.\d+)?)\s*([kmb]?)", value.strip().lower().replace("_", ""))
    if not match or re.fullmatch(r"0\d\d", value):
        raise InputError(f"{value!r} is not a count. Write it like 8000, 32k or 1M, with no comma.")
    return round(float(match[1]) * {"": 1, "k": 10**3, "m": 10**6, "b": 10**9}[match[2]])
