"""`rulekeep doctor`: what this machine has, what it lacks, and how to get it."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from importlib import metadata
from typing import Annotated

import docker
import typer

from rulekeep.agents.models.keys import look_up
from rulekeep.agents.models.presets import PROVIDERS
from rulekeep.agents.models.settings import ModelSettings
from rulekeep.checkup import Checkup, Finding
from rulekeep.cli import printable
from rulekeep.cli.flags import Text, flag, given, switch
from rulekeep.config.validation import validated
from rulekeep.sandbox.container import engine
from rulekeep.sandbox.container.backend import DockerSandbox
from rulekeep.sandbox.container.settings import DEFAULT_IMAGE, LOCAL_IMAGE, ContainerSettings
from rulekeep.sandbox.errors import InputError, SandboxError
from rulekeep.sandbox.toolspecs import SHELL_TOOLS
from rulekeep.tasks.counts import parse_count

_LIMITS = {"MemoryLimit": "memory", "PidsLimit": "processes", "CpuCfsQuota": "CPU time"}
_DEVELOPMENT_EXTRAS = ("test", "lint")
_REQUIREMENT = re.compile(r"""([\w.-]+).*extra == ["']([\w-]+)["']""")


def command(
    image: Annotated[Text, flag("NAME", "Check this image, not the one a run would use.")] = None,
    model: Annotated[
        Text, flag("P/NAME", "Try this model with a few short calls, in place of the machine.")
    ] = None,
    base_url: Annotated[Text, flag("URL", "The model's address.")] = None,
    history: Annotated[Text, flag("HOW", "As for `run`.")] = None,
    tool_calls: Annotated[Text, flag("HOW", "As for `run`.")] = None,
    thinking: Annotated[Text, flag("LEVEL", "As for `run`.")] = None,
    temperature: Annotated[float | None, flag("T", "As for `run`.")] = None,
    max_output: Annotated[Text, flag("N", "Tokens in each reply. Default 2,000.")] = None,
    dry_run: Annotated[bool, switch("--dry-run", "Print the price of --model, and stop.")] = False,
) -> None:
    """Say what is missing on this machine, and how to get it. Only --model calls a provider."""
    table = given({n: value for n, value in locals().items() if n not in ("image", "model", "dry_run")})
    if model is not None:
        table |= {
            n: parse_count(table[n]) for n in ("max_output", "thinking") if table.get(n, "")[:1].isdigit()
        }
        _try_model(validated(ModelSettings, table | {"name": model}, "The model"), dry_run)
        return
    if table:
        raise InputError(f"--{next(iter(table)).replace('_', '-')} describes a model. Add --model P/NAME.")
    settings = ContainerSettings(image=image) if image else ContainerSettings()
    print("Built-in models on the virtual sandbox need none of the following.")
    _print("Containers, for --sandbox docker", _containers(settings))
    _print("API keys", _keys())
    _print("Extras", _extras())


def _try_model(settings: ModelSettings, dry_run: bool) -> None:
    checkup = Checkup(settings)
    print(printable(checkup.quote()), flush=True)
    if dry_run:
        return
    findings = _print(printable(settings.label), checkup.findings(), "failed")
    print(f"\n{checkup.bill()}")
    if any(finding.is_ready is False for finding in findings):
        raise typer.Exit(1)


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


def _print(title: str, findings: Iterator[Finding], lacking: str = "missing") -> list[Finding]:
    print(f"\n{title}")
    printed = []
    for finding in findings:
        start = f"  { {True: 'ok', False: lacking, None: 'note'}[finding.is_ready]:8} {finding.subject:14} "
        lines = textwrap.wrap(printable(finding.detail), 80, break_long_words=False, break_on_hyphens=False)
        print(start + f"\n{' ' * len(start)}".join(lines), flush=True)
        printed.append(finding)
    return printed
