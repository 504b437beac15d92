"""Retries, fast stops and keys."""

import socket
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import repeat

import pytest

from rulekeep.agents.model import FatalModelError, ModelError
from rulekeep.agents.models.connection import Connection
from rulekeep.agents.models.providers import open_model
from rulekeep.agents.models.settings import ModelSettings
from rulekeep.sandbox.errors import InputError
from rulekeep.tasks.messages import Message
from support.conversation import Recorder, move, tool_request
from support.dialects import Refused
from support.server import PASSING_FAULTS, PROTOCOLS, Server, random_faults

every_protocol = pytest.mark.parametrize("name", PROTOCOLS)
KEY = "sk-test-0123456789"


@pytest.fixture
def waits(monkeypatch):
    asked = []
    monkeypatch.setattr(Connection, "_sleep", lambda _, seconds: asked.append(seconds))
    return asked


@every_protocol
def test_a_broken_attempt_is_tried_again_and_never_becomes_the_reply(name):
    faults = [fault for fault in PASSING_FAULTS if fault != "stall"]

    def numbered(request):
        return Message("assistant", f"attempt {len(server.requests)}", (move("x"),))

    with Server(numbered, faults=faults) as server:
        reply = open_model(server.settings(name, max_retries=len(faults))).reply(tool_request())
    assert reply.message.content == f"attempt {len(faults) + 1}"


@every_protocol
def test_a_stall_times_out(name):
    with Server(faults=["stall"]) as server:
        assert (
            open_model(server.settings(name, timeout=0.2, max_retries=50)).reply(tool_request()).stop == "end"
        )
    assert len(server.requests) > 1


@every_protocol
@pytest.mark.parametrize("fault", ["429", "cut"])
def test_endless_faults_end_in_an_error_that_spares_other_episodes(name, fault):
    with Server(faults=repeat(fault)) as server:
        model = open_model(server.settings(name, max_retries=3))
        with pytest.raises(ModelError, match="after 4 attempts") as raised:
            model.reply(tool_request())
        assert (raised.type, len(server.requests)) == (ModelError, 4)
        server.faults = iter(())
        assert model.reply(tool_request()).stop == "end"


@every_protocol
def test_waits_double_and_honour_retry_after(name, waits):
    slow = Refused("Slow down.", 429, "rate_limit_error", headers={"retry-after": "150"})
    throttled = []
    with Server(faults=["500", "500", slow, "529"]) as server:
        open_model(server.settings(name, retry_wait=1), lambda: throttled.append(True)).reply(tool_request())
    assert all(least <= wait <= least * 1.25 for wait, least in zip(waits, [1, 2, 150, 8], strict=True))
    assert len(throttled) == 2


def test_a_wait_of_hours_is_not_sat_out(waits):
    slow = Refused("Slow down.", 429, "rate_limit_error", headers={"retry-after": "7200"})
    with Server(faults=[slow]) as server, pytest.raises(ModelError, match="a wait of 7200 s"):
        open_model(server.settings()).reply(tool_request())
    assert waits == []


@every_protocol
@pytest.mark.parametrize(("fault", "advice"), [("401", "_API_KEY"), ("quota", "credit is spent")])
def test_a_bad_key_or_a_spent_quota_stops_the_model_at_once(name, fault, advice):
    with Server(faults=[fault]) as server:
        model = open_model(server.settings(name))
        for _ in range(2):
            with pytest.raises(FatalModelError, match=advice):
                model.reply(tool_request())
    assert len(server.requests) == 1


def test_a_stop_wakes_the_calls_that_are_waiting_to_retry():
    slow = Refused("Slow down.", 429, "rate_limit_error", headers={"retry-after": "120"})
    waiting = threading.Event()
    with Server(faults=[slow, "quota"]) as server, ThreadPoolExecutor() as pool:
        model = open_model(server.settings(), waiting.set)
        first = pool.submit(model.reply, tool_request())
        assert waiting.wait(60)
        with pytest.raises(FatalModelError):
            model.reply(tool_request())
        assert isinstance(first.exception(60), FatalModelError)


def test_an_address_where_nothing_listens_stops_the_model_soon(waits):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        port = ours.getsockname()[1]
    with pytest.raises(FatalModelError, match="Nothing answers at"):
        open_model(ModelSettings(name="compat/x", base_url=f"http://127.0.0.1:{port}/v1")).reply(
            tool_request()
        )
    assert len(waits) == 2


def test_an_address_without_v1_says_so():
    with Server() as server, pytest.raises(FatalModelError, match="ends in /v1"):
        open_model(server.settings(base_url=server.url.removesuffix("/v1"))).reply(tool_request())


@every_protocol
def test_one_client_serves_many_threads_through_faults(name):
    faults = random_faults(0.3, kinds=[fault for fault in PASSING_FAULTS if fault != "stall"])
    asks = [f"ask {number}" for number in range(24)]
    with Server(lambda r: r.messages[-1].content, faults=faults) as server, ThreadPoolExecutor(6) as pool:
        model = open_model(server.settings(name, max_retries=40))
        replies = list(pool.map(lambda ask: model.reply(tool_request(ask=ask)), asks))
    assert [reply.message.content for reply in replies] == asks
    assert server.injected


@every_protocol
def test_a_key_is_sent_to_its_host_and_appears_in_no_error(name, monkeypatch):
    monkeypatch.setenv("MY_KEY", f" {KEY}\r\n")
    with Server(key=KEY) as server:
        model = open_model(server.settings(name, api_key_env="MY_KEY"))
        assert model.reply(tool_request()).stop == "end"
        server.key = "another"
        with pytest.raises(FatalModelError, match=r"provided: \[key\].*MY_KEY") as raised:
            model.reply(tool_request())
    assert KEY not in "".join(traceback.format_exception(raised.value))


def test_openais_credentials_reach_no_other_host(monkeypatch):
    for variable in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(variable, KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Gateway: {KEY}\nauthorization: Bearer {KEY}")
    monkeypatch.setenv("DEEPSEEK_API_KEY", "deep")
    monkeypatch.delenv("COMPAT_API_KEY", raising=False)
    with Server() as server:
        for name in ("compat/x", "deepseek/x", "openai/x"):
            open_model(server.settings(name)).reply(tool_request())
    assert [KEY in str(received.headers) for received in server.requests] == [False, False, True]
    assert server.requests[1].headers["Authorization"] == "Bearer deep"


@pytest.mark.parametrize(
    ("value", "said"), [("", "Set the environment variable MY_KEY"), ("sk-…", "Copy the key")]
)
def test_a_missing_or_mangled_key_is_refused_before_any_call(monkeypatch, value, said):
    monkeypatch.setenv("MY_KEY", value)
    with Server() as server, pytest.raises(InputError, match=said):
        open_model(server.settings(api_key_env="MY_KEY"))


def test_a_host_that_counts_nothing_still_spends_the_budget(caplog):
    with Server(Recorder("word " * 100), count=lambda text: 0) as server:
        model = open_model(server.settings())
        replies = [model.reply(replace(tool_request(), tokens=3000)) for _ in range(2)]
    assert replies[1].usage[:2] == (3000, 128)
    assert caplog.text.count("reports no token counts") == 1


def test_a_call_that_the_server_left_as_text_gets_a_warning(caplog):
    with Server(Recorder('<tool_call>{"name": "list_directory"}</tool_call>')) as server:
        open_model(server.settings(tool_calls="prompted")).reply(tool_request())
        assert not caplog.text
        open_model(server.settings()).reply(tool_request())
    assert "--tool-calls prompted" in caplog.text


@pytest.mark.parametrize("name", PROTOCOLS)
@pytest.mark.parametrize("thinks", [True, False])
def test_thinking_that_was_asked_for_and_did_not_happen_gets_a_warning(name, thinks, caplog):
    with Server(thinking=thinks) as server:
        open_model(server.settings(name, thinking="high")).reply(tool_request())
    assert ("shows no reasoning" in caplog.text) != thinks
