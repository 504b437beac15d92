"""Where breakpoints go, judged by a server that keeps the documented cache rules."""

from dataclasses import replace

import pytest

from rulekeep.agents.models.providers import open_model
from rulekeep.tasks.messages import Message
from support.conversation import Recorder, after, move, text_request, tool_request
from support.server import PROTOCOLS, Server

PAID_WRITES = (*PROTOCOLS[:2], "openrouter/anthropic/claude-opus-5.5")
PASSAGES = ["Some words. " * 1000, "More words. " * 1000]


@pytest.mark.parametrize("name", [*PAID_WRITES, "openai/gpt-5.2", "compat/local"])
@pytest.mark.parametrize("forms", [{}, {"history": "text"}, {"tool_calls": "prompted"}], ids=str)
def test_each_turn_reads_all_of_the_turn_before(name, forms):
    request, usages = tool_request(30), []
    moves = Message("assistant", "", tuple(move(f"m{n}") for n in range(25)))
    with Server(Recorder("Done." if "tool_calls" in forms else moves)) as server:
        model = open_model(server.settings(name, **forms))
        for _ in range(3):
            reply = model.reply(request)
            usages.append(reply.usage)
            request = after(request, reply)
            request = replace(request, messages=[*request.messages, Message("user", "Go on.")])
    assert [usage.cache_read for usage in usages] == [0, usages[0].input, usages[1].input]


@pytest.mark.parametrize("name", PAID_WRITES)
@pytest.mark.parametrize("forms", [{}, {"history": "text"}, {"tool_calls": "prompted"}], ids=str)
def test_a_second_query_reads_the_shared_history(name, forms):
    with Server() as server:
        model = open_model(server.settings(name, **forms))
        first, second = (model.reply(tool_request(30, ask)).usage for ask in ("This batch.", "That batch."))
    assert first.cache_write == first.input
    assert second.cache_read > 0.98 * second.input


@pytest.mark.parametrize("name", PAID_WRITES)
@pytest.mark.parametrize(
    ("cache", "reused", "cached"),
    [(None, False, False), (None, True, True), (True, False, True), (False, True, False)],
)
def test_a_prompt_sent_once_pays_for_no_cache_write(name, cache, reused, cached):
    with Server() as server:
        model = open_model(server.settings(name, cache=cache))
        first, second = (model.reply(text_request(PASSAGES, ask, reused=reused)).usage for ask in "AB")
    assert (first.cache_write > 0, second.cache_read > 0.99 * second.input) == (cached, cached)


def test_an_entry_expires():
    with Server() as server:
        model = open_model(server.settings(PROTOCOLS[0]))
        reads = []
        for now in (0, 299, 598, 899):
            server.cache.clock = lambda now=now: now
            reads.append(model.reply(tool_request(30)).usage.cache_read > 0)
    assert reads == [False, True, True, False]
