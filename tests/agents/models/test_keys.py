"""Keys from `.env`, addresses, and proxy variables."""

import os

import pytest

import rulekeep
from rulekeep.agents.model import ModelError
from rulekeep.agents.models import proxies
from rulekeep.agents.models.keys import read_address, read_key
from rulekeep.agents.models.providers import open_model
from rulekeep.agents.models.settings import ModelSettings
from rulekeep.sandbox.errors import InputError
from rulekeep.store.redaction import Redactor
from support.conversation import tool_request
from support.runs import TINY
from support.server import PROTOCOLS, Server

KEY = "from-the-file-0123"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "below").mkdir()
    monkeypatch.chdir(tmp_path / "below")
    for name in (
        "COMPAT_API_KEY",
        "OPENAI_API_KEY",
        "OPENAI_BASE_URL",
        "OLLAMA_HOST",
        *proxies.variables_set(),
    ):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_key_is_read_from_the_nearest_file_and_the_environment_wins(tmp_path, monkeypatch, encoding):
    (tmp_path / ".env").write_bytes(f'COMPAT_API_KEY="{KEY}" # clé\r\nexport OTHER=1\r\n'.encode(encoding))
    with Server(key=KEY) as server:
        assert open_model(server.settings()).reply(tool_request()).stop == "end"
        monkeypatch.setenv("COMPAT_API_KEY", server_key := "exported")
        server.key = server_key
        assert open_model(server.settings()).reply(tool_request()).stop == "end"


def test_a_key_from_the_file_is_not_exported_or_stored_and_a_bundle_would_blank_it(tmp_path):
    (tmp_path / ".env").write_text(f"COMPAT_API_KEY={KEY}\n")
    with Server(key="another") as server:
        ended = rulekeep.run(model=server.settings(), out=tmp_path / "run", report=False, samples=1, **TINY)
    assert "provided: [key]" in ended.results()[0].error
    assert not any(KEY.encode() in path.read_bytes() for path in ended.path.rglob("*") if path.is_file())
    assert KEY not in os.environ.values()
    assert Redactor(ended.manifest).plain(f"It said {KEY}.") == "It said [redacted]."


def test_an_address_in_the_file_goes_with_its_key_but_never_redirects_an_exported_one(tmp_path, monkeypatch):
    (tmp_path / ".env").write_text(f"OPENAI_API_KEY={KEY}\nOPENAI_BASE_URL=http://127.0.0.1:1/v1\n")
    assert read_address(ModelSettings(name="openai/x")) == "http://127.0.0.1:1/v1"
    monkeypatch.setenv("OPENAI_API_KEY", "exported")
    assert read_address(ModelSettings(name="openai/x")) is None


def test_the_file_cannot_borrow_an_exported_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("OTHER_SECRET", KEY)
    (tmp_path / ".env").write_text("OPENAI_API_KEY=${OTHER_SECRET}\n")
    assert read_key(ModelSettings(name="openai/x")) == "${OTHER_SECRET}"


@pytest.mark.parametrize(
    ("host", "address"),
    [
        ("", "http://127.0.0.1:11434/v1"),
        ("localhost", "http://localhost:11434/v1"),
        (":7", "http://127.0.0.1:7/v1"),
        ("[::1]", "http://[::1]:11434/v1"),
        ("https://localhost/", "https://localhost/v1"),
    ],
)
def test_ollamas_address_is_read_as_ollama_reads_it(monkeypatch, host, address):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert read_address(ModelSettings(name="ollama/x")) == address


def test_ollamas_address_is_not_given_a_vendors_key():
    plan = rulekeep.plan(model="ollama/x,openai/gpt-6-sol", base_url="http://127.0.0.1:1", samples=1, **TINY)
    assert [model.base_url for model in plan.selection.suite.models] == ["http://127.0.0.1:1", None]
    assert plan.estimates()["ollama/x"].cost == 0


@pytest.mark.parametrize("name", PROTOCOLS)
@pytest.mark.parametrize("scheme", ["http", "socks5", "nonsense"])
def test_a_local_server_is_reached_whatever_the_proxy_variables_say(name, scheme, monkeypatch):
    with Server() as server, Server() as proxy:
        for variable in ("HTTP_PROXY", "all_proxy"):
            monkeypatch.setenv(variable, proxy.url.replace("http", scheme).removesuffix("/v1"))
        assert open_model(server.settings(name)).reply(tool_request()).stop == "end"
    assert not proxy.requests


@pytest.mark.parametrize("name", PROTOCOLS)
def test_a_proxy_in_the_way_of_another_host_is_named_without_its_password(name, monkeypatch):
    monkeypatch.setattr(proxies, "_is_local", lambda address: False)
    with Server() as server, Server(faults=["502"]) as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url.removesuffix("/v1"))
        with pytest.raises(ModelError, match=r"proxy in HTTP_PROXY.*NO_PROXY"):
            open_model(server.settings(name, max_retries=0)).reply(tool_request())
        monkeypatch.setenv("HTTP_PROXY", "nonsense://me:secret@127.0.0.1:1")
        with pytest.raises(InputError, match="HTTP_PROXY") as raised:
            open_model(server.settings(name))
    assert "secret" not in str(raised.value)
