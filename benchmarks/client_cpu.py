"""CPU per call in each model client, beside the SDK's own `create` on the same request.

python benchmarks/client_cpu.py [MESSAGES]
"""

import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import anthropic
import openai

from rulekeep.agents.models.providers import open_model
from rulekeep.tasks.messages import Message
from support.conversation import after, move, tool_request
from support.server import PROTOCOLS, Server

TURNS = 21


def milliseconds(function, *arguments):
    """The server runs in other threads, so this thread's clock is the client's alone."""
    start = time.thread_time()
    result = function(*arguments)
    return 1000 * (time.thread_time() - start), result


def sdk_method(name, url):
    if name.startswith("anthropic/"):
        return anthropic.Anthropic(api_key="none", base_url=url.removesuffix("/v1")).messages.create
    client = openai.OpenAI(api_key="none", base_url=url)
    return client.responses.create if name.startswith("openai/") else client.chat.completions.create


def measure(name, messages):
    with Server(lambda request: Message("assistant", "", (move("m"),))) as server:
        model, request, times = open_model(server.settings(name)), tool_request(messages // 5), []
        model.reply(tool_request())
        for _ in range(TURNS):
            spent, reply = milliseconds(model.reply, request)
            times.append(spent)
            request = after(request, reply)
        create, body = sdk_method(name, server.url), server.requests[-1].body
        sdk = min(milliseconds(lambda: list(create(**body)))[0] for _ in range(3))
    return times[0], sum(times[1:]) / (TURNS - 1), sdk


def main(messages=2000):
    print(f"CPU per call in ms, with a history of {int(messages):,} messages")
    print(f"{'':12}{'first turn':>12}{'later turns':>13}{'SDK create':>12}")
    for name in PROTOCOLS:
        first, later, sdk = measure(name, int(messages))
        print(f"{name.partition('/')[0]:12}{first:12.1f}{later:13.1f}{sdk:12.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
