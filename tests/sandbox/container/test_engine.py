"""Getting an image, against a client that stands in for the engine and its registry."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from docker.errors import APIError, NotFound

from rulekeep.sandbox.container.engine import ensure_image
from rulekeep.sandbox.container.settings import DEFAULT_IMAGE, LOCAL_IMAGE, ContainerSettings
from rulekeep.sandbox.errors import SandboxError


class Client:
    def __init__(self, progress=({"status": "Downloading"},)):
        self.progress, self.pulled = progress, []

    def inspect_image(self, image):
        if image not in self.pulled:
            raise NotFound("no such image")
        return {"Id": "sha256:1"}

    def pull(self, image, stream, decode):
        if isinstance(self.progress, Exception):
            raise self.progress
        yield from self.progress
        self.pulled.append(image)


def test_the_default_is_pulled_once_however_many_ask(capsys):
    client = Client()
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(ensure_image, [client] * 8, [DEFAULT_IMAGE] * 8)) == [{"Id": "sha256:1"}] * 8
    assert client.pulled == [DEFAULT_IMAGE]
    assert capsys.readouterr().err.count("Pulling") == 1


@pytest.mark.parametrize("progress", [[{"error": "no route"}], APIError("500", explanation="no route")])
def test_a_failed_pull_names_the_offline_build(progress):
    with pytest.raises(SandboxError, match=r"no route\. Without a registry, run `make image`"):
        ensure_image(Client(progress), DEFAULT_IMAGE)


@pytest.mark.parametrize(
    ("image", "fix"),
    [
        (LOCAL_IMAGE, "make image"),
        ("my/agent:1", "docker pull my/agent:1"),
        ("two words", "not an image name"),
    ],
)
def test_no_other_image_is_pulled(image, fix):
    client = Client()
    with pytest.raises(SandboxError, match=fix):
        ensure_image(client, image)
    assert client.pulled == []


def test_the_environment_names_the_default_image(monkeypatch):
    monkeypatch.setenv("RULEKEEP_IMAGE", "mine")
    assert ContainerSettings().image == "mine"
    monkeypatch.delenv("RULEKEEP_IMAGE")
    assert ContainerSettings().image == DEFAULT_IMAGE
