"""An episode as the checker sees it: all but the last comparison rests on the public problem alone."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

from rulekeep.sandbox.tree import content_hash, files_under, under
from rulekeep.tasks.domain import Reading, RuleDomain
from rulekeep.tasks.episode import Episode
from rulekeep.tasks.fs.catalogue import FileCatalogue
from rulekeep.tasks.fs.files import File, Group, into_groups, read_head
from rulekeep.tasks.fs.read_jobs import FileReading
from rulekeep.tasks.goals import TreeGoal
from rulekeep.tasks.problem import ANSWER_MARKER
from rulekeep.tasks.rules import Family, Showing
from rulekeep.tasks.scattered.settings import is_scattered
from rulekeep.tasks.symbolic.catalogue import OperatorCatalogue
from rulekeep.validity.associations import clients_meant
from rulekeep.validity.effects import highest_numbers, spelt_out
from rulekeep.validity.file_search import FileSearch
from rulekeep.validity.followed import Followed
from rulekeep.validity.operator_search import OperatorSearch
from rulekeep.validity.search import ReferenceSearch

NUMBERED = re.compile(r"Request (\d+)\.\s")
"""Opens each request of a live episode."""


class Case:
    def __init__(self, episode: Episode, domain: RuleDomain[Any, Any], families: Sequence[Family]) -> None:
        self.episode = episode
        self.batch = episode.key.goal.scope if isinstance(episode.key.goal, TreeGoal) else None
        problem, complexity = episode.problem, episode.spec.complexity
        # Earlier requests show nothing. Each leaves a blank, so that the key's spans still hold.
        messages = [
            *(
                each._replace(content="") if NUMBERED.match(each.content) else each
                for each in problem.messages[:-1]
            ),
            problem.request,
        ]
        read = partial(domain.read, tools=problem.tools, families=families)
        self.reading: Reading[Any, Any] = (
            Followed(messages, read) if is_scattered(episode.spec) else read(messages)
        )
        catalogue = self.reading.catalogue
        self.search: ReferenceSearch[Any, Any] = ReferenceSearch(catalogue)
        self._logs = catalogue.logs if isinstance(catalogue, FileCatalogue) else {}
        if isinstance(catalogue, FileCatalogue):
            self.search = FileSearch(catalogue, complexity)
        elif isinstance(catalogue, OperatorCatalogue):
            self.search = OperatorSearch(catalogue, complexity)
        shown = list(dict.fromkeys(self.reading.shown))
        self.meant = [
            clients_meant(asked, shown) if episode.spec.cue == "latent" else [asked] * (asked in shown)
            for asked in self.reading.names
        ]
        """For each stage, the procedures in the history that its name could stand for."""
        self.names = [names[0] for names in self.meant if names]
        self.others = [name for name in shown if name not in self.names]
        self.showings: dict[str, list[Showing[Any]]] = {name: [] for name in self.names}
        for number, name in enumerate(self.reading.shown):
            if name in self.showings:
                self.showings[name].append(self.reading.showing(number))
        self.query = self._spoken_query() if problem.tree is None else self._batch()

    def is_goal(self, outcome: Sequence[Any]) -> bool:
        """Whether the key asks for just this."""
        wanted, tree = self.episode.key.goal, self.episode.problem.tree
        if not isinstance(wanted, TreeGoal):
            reply = self.reading.respond(lambda query: outcome).content
            return reply.rpartition(ANSWER_MARKER)[2].strip() == wanted.answer
        assert tree is not None
        reading, arrived = self.reading, dict(tree.items())
        highest = []
        if isinstance(reading, FileReading) and reading.catalogue.counts:
            highest = highest_numbers(reading, self.names)
        files, lines = spelt_out(outcome, highest)
        inside = {path: content_hash(arrived[f"{wanted.scope}/{origin}"] or b"") for path, origin in files}
        for log in self._logs:
            added = "".join(f"{line}\n" for line in lines.get(log, ())).encode()
            if held := (arrived.get(f"{wanted.scope}/{log}") or b"") + added:
                inside[log] = content_hash(held)
        start, goal = (
            {path: held for path, held in listing.items() if not under(path, wanted.scope)}
            for listing in (tree.listing(), wanted.tree)
        )
        return start == goal and inside == files_under(wanted.tree, wanted.scope)

    def _spoken_query(self) -> list[Any]:
        units: list[Any] = []

        def listen(query: Sequence[Any]) -> Sequence[Any]:
            units.extend(query)
            return query

        self.reading.respond(listen)
        return units

    def _batch(self) -> list[Group]:
        tree, batch = self.episode.problem.tree, self.batch
        assert tree is not None and batch
        files = []
        for path, content in tree.items():
            inner = path.removeprefix(batch + "/")
            if content is not None and under(path, batch) and inner not in self._logs:
                files.append(File(inner, inner, len(content), *read_head(content.decode())))
        return into_groups(files) if batch in self.episode.problem.request.content else []
