"""`rulekeep image`."""

from contextlib import closing
from typing import Annotated

import typer

from rulekeep.agents.presets import read_preset
from rulekeep.agents.scaffold import ScaffoldSettings
from rulekeep.agents.scaffolds import open_scaffold
from rulekeep.agents.scaffolds.command import Command
from rulekeep.agents.scaffolds.program import version_of
from rulekeep.cli import printable
from rulekeep.sandbox.container import engine, images
from rulekeep.sandbox.container.backend import DockerSandbox
from rulekeep.sandbox.container.settings import ContainerSettings
from rulekeep.sandbox.errors import InputError


def command(
    names: Annotated[
        list[str],
        typer.Argument(metavar="NAME...", help="claude-code, codex, opencode, or a preset's FILE.toml."),
    ],
    base: Annotated[
        str | None,
        typer.Option(metavar="IMAGE", help="The image to build on. Default: the one a run would use."),
    ] = None,
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="Build an image that the engine has already.")
    ] = False,
) -> None:
    """Build each agent's image from its maker's package, which your own npm fetches.

    Without an image registry, the base is built from Debian's packages.
    """
    agents = [_agent(name.strip()) for given in names for name in given.split(",")]
    with engine.connect() as client:
        for agent in agents:
            assert agent.image
            if rebuild or engine.find_image(client, agent.image) is None:
                found = images.find_base(client, base or ContainerSettings().image, _say)
                _say(f"Building {agent.image} on {found.partition('@')[0]}.")
                images.build(client, agent.image, found, agent.packages)
            with closing(DockerSandbox(ContainerSettings(image=agent.image), "image")) as sandbox:
                version = version_of(agent, sandbox)
            _say(f"{agent.image} is ready" + f", and holds version {version}" * bool(version) + ".")


def _agent(name: str) -> Command:
    agent = open_scaffold(ScaffoldSettings(name="command", **read_preset(name)))
    if not (isinstance(agent, Command) and agent.packages and agent.image):
        raise InputError(f"{name} needs `image` and `packages`, or there is nothing to build.")
    return agent


def _say(text: str) -> None:
    print(printable(text), flush=True)
