"""Checks of the workspace: that it gives nothing away, and that the history really leads to it."""

from collections.abc import Iterator

from rulekeep.sandbox.protocol import Arrival
from rulekeep.sandbox.tree import parents, under
from rulekeep.validity.case import Case


def leaks(case: Case) -> Iterator[str]:
    """Traces of a rule that an agent could find without the history."""
    episode, tree, batch = case.episode, case.episode.problem.tree, case.batch
    outside = episode.problem.prefix.content + episode.problem.request.content
    for evidence in episode.key.evidence:
        if episode.spec.cue == "name" and evidence.family in evidence.name:
            yield f"the name {evidence.name!r} gives its family away"
        if tree is not None and evidence.rule in outside:
            yield f"the prompt spells out the rule {evidence.rule!r}"
    if tree is None or not batch:
        return
    inbox = batch.rpartition("/")[0]
    filled = {folder for path, content in tree.items() if content is not None for folder in parents(path)}
    told = {text.encode() for e in episode.key.evidence for text in (e.name, e.rule)}
    examples = [example for shown in case.showings.values() for s in shown for example in s.examples]
    names = {file.name for example in examples for file in (*example.before, *example.after)}
    arrivals = (event.files for _, event in episode.events if isinstance(event, Arrival))
    contents = {content for files in arrivals for path, content in files.items() if under(path, inbox)}
    for path, content in tree.items():
        name = path.rpartition("/")[2]
        if name.startswith("."):
            yield f"the workspace holds the hidden entry {path}"
        elif any(text in path.encode() or text in (content or b"") for text in told):
            yield f"{path} mentions the procedure or its rule"
        elif under(path, batch):
            if content is None and path not in filled:
                yield f"the batch holds the empty folder {path}"
        elif under(path, inbox) and path != batch:
            yield f"{path} is left from an earlier job"
        elif content is not None and (name in names or content in contents):
            yield f"{path} is a file of an earlier job"
