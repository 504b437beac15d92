"""What a cell of imported episodes records in place of dials. No grid can set these."""

from rulekeep.tasks.spec import Spec

SOURCE = "source"
"""Its kind, and the start of its digest."""
SEARCHES = "searches"
"""The fewest that a request may take."""
CONTENTS = "contents"
"""Set if the files keep their own."""
LEAST_SEARCHES = 2
"""One finds the job that a request names, so at least one of its files has moved since."""


def is_imported(spec: Spec) -> bool:
    return SOURCE in spec.dials
