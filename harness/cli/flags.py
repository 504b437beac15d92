"""Groups of flags that several commands share.

A group is a function that takes the flags and returns them as keyword arguments for the Python API.
`@with_flags(grid=grid_flags)` puts its flags on a command, which receives the result as `grid`.
Its docstring is the title of its section in the help.
"""

import inspect
import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import wraps
from itertools import pairwise
from typing import Annotated, Any, TypeAlias

import typer

from rulekeep.sandbox.errors import InputError

Settings: TypeAlias = dict[str, Any]
Text: TypeAlias = str | None
_DIALS = "What an episode holds"


def flag(metavar: str, meaning: str, *names: str, values: Sequence[str] = ()) -> Any:
    """A shell completes it with `values`."""
    offer = (lambda: [*values]) if values else None
    return typer.Option(*names, metavar=metavar, help=meaning, show_default=False, autocompletion=offer)


def switch(name: str, meaning: str) -> Any:
    return typer.Option(name, help=meaning, show_default=False)


def given(flags: Settings) -> Settings:
    """Without the flags that were left out. A list flag that is repeated is the same as one with commas."""
    return {
        name: ",".join(value) if isinstance(value, list) else value
        for name, value in flags.items()
        if value is not None and value is not False
    }


def with_flags(**groups: Callable[..., Settings]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    members = {
        name: sorted(
            inspect.signature(group).parameters.values(), key=lambda one: one.kind != one.VAR_KEYWORD
        )
        for name, group in groups.items()
    }

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        signature = inspect.signature(command)

        @wraps(command)
        def invoke(**flags: Any) -> None:
            own = {name: flags.pop(name) for name in signature.parameters if name not in groups}
            taken = {
                name: {p.name: flags.pop(p.name) for p in members[name] if p.name in flags} for name in groups
            }
            taken["grid"] |= flags  # What is left are the dials.
            command(**own, **{name: group(**taken[name]) for name, group in groups.items()})

        def sign(arguments: Sequence[str]) -> None:
            """The dials are known only once the plug-ins are, and the command line names those."""
            parameters = [
                parameter.replace(kind=parameter.KEYWORD_ONLY)
                for name, own in signature.parameters.items()
                for member in (members[name] if name in groups else [own])
                for parameter in (_dial_flags(arguments) if member.kind is member.VAR_KEYWORD else [member])
            ]
            titles = {one.name: groups[name].__doc__ or name for name in groups for one in members[name]}
            own_names = signature.parameters.keys() - groups.keys()
            invoke.sections = {  # type: ignore[attr-defined]
                one.name: titles.get(one.name, _DIALS).rstrip(".")
                for one in parameters
                if one.name not in own_names
            }
            invoke.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
            invoke.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}

        invoke.sign = sign  # type: ignore[attr-defined]
        return invoke

    return decorate


Several: TypeAlias = list[str] | None


def grid_flags(
    suite: Annotated[
        Text, typer.Argument(metavar="SUITE", help="A named suite (see `rulekeep list`) or a TOML file.")
    ] = None,
    samples: Annotated[Text, flag("N", "Histories in each cell. Default 10.")] = None,
    queries: Annotated[Text, flag("N", "Queries asked of each history. Default 1.")] = None,
    seed: Annotated[
        int | None, flag("S", "Fixes the episodes. By default a new one is drawn.", "--seed")
    ] = None,
    variant: Annotated[
        Several, flag("LIST", "For latent: latent, direct, multiple-choice, chain-of-thought, distractor.")
    ] = None,
    option: Annotated[Several, flag("KEY=LIST", "A domain's own dial, such as hops=1,2. Repeatable.")] = None,
    plugin: Annotated[Several, flag("FILE.py", "Load a plug-in. Repeatable.")] = None,
    workers: Annotated[
        int | None,
        typer.Option(min=1, max=1024, metavar="N", help="Processes that build. Default: all cores."),
    ] = None,
    **dials: Several,
) -> Settings:
    """Building the episodes."""
    settings = given(locals() | {"option": None, "plugin": None, "dials": None} | dials)
    settings |= {"plugins": plugin} if plugin else {}
    for key, values in map(_option, option or ()):
        settings.setdefault("options", {}).setdefault(key, []).extend(values)
    return settings


def _dial_flags(arguments: Sequence[str]) -> Iterator[inspect.Parameter]:
    from rulekeep.plugins import load_registry

    plugins = _plugins_named(arguments)
    if "--help" in arguments or "-h" in arguments:
        plugins = [path for path in plugins if os.path.isfile(os.path.expanduser(path))]
    library = load_registry(plugins).library
    named = {"task": [*library.capabilities], "domain": [*library.domains], "family": [*library.families]}
    for dial in library.dials:
        name, values = "--" + dial.name.replace("_", "-"), named.get(dial.name, dial.choices)
        option = flag("LIST" if dial.several else "TEXT", dial.explained, name, values=values)
        annotation = Annotated[Several, option] if dial.several else Annotated[Text, option]
        yield inspect.Parameter(
            dial.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
        )


def _plugins_named(arguments: Sequence[str]) -> list[str]:
    """By `--plugin`, by a suite file, or by the run that is resumed. A bad suite or run is reported later."""
    from rulekeep.config.suite import read_suite
    from rulekeep.store.reader import open_run

    words = [part for word in arguments for part in (word.split("=", 1) if word[:2] == "--" else [word])]
    plugins = [word for before, word in pairwise(words) if before == "--plugin"]
    for before, word in pairwise(words):
        with suppress(InputError):
            if word.lower().endswith(".toml"):
                plugins += read_suite(word, plugins).plugins
            elif (
                words[0] in ("run", "find-limit")
                and before == "--out"
                and os.path.isdir(folder := os.path.expanduser(word))
            ):
                plugins += filter(os.path.isfile, open_run(folder).manifest.suite.get("plugins", ()))
    return plugins


def _option(text: str) -> tuple[str, list[Any]]:
    key, _, values = text.partition("=")
    if not (key.strip() and values.strip()):
        raise InputError(f"--option {text!r} is not KEY=VALUE. Write it like --option hops=2.")
    try:
        return key.strip(), list(json.loads(f"[{values}]"))
    except ValueError:
        return key.strip(), [value.strip() for value in values.split(",")]
