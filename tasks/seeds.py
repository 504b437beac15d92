"""Random streams that depend on their labels alone."""

import json
from hashlib import sha256
from random import Random


def label_hash(*labels: str | int) -> str:
    return sha256(json.dumps(labels).encode()).hexdigest()


def stream(*labels: str | int) -> Random:
    """A generator that shares nothing with that of any other labels, in any process."""
    return Random(int(label_hash(*labels), 16))
