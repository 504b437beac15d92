"""What particular models refuse, by their name in a request. It shares no table with the clients."""

import re

from support.dialects.common import demand

SKIP_SIGNATURE = "skip_thought_signature_validator"
INPUT_CAPS = {"gpt-5.4-mini": 272_000, "gpt-6.2-sol": 922_000}
_THINK_UNASKED = r"claude-[a-z]+-5|gpt-(5\.[5-9]|6)|deepseek-v4|minimax|kimi-k3|gemini-3|doubao-seed"


def thinks(body):
    switch = body.get("thinking", {}).get("type")
    effort = body.get("reasoning_effort") or body.get("reasoning", {}).get("effort")
    if switch in ("disabled", "between_tools") or effort == "none":
        return False
    return bool(switch or effort or re.search(_THINK_UNASKED, body["model"], re.IGNORECASE))


def limits_reasoning(body):
    return not (body["model"].startswith("doubao") and "max_tokens" in body)


def check(body):
    for pattern, rule in _RULES.items():
        if re.search(pattern, body["model"], re.IGNORECASE):
            rule(body)


def _switch_is_not(*refused):
    def rule(body):
        switch = body.get("thinking", {}).get("type")
        demand(switch not in refused, f"thinking.type: {switch} is not supported for this model")

    return rule


def _calls(body):
    return [call for chat in body.get("messages", ()) for call in chat.get("tool_calls") or ()]


def _kimi_k3(body):
    _switch_is_not("disabled")(body)
    demand(body.get("temperature", 1) == 1, "invalid temperature: only 1 is allowed for this model")
    demand(body.get("reasoning_effort", "max") in ("low", "high", "max"), "invalid reasoning_effort")
    demand(
        all(chat.get("content") != "" for chat in body["messages"] if chat.get("tool_calls")), "empty content"
    )


def _kimi_k2(body):
    for number, call in enumerate(_calls(body)):
        demand(
            call["id"] == f"functions.{call['function']['name']}:{number}", f"A nameless call: {call['id']}"
        )


def _mistral(body):
    for call in _calls(body):
        demand(
            re.fullmatch("[a-zA-Z0-9]{9}", call["id"]),
            f"Tool call id was {call['id']} but must be of length 9",
        )


def _gemini(body):
    for first, *_ in filter(None, (chat.get("tool_calls") for chat in body["messages"])):
        signature = first.get("extra_content", {}).get("google", {}).get("thought_signature")
        expected = f"signed {first['id']}" if first["id"].startswith("served_") else SKIP_SIGNATURE
        demand(signature == expected, "Function call is missing a thought_signature")


def _qwen(body):
    demand(
        all(chat["role"] != "system" for chat in body["messages"][1:]),
        "System message must be at the beginning",
    )


_RULES = {
    "^claude-sonnet-5-5": _switch_is_not("disabled", "enabled"),
    "^claude-opus-5-[56]": _switch_is_not("disabled", "between_tools", "enabled"),
    "^claude-haiku-4-5": _switch_is_not("adaptive"),
    "^kimi-k3": _kimi_k3,
    "/kimi-k2": _kimi_k2,
    "mistral|magistral|devstral": _mistral,
    "^gemini-3": _gemini,
    r"qwen3\.5": _qwen,
}
