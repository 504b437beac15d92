"""A suite: what to measure, on which models and scaffolds. It is a TOML file, and some ship with rulekeep."""

import os
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias, get_args

from pydantic import BeforeValidator, Field, create_model, field_validator, model_validator

from rulekeep.agents.models.settings import ModelSettings
from rulekeep.agents.scaffold import ScaffoldSettings
from rulekeep.config.grid import Count, Grid, grid_model, listed
from rulekeep.config.run_options import Options
from rulekeep.config.validation import validated
from rulekeep.plugins import Plugin, load_registry
from rulekeep.sandbox.container.settings import ContainerSettings
from rulekeep.sandbox.errors import InputError, unknown
from rulekeep.tasks.dials import one_of
from rulekeep.tasks.record import Record
from rulekeep.tasks.spec import MAX_QUERIES, SOURCES
from rulekeep.tasks.text.textfile import read_text

DEFAULT_SAMPLES = 10
MAX_TRIALS = 100
MAX_SUITE_BYTES = 1_000_000

Backend: TypeAlias = Literal["virtual", "docker"]
Table: TypeAlias = dict[str, Any]

_NAMED = Path(__file__).parents[1] / "suites"
_SINGULARS = {"model": "models", "scaffold": "scaffolds", "plugin": "plugins", "judge_model": "judge"}


class Decoding(Record):
    """A protocol's sampling and output limits, for each model that does not set its own."""

    temperature: float | None = Field(default=None, ge=0)
    max_output: Count | None = None
    thinking_output: Count | None = None
    """The limit for a model that thinks, which also keeps its own sampling."""

    def defaults(self, model: Table) -> Table:
        bare = validated(ModelSettings, model)
        suited = self.suited(bare.provider, bool(bare.thinks), bare.top_p)
        return {n: v for n, v in suited.items() if n != "temperature" or not bare.quirks.fixed_sampling}

    def suited(self, provider: str, thinks: bool, top_p: float | None) -> Table:
        if thinks:
            return {"max_output": self.thinking_output} if self.thinking_output else {}
        samples = provider != "anthropic" and top_p is None
        chosen = {"max_output": self.max_output, "temperature": self.temperature if samples else None}
        return {name: value for name, value in chosen.items() if value is not None}


class Suite(Record):
    format: Literal[1] = 1
    name: str | None = None
    description: str = ""
    seed: int | None = Field(default=None, ge=0, lt=2**63)
    grid: list[Grid] = [{}]
    queries: Annotated[Count, Field(le=MAX_QUERIES)] = 1
    trials: Annotated[Count, Field(le=MAX_TRIALS)] = 1
    episodes: str | None = None
    """A run, or a file from `import` or `generate`, whose episodes take the place of the grid."""

    models: list[ModelSettings] = [ModelSettings.model_validate("builtin/solver")]
    scaffolds: list[ScaffoldSettings] = [ScaffoldSettings(name="full")]
    decoding: Decoding | None = None
    judge: ModelSettings | None = None
    judge_always: bool = False
    max_turns: Count | None = None
    fit: bool = False
    token_ratio: float | None = Field(default=None, ge=0.1, le=10)
    """A model's tokens for each of ours, for `fit` and for estimates."""

    sandbox: Annotated[Backend, BeforeValidator(one_of("sandbox", get_args(Backend)))] = "virtual"
    container: ContainerSettings = Field(default_factory=ContainerSettings)
    plugins: list[str] = []
    rules: list[Table] = []

    @field_validator("grid", "models", "scaffolds", mode="before")
    @classmethod
    def _arm_lists(cls, value: object) -> object:
        return listed(value)

    @model_validator(mode="after")
    def _distinct_labels(self) -> Self:
        arms: dict[str, list[tuple[str, object]]] = {
            "models": [(model.label, model) for model in self.models],
            "scaffolds": [(scaffold.title, scaffold) for scaffold in self.scaffolds],
        }
        for kind, labelled in arms.items():
            for label, settings in labelled:
                if dict(labelled)[label] != settings:
                    raise InputError(f"Two {kind} are called {label!r}. Give each its own label.")
        return self

    def table(self) -> Table:
        """As plain data, with only what was set, so that it reads back the same."""
        return self.model_dump(mode="json", exclude_unset=True)


def container_settings(sandbox: str, image: str | None = None) -> ContainerSettings | None:
    """None for the virtual backend."""
    if sandbox == "virtual":
        return None
    suite = validated(Suite, {"sandbox": sandbox, "container": {"image": image} if image else {}})
    return suite.container if suite.sandbox == "docker" else None


def named_suites() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_NAMED.glob("*.toml"))}


def read_suite(
    source: str | os.PathLike[str], plugins: Sequence[str | os.PathLike[str] | Plugin] = ()
) -> Suite:
    """The suite in a TOML file, or the one of that name. It may use the dials of any plug-in."""
    path = _find(os.fspath(source))
    try:
        table = _tidy(_parsed(read_text(path, MAX_SUITE_BYTES)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    if not table:
        raise InputError(f"{path} is empty, so it selects nothing. Give it a dial, such as length = '32k'.")
    for name in filter(table.__contains__, [*Options.model_fields, "out"]):
        flag = "--" + name.replace("_", "-")
        raise InputError(f"{path}: {name} says how to run, not what to measure. Give it as the flag {flag}.")
    own = validated(Suite, {"plugins": table.get("plugins", [])}, str(path)).table()
    grid: Any = grid_model(load_registry([*anchored(own, path.parent)["plugins"], *plugins]).library)
    # Dials at the top of a file are the defaults of each of its [[grid]] tables.
    model = create_model("SuiteFile", __base__=(Suite, grid), grid=(list[grid], []))
    whole = validated(model, table, str(path)).table()
    defaults = {dial: whole.pop(dial) for dial in grid.model_fields if dial in whole}
    whole["grid"] = [anchored(overlaid(defaults, one), path.parent) for one in whole.get("grid", [{}])]
    return validated(Suite, {"name": path.stem} | anchored(whole, path.parent), str(path))


def overlaid(grid: Table, dials: Table) -> Table:
    options = grid.get("options", {}) | dials.get("options", {})
    return grid | dials | ({"options": options} if options else {})


def anchored(table: Table, folder: Path) -> Table:
    """`table` with its paths made absolute, so that a resume finds them from any folder."""

    def absolute(path: str | os.PathLike[str]) -> str:
        return os.path.abspath(folder / os.path.expanduser(path))

    paths: Table = {key: absolute(table[key]) for key in (*SOURCES, "episodes") if table.get(key)}
    if "plugins" in table:
        paths["plugins"] = [absolute(path) for path in table["plugins"]]
    return table | paths


def _find(source: str) -> Path:
    named = named_suites()
    if source.lower() in named:
        return named[source.lower()]
    if Path(source, "run.json").is_file():
        raise InputError(f"{source} is a run. --out resumes it, and --episodes reuses its episodes.")
    if source.lower().endswith(".toml") or os.sep in source or Path(source).is_file():
        return Path(source)
    raise unknown("suite", source, named)


def _parsed(text: str) -> Table:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        # Text copied from a web page has no-break spaces, and an error could not show them.
        return tomllib.loads(text.replace("\N{NO-BREAK SPACE}", " "))


def _tidy(table: Mapping[str, Any], top: bool = True) -> Table:
    """Names in any case, and spelt as their flags are."""
    tidy: Table = {}
    for written, value in table.items():
        key = written.lower().replace("-", "_")
        key = _SINGULARS.get(key, key) if top else key
        if key in tidy:
            raise InputError(f"The suite sets {key!r} twice, once as {written!r}. Remove one.")
        if top and key in ("grid", "models", "scaffolds", "judge", "container", "rules"):
            if isinstance(value, list):
                value = [_tidy(one, top=False) if isinstance(one, dict) else one for one in value]
            elif isinstance(value, dict):
                value = _tidy(value, top=False)
        tidy[key] = [value] if key == "plugins" and isinstance(value, str) else value
    return tidy
