"""The marks that open models write round their reasoning, answers and calls, and that hosts leave in."""

import re
from collections.abc import Iterator

_THOUGHTS = (
    *((f"<{tag}>", f"</{tag}>") for tag in ("think", "thinking", "thought", "reasoning")),
    *((f"<{tag}>", f"</{tag}>") for tag in ("seed:think", "mm:think", "longcat_think")),
    ("[THINK]", "[/THINK]"),  # Mistral
    ("◁think▷", "◁/think▷"),  # Kimi
    ("<|channel|>analysis", "<|end|>"),  # gpt-oss
    ("<|channel>thought", "<channel|>"),  # Gemma
    ("<|START_THINKING|>", "<|END_THINKING|>"),  # Command
    ("<|begin_of_thought|>", "<|end_of_thought|>"),  # OpenThinker
    ("<|inner_prefix|>", "<|inner_suffix|>"),  # Apertus
)
_CLOSERS = {opener.lower(): closer for opener, closer in _THOUGHTS}
_OPENER = re.compile("|".join(map(re.escape, _CLOSERS)), re.IGNORECASE | re.ASCII)
# A chat template may hold the opening mark. `<|end|>` alone proves nothing, since it also ends Phi's replies.
_ANSWER_FOLLOWS = re.compile(
    "|".join(re.escape(closer) for closer in _CLOSERS.values() if closer != "<|end|>")
    + r"|<\|channel\|>final(?:[^<]{0,20}<\|constrain\|>\w+)?<\|message\|>"
    + r"|assistantfinal|\[BEGIN FINAL RESPONSE\]",
    re.IGNORECASE,
)
# By name, since a string rule can itself make an answer such as `<|ab|>`.
_SPECIAL = re.compile(
    r"<\|(?:im_start|start)\|>(?:assistant)?|<\|channel\|>\w+|</s>|<eos>|<(?:end_of_turn|turn\||seed:eos)>"
    r"|<\|(?:im_end|end|return|message|endoftext|eot_id|eom_id|eot|user|observation|assistant_end"
    r"|(?:begin|end)_of_(?:box|text|solution|turn)|(?:START|END)_(?:RESPONSE|TEXT|OF_TURN_TOKEN))\|>"
    r"|<\uff5c[^<>\uff5c]{1,30}\uff5c>|\[e~\[|\[\|endofturn\|\]|\[END FINAL RESPONSE\]"
)

UNPARSED_FIX = "Start the server with this model's tool-call parser, or use --tool-calls prompted."
_CALLS = {
    "DeepSeek": r"<[\uff5c|]+DSML[\uff5c|]+\s?invoke|<[\uff5c|]tool▁calls?▁begin[\uff5c|]>",
    "Kimi": r"<\|tool_calls?(?:_section)?_begin\|>",
    "Mistral": r"\[TOOL_CALLS\]",
    "gpt-oss": r"to=functions\.\w",
    "Gemma": r"<\|tool_call>|<start_function_call>|```tool_code",
    "Command": r"<\|START_ACTION\|>",
    "MiniMax": r"<minimax:tool_call>",
    "Seed": r"<seed:tool_call>",
    "Llama": r"<\|python_(?:tag|start)\|>",
    "Granite, Phi or LFM": r"<\|tool_call(?:_start)?\|>|functools\[",
    "Qwen, GLM or Hermes": r"<tool_calls?>|<function=\w",
    "XML": r"<invoke name=|<TOOLCALL>|<longcat_tool_call>",
    "JSON": r"""\{\s*"name"\s*:\s*"[\w.-]+"\s*,\s*"(?:arguments|parameters)"\s*:""",
}


def split_thinking(text: str) -> tuple[str, str]:
    """The reasoning that opens a reply, marks included, and the rest."""
    opened, closed = _OPENER.search(text), _ANSWER_FOLLOWS.search(text)
    if opened and not _SPECIAL.sub("", text[: opened.start()]).strip():
        end = _thought_end(text, opened)
    elif closed and not (opened and opened.start() < closed.start()):
        end = closed.end()
    else:
        return "", text
    rest = text[end:].lstrip()
    return text[: len(text) - len(rest)], rest


def visible(reply: str) -> str:
    """What a reader is meant to see: no reasoning, wherever it stands, and no special token."""
    parts, position = [], 0
    while opened := _OPENER.search(reply, position):
        parts.append(reply[position : opened.start()])
        position = _thought_end(reply, opened)
    return _SPECIAL.sub("", _ANSWER_FOLLOWS.split("".join(parts) + reply[position:])[-1]).strip()


def _thought_end(text: str, opened: re.Match[str]) -> int:
    closer = re.escape(_CLOSERS[opened[0].lower()])
    closed = re.compile(f"{closer}|{_ANSWER_FOLLOWS.pattern}", re.IGNORECASE).search(text, opened.end())
    return closed.end() if closed else len(text)


def call_markup(written: object) -> str | None:
    """Whose markup a tool call has, if there is one in a text, or in reasoning of any provider's shape."""
    texts = list(_texts(written))
    return next((name for name, marks in _CALLS.items() if any(re.search(marks, t) for t in texts)), None)


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)
