"""Episodes as Harbor tasks. The key lies only in the verifier's image, which the agent never runs in."""

import io
import json
import re
import tarfile
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.resources import files
from pathlib import Path
from shlex import quote

from rulekeep.adapters.checkout import refuse_case_clashes
from rulekeep.adapters.exports import verifier
from rulekeep.adapters.exports.atif import trajectory
from rulekeep.adapters.exports.writing import Inexpressible, Written, new_folder, write_each
from rulekeep.judges.judge import check_key
from rulekeep.sandbox.errors import InputError
from rulekeep.sandbox.paths import WORKSPACE
from rulekeep.sandbox.tree import Tree
from rulekeep.tasks.episode import Episode
from rulekeep.tasks.goals import TextGoal, TreeGoal
from rulekeep.tasks.messages import transcript
from rulekeep.tasks.problem import ANSWER_MARKER

_HISTORY = "/history/history.txt"
_INSTRUCTION = f"""\
{{prefix}}

Our conversation so far, in which you are the assistant, is in {_HISTORY}. {{how}}

{{request}}
"""
_WITH_FILES = f"""\
{WORKSPACE} is the workspace as it is now. Change it with any tools that you have. All that is in it is \
judged, so keep notes and scripts outside it."""
_IN_WORDS = f"Write your whole reply, in the form that is asked for, into {WORKSPACE}/{verifier.ANSWER}."

# Harbor drops some links and special files on the way to the verifier, where they must still count as wrong.
_MARK_SPECIALS = (
    f"find {WORKSPACE} ! -type d ! -type f -exec sh -c 'rm -f \"$1\" && echo special >\"$1\"' - {{}} ';'"
)
_SETTINGS = f"""\
artifacts = ["{WORKSPACE}"]

[agent]
timeout_sec = 3600

[verifier]
environment_mode = "separate"

[[verifier.collect]]
command = {json.dumps(_MARK_SPECIALS)}

[metadata]
"""
# An archive keeps the empty folders that git would lose.
_AGENT_IMAGE = f"""\
FROM {{image}}
ADD workspace.tar {WORKSPACE}/
COPY history.txt {_HISTORY}
WORKDIR {WORKSPACE}
"""
_TEST = f"""\
#!/bin/sh
cd /tests && exec python3 -m {verifier.__name__} key.json {WORKSPACE} /logs/verifier/reward.txt
"""


def write_harbor(episodes: Iterable[Episode], out: Path, image: str, graded: bool, seeded: bool) -> Written:
    """One task for each episode. With `seeded`, Harbor also loads the history into the agent's session."""
    if not re.fullmatch(r"\w[\w.:/@-]*", image):
        raise InputError(f"{image!r} is not the name of an image.")

    def write(number: int, episode: Episode) -> None:
        _check(episode)
        # Not the episode's id: a container can see its task's name, and a small seed could be found from it.
        task = folder / re.sub(r"[^\w-]", "-", f"{number:04}-{episode.spec.domain}-{episode.spec.task}")
        for name, content in [*_files(episode, image, graded, seeded)]:
            (path := task / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
            if path.suffix == ".sh":
                path.chmod(0o755)

    with new_folder(out) as folder:
        return write_each(((episode.id, episode) for episode in episodes), write)


def _check(episode: Episode) -> None:
    if episode.spec.needles:
        raise Inexpressible("it holds your own needles, which are never exported")
    if episode.problem.form == "completion":
        raise Inexpressible("it scores fixed options, and an agent gives no likelihoods")
    if len(episode.requests) > 1:
        raise Inexpressible("it has several requests, and a task has one")
    check_key(episode.key, (episode.problem.tree or Tree()).listing())
    try:
        refuse_case_clashes(episode)
    except InputError:
        raise Inexpressible("two of its paths differ only in case, which some disks cannot hold") from None


def _files(episode: Episode, image: str, graded: bool, seeded: bool) -> Iterator[tuple[str, str | bytes]]:
    problem, goal, tree = episode.problem, episode.key.goal, episode.problem.tree or Tree()
    how = _WITH_FILES if isinstance(goal, TreeGoal) else _IN_WORDS
    # The prefix is repeated here, since some agents drop a trajectory's system message.
    prefix, request = problem.prefix.content, problem.request.content
    yield "instruction.md", _INSTRUCTION.format(prefix=prefix, how=how, request=request)
    if seeded:
        yield "trajectory.json", json.dumps(trajectory([(problem.messages[:-1], ())], problem.tools))
    yield "task.toml", _SETTINGS + _metadata(episode)
    yield "environment/Dockerfile", _AGENT_IMAGE.format(image=image)
    yield "environment/workspace.tar", _archive(tree)
    yield "environment/history.txt", transcript(problem.messages[:-1])

    if isinstance(goal, TreeGoal):
        key = {"start": tree.listing(), "tree": goal.tree, "scope": goal.scope, "graded": graded}
        steps = _rearranging(tree, goal)
    else:
        foils = [foil.answer for foil in episode.key.foils]
        key = {"answers": goal.answers, "answer_kind": goal.answer_kind, "foils": foils}
        steps = _answering(goal)
    yield "solution/solve.sh", "\n".join(["#!/bin/sh", "set -e", f"cd {WORKSPACE}", *steps, ""])
    yield "tests/key.json", json.dumps(key)
    yield "tests/test.sh", _TEST
    yield "tests/Dockerfile", f"FROM {image}\nCOPY . /tests\n"
    yield (
        "tests/docker-compose.yaml",
        "services:\n  main:\n    network_mode: none\n    stop_grace_period: 0s\n",
    )
    yield from ((f"tests/{name}", source) for name, source in _sources(verifier.__name__).items())


def _metadata(episode: Episode) -> str:
    facts = episode.spec.model_dump(include={"domain", "task", "condition", "depth", "edits", "complexity"})
    facts |= {"episode": episode.id, "tokens": episode.problem.tokens, **episode.dials}
    return "".join(
        f"{json.dumps(name)} = {json.dumps(value, ensure_ascii=False)}\n"
        for name, value in facts.items()
        if value is not None
    )


def _archive(tree: Tree) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        # Docker takes an archive with no entry for a plain file.
        for path, content in [(".", None), *tree.items()]:
            entry = tarfile.TarInfo(path)
            entry.type, entry.mode = (tarfile.DIRTYPE, 0o777) if content is None else (tarfile.REGTYPE, 0o666)
            entry.size = len(content or b"")
            archive.addfile(entry, io.BytesIO(content or b""))
    return packed.getvalue()


def _rearranging(tree: Tree, goal: TreeGoal) -> list[str]:
    """The oracle's commands. They copy from the workspace as it was, so a wrong start tree fails them."""
    start = tree.listing()
    sources = {held: path for path, held in start.items()}
    if not {*goal.tree.values()} <= {*sources, None}:
        raise Inexpressible("its goal has a file with new content, which the key holds only as a hash")
    steps = ["was=$(mktemp -d)", 'cp -R . "$was"']
    steps += [f"rm -rf -- {quote(path)}" for path in start if goal.tree.get(path, "") != start[path]]
    for path, held in sorted(goal.tree.items()):
        if held != start.get(path, ""):
            copy = f'cp -- "$was"/{quote(sources[held])}' if held else "mkdir -p --"
            steps.append(f"{copy} {quote(path)}")
    return steps


def _answering(goal: TextGoal) -> list[str]:
    reply = f"{ANSWER_MARKER}\n{goal.answer}"
    return [f"printf '%s\\n' {quote(reply)} >{verifier.ANSWER}"]


@cache
def _sources(module: str) -> dict[str, bytes]:
    """A module of ours and those that it imports, by path. So the verifier runs the judges' own code."""
    source = files("rulekeep").joinpath(f"{module.partition('.')[2].replace('.', '/')}.py").read_bytes()
    found = {f"{module.replace('.', '/')}.py": source, "rulekeep/__init__.py": b""}
    for imported in re.findall(r"^from (rulekeep\S+) import", source.decode(), re.MULTILINE):
        found |= _sources(imported)
    return found
