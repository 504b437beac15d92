"""Every provider, as a row of data: its protocol, address, key and quirks."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

EFFORTS = ("minimal", "low", "medium", "high", "xhigh", "max")


@dataclass(frozen=True)
class Thinking:
    """How a provider spells each value of the `thinking` setting. None means that it has no such value."""

    on: Mapping[str, Any] | None = None
    off: Mapping[str, Any] | None = None
    effort: str | None = None
    budget: str | None = None
    """`effort` and `budget` are dotted paths into the request body. Both are sent on top of `on`."""
    efforts: tuple[str, ...] = EFFORTS


@dataclass(frozen=True)
class Provider:
    summary: str
    protocol: Literal["messages", "responses", "chat", "local", "builtin", "plugin"]
    base_url: str | None = None
    """None leaves the address to the SDK, or for `compat` to the user."""
    key_variable: str | None = None
    price_list: str | None = None
    """The provider's id in genai-prices."""
    thinking: Thinking = Thinking()
    body: Mapping[str, Any] = field(default_factory=dict)
    """Sent with every request."""
    needs_reasoning: bool = False
    """It rejects assistant turns that lack `reasoning_content`, as those of a recorded history do."""
    needs_breakpoints: tuple[str, ...] = ()
    """The starts of the names of its Chat Completions models that cache only where told to."""
    omits_empty_content: bool = False
    """It may refuse `"content": ""` beside tool calls, which other hosts' templates need."""
    states_cost: bool = False
    """Each reply's usage has its cost in dollars, which depends on the host that served it."""
    address_variable: str = ""
    """The variable in which its own tools look for another address."""
    self_hosted: bool = False
    """The user may run the server: it needs no key, and may cut a prompt at a context of their choice."""

    @property
    def hosted(self) -> bool:
        return self.protocol not in ("local", "builtin")

    @property
    def batches(self) -> bool:
        return self.protocol in ("messages", "responses")


_ENABLED = {"thinking": {"type": "enabled"}}
_DISABLED = {"thinking": {"type": "disabled"}}
_MEDIUM = {"reasoning_effort": "medium"}
_NO_EFFORT = {"reasoning_effort": "none"}
_TEMPLATE_ON = {"chat_template_kwargs": {"enable_thinking": True}}
_TEMPLATE_OFF = {"chat_template_kwargs": {"enable_thinking": False}}

PROVIDERS: Mapping[str, Provider] = {
    "anthropic": Provider(
        "Anthropic's Messages API",
        "messages",
        key_variable="ANTHROPIC_API_KEY",
        address_variable="ANTHROPIC_BASE_URL",
        price_list="anthropic",
        thinking=Thinking(
            {"thinking": {"type": "adaptive"}}, _DISABLED, "output_config.effort", "thinking.budget_tokens"
        ),
    ),
    "openai": Provider(
        "OpenAI's Responses API",
        "responses",
        key_variable="OPENAI_API_KEY",
        address_variable="OPENAI_BASE_URL",
        price_list="openai",
        thinking=Thinking(
            {"reasoning": {"effort": "medium"}}, {"reasoning": {"effort": "none"}}, "reasoning.effort"
        ),
        body={"store": False},
    ),
    "gemini": Provider(
        "Google's Gemini",
        "chat",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "GEMINI_API_KEY",
        price_list="google",
        thinking=Thinking(_MEDIUM, _NO_EFFORT, "reasoning_effort", efforts=EFFORTS[:4]),
        omits_empty_content=True,
    ),
    "deepseek": Provider(
        "DeepSeek",
        "chat",
        "https://api.deepseek.com",
        "DEEPSEEK_API_KEY",
        price_list="deepseek",
        thinking=Thinking(_ENABLED, _DISABLED, "reasoning_effort"),
        needs_reasoning=True,
    ),
    "moonshot": Provider(
        "Moonshot's Kimi",
        "chat",
        "https://api.moonshot.ai/v1",
        "MOONSHOT_API_KEY",
        price_list="moonshotai",
        thinking=Thinking(_ENABLED, _DISABLED, "reasoning_effort"),
        needs_reasoning=True,
        omits_empty_content=True,
    ),
    "minimax": Provider(
        "MiniMax", "chat", "https://api.minimax.io/v1", "MINIMAX_API_KEY", price_list="minimax"
    ),
    "qwen": Provider(
        "Alibaba's Qwen, on DashScope",
        "chat",
        "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
        "DASHSCOPE_API_KEY",
        thinking=Thinking({"enable_thinking": True}, {"enable_thinking": False}, budget="thinking_budget"),
    ),
    "doubao": Provider(
        "ByteDance's Doubao, on Ark",
        "chat",
        "https://ark.cn-beijing.volces.com/api/v3",
        "ARK_API_KEY",
        thinking=Thinking(_ENABLED, _DISABLED, "reasoning_effort"),
    ),
    "openrouter": Provider(
        "OpenRouter",
        "chat",
        "https://openrouter.ai/api/v1",
        "OPENROUTER_API_KEY",
        price_list="openrouter",
        thinking=Thinking(
            {"reasoning": {"enabled": True}},
            {"reasoning": {"enabled": False}},
            "reasoning.effort",
            "reasoning.max_tokens",
        ),
        # This plug-in drops the middle of a long prompt, which is where the evidence may be.
        body={"plugins": [{"id": "context-compression", "enabled": False}]},
        needs_breakpoints=("anthropic/",),
        states_cost=True,
    ),
    "ollama": Provider(
        "Ollama, on this machine or at OLLAMA_HOST",
        "chat",
        "http://127.0.0.1:11434/v1",
        "OLLAMA_API_KEY",
        thinking=Thinking(_MEDIUM, _NO_EFFORT, "reasoning_effort", efforts=("low", "medium", "high", "max")),
        address_variable="OLLAMA_HOST",
        self_hosted=True,
    ),
    "compat": Provider(
        "Any Chat Completions server, at --base-url",
        "chat",
        key_variable="COMPAT_API_KEY",
        thinking=Thinking(_TEMPLATE_ON, _TEMPLATE_OFF, "reasoning_effort"),
        self_hosted=True,
    ),
    "hf": Provider(
        "Local weights, through transformers", "local", thinking=Thinking(_TEMPLATE_ON, _TEMPLATE_OFF)
    ),
    "builtin": Provider("Programs: the solver and the baselines", "builtin"),
    "plugin": Provider("Models that a plug-in offers", "plugin"),
}
