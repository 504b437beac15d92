"""What may have shaped a score, other than the model, and the flag that changes it."""

from collections.abc import Iterator

from rulekeep.agents.models.markup import UNPARSED_FIX
from rulekeep.report.scores import Scores
from rulekeep.report.words import counted
from rulekeep.store.reader import Run


def advice(run: Run, scores: Scores) -> Iterator[str]:
    for arm, part in scores.by("arm").items():
        if unparsed := sum(row.failure == "unparsed_call" for row in part.rows):
            yield f"{arm.name}: {counted(unparsed, 'failure')} ended on an unparsed call. {UNPARSED_FIX}"
        if cut := sum(row.ending == "output_limit" and row.status == "failed" for row in part.rows):
            fix = "Raise --max-output, or lower --thinking."
            yield f"{arm.name}: {counted(cut, 'failure')} ended at the output limit. {fix}"
    voted = (row for row in scores.rows if row.strict is not None and row.dials["domain"] != "latent")
    if run.manifest.judge is None and any(voted):
        yield "With no --judge-model, a text answer has its strict score."
