"""`rulekeep doctor`: what this machine has, what it lacks, and how to get it."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from importlib import metadata
from typing import Annotated, NamedTuple

import docker
import typer

from rulekeep.agents.models.keys import look_up
from rulekeep.agents.models.presets import PROVIDERS
from rulekeep.cli import printable
from rulekeep.sandbox.container import engine
from rulekeep.sandbox.container.backend import DockerSandbox
from rulekeep.sandbox.container.settings import DEFAULT_IMAGE, LOCAL_IMAGE, ContainerSettings
from rulekeep.sandbox.errors import SandboxError
from rulekeep.sandbox.toolspecs import SHELL_TOOLS

_LIMITS = {"MemoryLimit": "memory", "PidsLimit": "processes", "CpuCfsQuota": "CPU time"}
_DEVELOPMENT_EXTRAS = ("test", "lint")
_REQUIREMENT = re.compile(r"""([\w.-]+).*extra == ["']([\w-]+)["']""")


class Finding(NamedTuple):
    subject: str
    is_ready: bool
    detail: str


def command(
    image: Annotated[str | None, typer.Option(help="Check this image, not the one a run would use.")] = None,
) -> None:
    """Say what is missing on this machine, and how to get it. Downloads nothing and calls no provider."""
    settings = ContainerSettings(image=image) if image else ContainerSettings()
    print("Built-in models on the virtual sandbox need none of the following.")
    _print("Containers, for --sandbox docker", _containers(settings))
    _print("API keys", _keys())
    _print("Extras", _extras())


def _containers(settings: ContainerSettings) -> Iterator[Finding]:
    try:
        with engine.connect() as client:
            about = client.info()
            yield Finding("engine", True, f"{about.get('ServerVersion')} on {about.get('Architecture')}")
            if lacking := [name for field, name in _LIMITS.items() if about.get(field) is False]:
                fix = "A rootless engine needs cgroups v2, with these controllers delegated."
                yield Finding("limits", False, f"The engine cannot limit {', '.join(lacking)}. {fix}")
            yield _image(client, settings)
    except (SandboxError, *engine.ENGINE_ERRORS) as error:
        yield Finding("engine", False, str(error))


def _image(client: docker.APIClient, settings: ContainerSettings) -> Finding:
    name = settings.image.partition("@")[0]
    try:
        if settings.image == DEFAULT_IMAGE and engine.find_image(client, DEFAULT_IMAGE) is None:
            build = "" if engine.find_image(client, LOCAL_IMAGE) else "run `make image`, then "
            offline = f"Offline, {build}export RULEKEEP_IMAGE={LOCAL_IMAGE}"
            return Finding("image", False, f"The first run pulls {name}. {offline}")
        with closing(DockerSandbox(settings, "doctor", SHELL_TOOLS)) as sandbox:
            output, failed = sandbox.call("shell", '{"command": "python3 --version"}')
    except SandboxError as error:
        return Finding("image", False, str(error))
    return Finding("image", not failed, f"{name}: {output.strip()}")


def _keys() -> Iterator[Finding]:
    for name, provider in PROVIDERS.items():
        if (variable := provider.key_variable) and not provider.self_hosted:
            is_set = bool(look_up(variable))
            yield Finding(name, is_set, f"{variable} is set" if is_set else f"export {variable}=...")


def _extras() -> Iterator[Finding]:
    extras = defaultdict(list)
    for requirement in metadata.requires("rulekeep") or ():
        if (match := _REQUIREMENT.match(requirement)) and match[2] not in _DEVELOPMENT_EXTRAS:
            extras[match[2]].append(match[1])
    for extra, packages in extras.items():
        try:
            yield Finding(extra, True, ", ".join(f"{name} {metadata.version(name)}" for name in packages))
        except metadata.PackageNotFoundError:
            yield Finding(extra, False, f"In the checkout: pip install '.[{extra}]'")


def _print(title: str, findings: Iterator[Finding]) -> None:
    print(f"\n{title}")
    for subject, is_ready, detail in findings:
        start = f"  {'ok' if is_ready else 'missing':8} {subject:14} "
        lines = textwrap.wrap(printable(detail), 80, break_long_words=False, break_on_hyphens=False)
        print(start + f"\n{' ' * len(start)}".join(lines))
