"""Getting one history ready for its attempts: built or read, checked, and packed for the run folder."""

from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple

from rulekeep.judges.judge import check_key
from rulekeep.runs.selection import Selection
from rulekeep.sandbox.container.settings import ContainerSettings
from rulekeep.sandbox.errors import InputError
from rulekeep.sandbox.protocol import Sandbox
from rulekeep.sandbox.replay import replay
from rulekeep.sandbox.tree import Tree
from rulekeep.store.manifest import AttemptId
from rulekeep.store.packing import Files, pack, unpack
from rulekeep.store.reader import Run
from rulekeep.tasks.episode import Episode
from rulekeep.tasks.generate import Library, build
from rulekeep.tasks.ids import episode_id
from rulekeep.tasks.spec import Spec


class BuildRequest(NamedTuple):
    """A few hundred bytes that fix a history, however long it is."""

    spec: Spec
    seed: int
    sample: int
    queries: list[int]
    stored: tuple[list[str], Files] | None = None
    """The episodes' ids and files, if they are to be read and not built."""
    replay: bool = True
    """False if it has been replayed before, or will be in each attempt's container."""


def build_request(attempts: Sequence[AttemptId], selection: Selection, run: Run) -> BuildRequest:
    """The history that these attempts share. If the run holds it, it is read: every arm gets the same."""
    cell, sample, queries = (
        attempts[0].cell,
        attempts[0].sample,
        sorted({attempt.query for attempt in attempts}),
    )
    request = BuildRequest(
        selection.built(cell), selection.seed, sample, queries, None, selection.suite.sandbox == "virtual"
    )
    if selection.source:
        return request._replace(stored=selection.source.read(cell, sample, queries))
    ids = [episode_id(request.spec, request.seed, sample, query) for query in queries]
    return (
        request._replace(stored=(ids, run.files(ids)), replay=False) if all(map(run.holds, ids)) else request
    )


def prepare(library: Library, request: BuildRequest) -> tuple[dict[int, Episode], Files]:
    """The episodes by query, and their stored form."""
    if request.stored:
        ids, files = request.stored
        episodes = unpack(ids, files.__getitem__)
    else:
        built = build(request.spec, request.seed, request.sample, library, max(request.queries) + 1)
        episodes = [built[query] for query in request.queries]
        files = pack(episodes)
    for episode in episodes:
        check_key(episode.key, None if episode.problem.tree is None else episode.problem.tree.listing())
    if request.replay and episodes[0].problem.form == "files":
        with closing(open_sandbox(episodes[0])) as sandbox:
            replay_history(episodes[0], sandbox)
    return dict(zip(request.queries, episodes, strict=True)), files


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
