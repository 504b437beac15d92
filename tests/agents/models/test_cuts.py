"""Hosts that cut a prompt and answer anyway, and hosts whose counts only look like that."""

from dataclasses import replace

import pytest

from rulekeep.agents.model import ModelError, Overflow
from rulekeep.agents.models.providers import open_model
from rulekeep.agents.models.supervisor import Supervisor, supervised
from rulekeep.tasks.messages import Message
from support.conversation import Recorder, after, move, text_request, tool_request
from support.server import PROTOCOLS, Server

every_protocol = pytest.mark.parametrize("name", ["anthropic/local", "openai/local", "compat/local"])


def counted(name, request):
    """The request with our count, and the host's count of all of it."""
    with Server() as server:
        tokens = open_model(server.settings(name)).reply(request).usage.input
    return replace(request, tokens=int(tokens / 1.2)), tokens


@every_protocol
@pytest.mark.parametrize("kept", [0.5, 0.98, 0.999])
def test_ollama_is_asked_for_its_context_and_any_cut_is_an_overflow(name, kept):
    request, tokens = counted(name, tool_request(40))
    window = int(tokens * kept)
    with Server(window=window, ollama=True) as server, pytest.raises(Overflow) as raised:
        open_model(server.settings(name)).reply(request)
    assert f"holds {window:,}" in str(raised.value) and "OLLAMA_CONTEXT_LENGTH" in str(raised.value)
    assert raised.value.usage == server.usages[0]


@every_protocol
@pytest.mark.parametrize(("spare", "calls"), [(60, 2), (1000, 1)])
def test_a_prompt_that_fits_is_answered_and_tested_only_near_the_limit(name, spare, calls):
    request, tokens = counted(name, tool_request(40))
    with Server(window=tokens + spare, ollama=True) as server:
        assert open_model(server.settings(name)).reply(request).usage.input == tokens
    assert len(server.requests) == calls


def test_one_long_message_that_is_dropped_whole_is_found():
    request, tokens = counted("ollama/local", tool_request(2))
    messages = list(request.messages)
    messages[1] = Message("user", "word " * 1000)
    with Server(window=tokens + 1000, ollama=True) as server, pytest.raises(Overflow):
        open_model(server.settings("ollama/local")).reply(replace(request, messages=messages))


def test_a_server_that_was_restarted_with_more_context_is_believed():
    request, tokens = counted("ollama/local", tool_request(40))
    with Server(window=tokens // 2, ollama=True) as server:
        model = open_model(server.settings("ollama/local"))
        with pytest.raises(Overflow):
            model.reply(request)
        server.window = tokens * 2
        assert model.reply(request).stop == "end"


def test_a_reply_that_pushed_the_prompt_out_is_an_overflow():
    request, tokens = counted("ollama/local", tool_request(40))
    host = Server(Recorder("word " * 500), window=tokens + 300, ollama=True)
    with host as server, pytest.raises(Overflow, match="prompt and reply took"):
        open_model(server.settings("ollama/local")).reply(request)


@pytest.mark.parametrize(
    ("window", "given"), [(4096, None), (4096, 4096), (32_768, None), (5000, None), (4321, 4321)]
)
def test_a_small_cut_is_found_on_a_host_that_states_nothing(window, given):
    request = text_request(["the " * int(window * 1.02 * 7 / 8)], tokens=int(window * 0.9))
    with Server(window=window, cuts_silently=True) as server, pytest.raises(Overflow, match="cut the prompt"):
        open_model(server.settings(window=given)).reply(request)


@pytest.mark.parametrize("name", PROTOCOLS)
def test_a_large_cut_is_found_at_any_size_unless_the_check_is_off(name):
    request = text_request(["Some words. " * 2300], tokens=8000)
    with Server(window=3333, cuts_silently=True) as server:
        with pytest.raises(Overflow, match="counted 3,333 tokens in a prompt of about 8,000"):
            open_model(server.settings(name)).reply(request)
        assert open_model(server.settings(name, min_prompt_share=0)).reply(request).stop == "end"


@pytest.mark.parametrize("window", [None, 4096])
def test_an_honest_host_is_tested_once_and_the_test_is_billed(window):
    class Bill(Supervisor):
        def test(self, reply, request, send):
            billed.append(send())
            return billed[-1]

    billed, request = [], text_request(["the " * 3500], tokens=4000)
    with Server(window=window, states_window=False) as server, supervised(Bill()):
        model = open_model(server.settings())
        assert [model.reply(request).stop for _ in range(3)] == ["end"] * 3
    assert len(server.requests) == 4
    assert billed == server.usages[1:-2]


def test_a_compact_tokenizer_is_no_cut():
    with Server(states_window=False) as server:
        assert open_model(server.settings()).reply(text_request(["the " * 2500], tokens=9000)).stop == "end"


@every_protocol
def test_a_host_that_counts_only_uncached_tokens_raises_no_alarm(name):
    request, tokens = counted(name, tool_request(60))
    calls = Recorder(Message("assistant", "", (move("x"),)))
    with Server(calls, counts_cached=False, states_window=False) as server:
        model = open_model(server.settings(name))
        first = model.reply(request)
        second = model.reply(replace(after(request, first), tokens=request.tokens + 50))
        assert (first.usage.input, second.usage.input < 100, len(server.requests)) == (tokens, True, 2)
        # As after a resume: this client has never seen the whole count.
        assert open_model(server.settings(name)).reply(request).stop == "tools"


def test_a_cut_that_cannot_be_tested_is_an_error_and_never_a_score():
    request = text_request(["the " * 5000], tokens=5000)
    with Server(window=4096, cuts_silently=True, faults=[None, "500"]) as server, pytest.raises(ModelError):
        open_model(server.settings(max_retries=0)).reply(request)
