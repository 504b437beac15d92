"""Getting ready for attempts: each history is built or read, checked and packed, and each image is tried."""

import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from rulekeep.agents.scaffolds.command import Command
from rulekeep.environment import Environment
from rulekeep.judges.judge import check_key
from rulekeep.runs.selection import Selection
from rulekeep.sandbox.container.settings import ContainerSettings
from rulekeep.sandbox.errors import InputError, SandboxError
from rulekeep.sandbox.toolspecs import FILE_TOOLS, SHELL_TOOLS
from rulekeep.store.manifest import AttemptId
from rulekeep.store.packing import Files, pack, unpack
from rulekeep.store.reader import Run
from rulekeep.tasks.episode import Episode
from rulekeep.tasks.generate import Library, build
from rulekeep.tasks.ids import episode_id
from rulekeep.tasks.spec import Spec
from rulekeep.tasks.text.embedder import check_embedder


class BuildRequest(NamedTuple):
    """A few hundred bytes that fix a history, however long it is."""

    spec: Spec
    seed: int
    sample: int
    queries: list[int]
    digests: Mapping[str, str]
    """Of those among its episodes that have results already."""
    stored: tuple[list[str], Files] | None = None
    """The episodes' ids and files, if they are to be read and not built."""
    replay: bool = True
    """False if it has been replayed before, or will be in each attempt's container."""


def build_request(attempts: Sequence[AttemptId], selection: Selection, run: Run) -> BuildRequest:
    """The history that these attempts share. If the run holds it, it is read: every arm gets the same."""
    (cell, sample, *_), queries = attempts[0], sorted({attempt.query for attempt in attempts})
    spec, replay = selection.built(cell), selection.suite.sandbox == "virtual"
    stored = selection.source.read(cell, sample, queries) if selection.source else None
    ids = stored[0] if stored else [episode_id(spec, selection.seed, sample, query) for query in queries]
    if not stored and all(map(run.holds, ids)):
        stored, replay = (ids, run.files(ids)), False
    digests = {name: run.digests[name] for name in ids if name in run.digests}
    return BuildRequest(spec, selection.seed, sample, queries, digests, stored, replay)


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
        if episode.digest != request.digests.get(episode.id, episode.digest):
            raise InputError(f"{episode.id} is not the content that its earlier results were made on.")
        check_key(episode.key, None if episode.problem.tree is None else episode.problem.tree.listing())
    if request.replay and episodes[0].problem.form == "files":
        Environment(episodes[0]).replay()
    return dict(zip(request.queries, episodes, strict=True)), files


def container_label(folder: Path) -> str:
    """Marks the containers of the run in a folder."""
    return sha256(bytes(folder.resolve())).hexdigest()[:16]


def prepare_agent(agent: Command) -> None:
    """Before any paid call: its embedder loads, and an image that `rulekeep image` builds is there."""
    from rulekeep.sandbox.container import engine

    if agent.embedder:
        check_embedder(agent.embedder)
    if not (agent.image and agent.preset and agent.packages):
        return
    try:
        with engine.connect() as client:
            if engine.find_image(client, agent.image) is None:
                build = shlex.join(["rulekeep", "image", agent.preset])
                raise InputError(f"The Docker engine has no image {agent.image!r}. Build it: {build}")
    except SandboxError as error:
        raise InputError(str(error)) from error


def prepare_images(
    containers: Collection[ContainerSettings], specs: Iterable[Spec], label: str
) -> dict[str, str]:
    """Each image's id, once it is known to start with the tools that these cells need."""
    forms = {spec.form for spec in specs}
    if not containers or not forms & {"files", "shell"}:
        return {}
    from rulekeep.sandbox.container import backend

    tools = SHELL_TOOLS if "shell" in forms else FILE_TOOLS
    return {one.image: backend.prepare(one, label, tools) for one in containers}
