"""Getting one history ready for its attempts: built or read, checked, and packed for the run folder."""

from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple

from rulekeep.judges.judge import check_key
from rulekeep.runs.manifest import Job
from rulekeep.runs.packing import Files, pack, unpack
from rulekeep.runs.selection import Selection
from rulekeep.runs.store import Run
from rulekeep.sandbox.container.settings import ContainerSettings
from rulekeep.sandbox.errors import InputError
from rulekeep.sandbox.protocol import Sandbox
from rulekeep.sandbox.replay import replay
from rulekeep.sandbox.tree import Tree
from rulekeep.tasks.episode import Episode
from rulekeep.tasks.generate import Library, build
from rulekeep.tasks.ids import episode_id
from rulekeep.tasks.spec import Spec


class Order(NamedTuple):
    """A few hundred bytes that fix a history, however long it is."""

    spec: Spec
    seed: int
    sample: int
    queries: list[int]
    stored: tuple[list[str], Files] | None = None
    """The episodes' ids and files, if they are to be read and not built."""
    replay: bool = True
    """False if it has been replayed before, or will be in each attempt's container."""


def order_for(jobs: Sequence[Job], selection: Selection, run: Run) -> Order:
    """The history that these jobs share. One that the run holds is read, so every arm gets the very same."""
    cell, sample, queries = jobs[0].cell, jobs[0].sample, sorted({job.query for job in jobs})
    order = Order(
        selection.built(cell), selection.seed, sample, queries, None, selection.suite.sandbox == "virtual"
    )
    if selection.source:
        return order._replace(stored=selection.source.read(cell, sample, queries))
    ids = [episode_id(order.spec, order.seed, sample, query) for query in queries]
    return order._replace(stored=(ids, run.files(ids)), replay=False) if all(map(run.holds, ids)) else order


def prepare(library: Library, order: Order) -> tuple[dict[int, Episode], Files]:
    """The episodes by query, and their stored form."""
    if order.stored:
        ids, files = order.stored
        episodes = unpack(ids, files.__getitem__)
    else:
        built = build(order.spec, order.seed, order.sample, library, max(order.queries) + 1)
        episodes = [built[query] for query in order.queries]
        files = pack(episodes)
    for episode in episodes:
        check_key(episode.key, None if episode.problem.tree is None else episode.problem.tree.listing())
    if order.replay and episodes[0].problem.form == "files":
        with closing(open_sandbox(episodes[0])) as sandbox:
            replay_history(episodes[0], sandbox)
    return dict(zip(order.queries, episodes, strict=True)), files


def open_sandbox(episode: Episode, container: ContainerSettings | None = None, label: str = "") -> Sandbox:
    """An empty workspace with the episode's tools: a container, or else the virtual backend."""
    if container:
        from rulekeep.sandbox.container.backend import DockerSandbox

        return DockerSandbox(container, label, episode.problem.tools)
    if episode.problem.form == "shell":
        raise InputError("A shell history runs real commands, so it needs --sandbox docker.")
    from rulekeep.sandbox.virtual import VirtualSandbox

    return VirtualSandbox()


def replay_history(episode: Episode, sandbox: Sandbox) -> None:
    """Execute the history, and check each result and the end state. The sandbox is left at the request."""
    assert episode.problem.tree is not None
    replay(sandbox, episode.first_tree or Tree(), *episode.script(), episode.problem.tree.digest())
