"""What a user can set about one model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal, Self, TypeAlias
from urllib.parse import urlsplit

from pydantic import ConfigDict, Field, JsonValue, field_validator, model_validator

from rulekeep.agents.models.presets import EFFORTS, PROVIDERS, Provider
from rulekeep.agents.models.quirks import Quirks, quirks_of
from rulekeep.sandbox.errors import InputError, unknown
from rulekeep.tasks.record import Record

Dollars: TypeAlias = Annotated[float, Field(ge=0, allow_inf_nan=False)]

ROOM_TO_THINK = 32_000
"""Tokens, on top of an episode's output limit, which is sized for the answer."""
_SWITCHES = {"on": True, "true": True, "off": False, "false": False, "none": False}
_OURS = ("model", "messages", "input", "prompt", "system", "tools", "stream")
_OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")

MAY_CHANGE_ON_RESUME = frozenset(
    {
        "base_url",
        "api_key_env",
        "max_retries",
        "retry_wait",
        "max_outage",
        "timeout",
        "cache",
        "price",
        "device",
    }
)
"""The settings that do not shape a reply."""


class Price(Record):
    """US dollars per million tokens. A cache price that is left out is the input price."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None


class ModelSettings(Record):
    # A refused value may be a key that was put in the wrong place.
    model_config = ConfigDict(hide_input_in_errors=True)

    name: str
    """`PROVIDER/NAME`."""
    label: str = ""
    """What results call this model. The default is its name."""
    base_url: str | None = None
    api_key_env: str | None = None
    """The variable that holds the key, if it is not the provider's usual one."""

    thinking: bool | int | str | None = None
    """On, off, an effort from `EFFORTS`, or a budget in tokens. None leaves it to the provider."""
    temperature: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    top_p: float | None = Field(default=None, gt=0, le=1)
    extra_body: dict[str, JsonValue] = {}
    """Further request fields, in the provider's own words. For `hf/`, arguments to `generate`."""
    max_output: int | None = Field(default=None, gt=0)
    """The limit on each reply, reasoning included, in place of the episode's plus `room_to_think`."""
    window: int | None = Field(default=None, gt=0)
    """The context window, in place of the listed one."""
    history: Literal["native", "text"] = "native"
    tool_calls: Literal["native", "prompted"] = "native"
    """`hf/` has no tool API, and always uses prompted calls."""
    min_prompt_share: float = Field(default=0.6, ge=0, le=1)
    """A host that counts less than this share of our count has cut the prompt. 0 turns the check off."""

    cache: bool | None = None
    """Whether to pay for cache writes. None does so when a prompt will be sent again."""
    price: Price | None = None
    max_retries: int = Field(default=6, ge=0)
    retry_wait: float = Field(default=1, ge=0, le=60)
    """Seconds before the first retry. The wait doubles each time."""
    max_outage: float = Field(default=1200, ge=0, allow_inf_nan=False)
    """Seconds for which a run waits for a host that answers no call."""
    timeout: float = Field(default=600, gt=0, allow_inf_nan=False)
    """Seconds of silence after which a call is tried again."""

    device: str | None = None
    dtype: Literal["float32", "bfloat16", "float16"] | None = None
    """`device` and `dtype` are for `hf/`. The default is the accelerator, or else float32 on the CPU."""

    @property
    def provider(self) -> str:
        return self.name.partition("/")[0]

    @property
    def model(self) -> str:
        """The name that the provider knows."""
        return self.name.partition("/")[2]

    @property
    def preset(self) -> Provider:
        return PROVIDERS[self.provider]

    @property
    def quirks(self) -> Quirks:
        return quirks_of(self.name)

    @property
    def key_variable(self) -> str:
        return self.api_key_env or self.preset.key_variable or ""

    @property
    def thinks(self) -> bool | None:
        """None if it is neither set nor known."""
        return self.quirks.thinks if self.thinking is None else bool(self.thinking)

    @property
    def thinking_budget(self) -> int:
        """0 if there is none. The output limit must stay above it."""
        if type(self.thinking) is int:
            return self.thinking
        return int(self._thinking_fields().get("thinking", {}).get("budget_tokens", 0))

    @property
    def room_to_think(self) -> int:
        """A model that may think gets it too: unused room costs nothing, and too little costs the score."""
        if self.max_output or self.thinks is False or self.preset.protocol in ("builtin", "plugin"):
            return 0
        return self.thinking_budget or ROOM_TO_THINK

    def output_limit(self, answer: int, prompt: int = 0, window: int | None = None) -> int:
        """The limit on a reply whose answer may take `answer` tokens. Only its room to think ever shrinks."""
        room = self.room_to_think
        if window := min(filter(None, (window, self.window)), default=None):
            room = max(self.thinking_budget, min(room, window - prompt - answer))
        return self.max_output or answer + room

    @model_validator(mode="before")
    @classmethod
    def _label_by_name(cls, data: Any) -> Any:
        data = {"name": data} if isinstance(data, str) else data
        if isinstance(data, Mapping) and isinstance(data.get("name"), str):
            name = _canonical(data["name"])
            return {**data, "name": name, "label": data.get("label") or name}
        return data

    @field_validator("base_url")
    @classmethod
    def _plain_address(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url := url.strip())
        if "@" in url or parts.query:
            raise InputError(
                "The base URL holds a password or a query, which would be stored with the run. "
                "Put the key in a variable, and name that in api_key_env."
            )
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise InputError(f"The base URL {url!r} is not an address like http://localhost:8000/v1.")
        return url.rstrip("/").removesuffix("/chat/completions")

    @field_validator("api_key_env")
    @classmethod
    def _variable_name(cls, name: str | None) -> str | None:
        if name is not None and not (name.isidentifier() and name.isupper()):
            raise InputError("api_key_env takes the name of a variable, such as MY_API_KEY, never the key.")
        return name

    @field_validator("thinking")
    @classmethod
    def _known_thinking(cls, value: bool | int | str | None) -> bool | int | str | None:
        if value is None or (isinstance(value, int) and value >= 0):
            return False if value == 0 else value
        word = str(value).strip().lower()
        if word not in (*EFFORTS, *_SWITCHES):
            raise unknown("thinking setting", str(value), ("on", "off", *EFFORTS))
        return _SWITCHES.get(word, word)

    @field_validator("history", "tool_calls", "dtype", mode="before")
    @classmethod
    def _any_case(cls, value: object) -> object:
        return value.strip().lower() if isinstance(value, str) else value

    @model_validator(mode="after")
    def _suits_provider(self) -> Self:
        if self.provider == "compat" and self.base_url is None:
            raise InputError(f"{self.name} needs an address: add --base-url http://localhost:8000/v1.")
        if self.provider == "anthropic" and (self.temperature, self.top_p) != (None, None):
            raise InputError(f"{self.name}: Anthropic's API takes no temperature or top_p. Remove them.")
        if self.quirks.fixed_sampling and (self.temperature, self.top_p) != (None, None):
            raise InputError(f"{self.name} takes no temperature or top_p. Remove them.")
        for field in self.extra_body:
            if field in _OUTPUT_LIMITS:
                raise InputError(f"{self.name}: set max_output, not {field} in extra_body.")
            if field in _OURS:
                raise InputError(f"{self.name}: rulekeep sets {field!r} itself. Remove it from extra_body.")
        self._thinking_fields()
        if self.max_output and (budget := self.thinking_budget) >= self.max_output:
            raise InputError(
                f"{self.name}: a thinking budget of {budget:,} needs a max_output above it, for the answer."
            )
        return self

    def request_fields(self) -> dict[str, Any]:
        """What these settings add to every request, in the provider's own words."""
        sampling = {"temperature": self.temperature, "top_p": self.top_p}
        fields = {name: value for name, value in sampling.items() if value is not None}
        for more in (self.preset.body, self._thinking_fields(), self.extra_body):
            fields = _merged(fields, more)
        return fields

    def _thinking_fields(self) -> Mapping[str, Any]:
        value, spelling = self.thinking, replace(self.preset.thinking, **self.quirks.switches or {})
        if value is None:
            return {}
        switch = spelling.on if value else spelling.off
        path = spelling.effort if isinstance(value, str) else spelling.budget
        if switch is not None and isinstance(value, bool):
            return switch
        if switch is None or path is None or (isinstance(value, str) and value not in spelling.efforts):
            effort = "an effort" if spelling.efforts == EFFORTS else ", ".join(spelling.efforts)
            offers = {
                "on": spelling.on,
                "off": spelling.off,
                effort: spelling.effort,
                "a budget": spelling.budget,
            }
            valid = [name for name, offer in offers.items() if offer is not None]
            fix = f"It takes: {', '.join(valid)}." if valid else "Leave it out."
            raise InputError(f"{self.name} cannot set thinking to {value!r}. {fix}")
        if self.provider == "anthropic" and isinstance(value, int):
            switch = {"thinking": {"type": "enabled"}}  # Adaptive thinking takes no budget.
        nested: Any = value
        for key in reversed(path.split(".")):
            nested = {key: nested}
        return _merged(switch, nested)


def _canonical(name: str) -> str:
    provider, _, model = name.strip().partition("/")
    if not model:
        raise InputError(f"The model {name!r} is not PROVIDER/NAME. Providers: {', '.join(PROVIDERS)}.")
    if provider.lower() not in PROVIDERS:
        raise unknown("provider", provider, PROVIDERS)
    return f"{provider.lower()}/{model.lower() if provider.lower() == 'builtin' else model}"


def _merged(base: Mapping[str, Any], more: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in more.items():
        old = merged.get(key)
        if isinstance(old, Mapping) and isinstance(value, Mapping):
            value = _merged(old, value)
        elif isinstance(old, list) and isinstance(value, list):
            value = old + value
        merged[key] = value
    return merged
