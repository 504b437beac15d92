"""Groups of flags that several commands share.

A group is a function that takes the flags and returns them as keyword arguments for the Python API.
`@with_flags(grid=grid_flags)` puts its flags on a command, which receives the result as `grid`.
"""

import inspect
import json
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, TypeAlias

import typer

from rulekeep.sandbox.errors import InputError

Settings: TypeAlias = dict[str, Any]
Text: TypeAlias = str | None


def flag(metavar: str, meaning: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=meaning, show_default=False)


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
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def invoke(**flags: Any) -> None:
            taken = {name: {member: flags.pop(member) for member in members[name]} for name in groups}
            command(**flags, **{name: group(**taken[name]) for name, group in groups.items()})

        parameters = [
            parameter.replace(kind=parameter.KEYWORD_ONLY)
            for name, own in inspect.signature(command).parameters.items()
            for parameter in (members[name].values() if name in groups else [own])
        ]
        invoke.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        invoke.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return invoke

    return decorate


Several: TypeAlias = list[str] | None


def grid_flags(
    suite: Annotated[
        Text, typer.Argument(metavar="SUITE", help="A named suite (see `rulekeep list`) or a TOML file.")
    ] = None,
    domain: Annotated[Several, flag("LIST", "fs (the default), numeric, string, set or latent.")] = None,
    task: Annotated[Several, flag("LIST", "retention (the default), composition or revision.")] = None,
    condition: Annotated[Several, flag("LIST", "full (the default), zero-example or zero-distance.")] = None,
    length: Annotated[Several, flag("LIST", "Prompt tokens, such as 8k,32k,1M. Default 32k.")] = None,
    depth: Annotated[Several, flag("LIST", "Rules in a chain, for composition. Default 5.")] = None,
    edits: Annotated[Several, flag("LIST", "Changes to the rule, for revision. Default 3.")] = None,
    family: Annotated[Several, flag("LIST", "Rule families: a,b is a cell each, and a+b one mix.")] = None,
    samples: Annotated[Text, flag("N", "Histories in each cell. Default 10.")] = None,
    queries: Annotated[Text, flag("N", "Queries asked of each history. Default 1.")] = None,
    seed: Annotated[
        int | None, flag("S", "Fixes the episodes. By default a new one is drawn.", "--seed")
    ] = None,
    complexity: Annotated[Several, flag("LIST", "Clauses in each rule, from 1 (the default) to 3.")] = None,
    theme: Annotated[
        Several, flag("LIST", "The kind of workspace. By default drawn for each episode.")
    ] = None,
    revision: Annotated[
        Several, flag("LIST", "mixed (the default), announced, silent, patch or revert.")
    ] = None,
    distractors: Annotated[
        Several, flag("MIX", "chores, lookalikes and prose, with any shares: chores=1,prose=3.")
    ] = None,
    position: Annotated[Several, flag("LIST", "Where the last evidence ends, from 0 to 1.")] = None,
    cue: Annotated[Several, flag("LIST", "How the request names its procedure: name or latent.")] = None,
    tools: Annotated[Several, flag("LIST", "For fs: files (the default), shell or none.")] = None,
    mode: Annotated[Several, flag("LIST", "chat (the default), or logprob to score options.")] = None,
    tokenizer: Annotated[Text, flag("NAME", "tekken (the default), hf:REPO or tiktoken:NAME.")] = None,
    haystack: Annotated[Text, flag("DIR", "Your .txt files, in place of generated prose.")] = None,
    needles: Annotated[Text, flag("FILE", "Your needle set, in the NoLiMa format.")] = None,
    variant: Annotated[
        Several, flag("LIST", "For latent: latent, direct, multiple-choice, chain-of-thought, distractor.")
    ] = None,
    option: Annotated[Several, flag("KEY=LIST", "A domain's own dial, such as hops=1,2. Repeatable.")] = None,
    plugin: Annotated[Several, flag("FILE.py", "Load a plug-in. Repeatable.")] = None,
    workers: Annotated[
        int | None,
        typer.Option(min=1, max=1024, metavar="N", help="Processes that build. Default: all cores."),
    ] = None,
) -> Settings:
    settings = given(locals() | {"option": None, "plugin": None})
    settings |= {"plugins": plugin} if plugin else {}
    for key, values in map(_option, option or ()):
        settings.setdefault("options", {}).setdefault(key, []).extend(values)
    return settings


def _option(text: str) -> tuple[str, list[Any]]:
    key, _, values = text.partition("=")
    if not (key.strip() and values.strip()):
        raise InputError(f"--option {text!r} is not KEY=VALUE. Write it like --option hops=2.")
    try:
        return key.strip(), list(json.loads(f"[{values}]"))
    except ValueError:
        return key.strip(), [value.strip() for value in values.split(",")]
