"""Short ways to drive a sandbox and to watch the engine."""

import json
import os
import time
from contextlib import closing
from io import BytesIO
from uuid import uuid4

from rulekeep.sandbox.container import engine
from rulekeep.sandbox.container.backend import DockerSandbox
from rulekeep.sandbox.container.settings import ContainerSettings
from rulekeep.sandbox.toolspecs import FILE_TOOLS, SHELL_TOOLS

EXAMPLE_IMAGE = "rulekeep-mini-swe-agent:local"


def use(sandbox, tool, /, **arguments):
    return sandbox.call(tool, json.dumps(arguments))


def sh(sandbox, command):
    return use(sandbox, "shell", command=command).output


def fresh_label():
    return f"test-{uuid4().hex}"


def container(label=None, tools=FILE_TOOLS + SHELL_TOOLS, **settings):
    return closing(DockerSandbox(ContainerSettings(**settings), label or fresh_label(), tools))


def containers_of(label):
    with engine.connect() as client:
        return client.containers(all=True, filters={"label": f"{engine.RUN_LABEL}={label}"})


def eventually(condition):
    """Wait for something that another process does. The limit only turns a hang into a failure."""
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return value


def derive_image(name, *lines):
    """The test image with more Dockerfile lines. Nothing is downloaded."""
    recipe = "\n".join([f"FROM {os.environ['RULEKEEP_IMAGE']}", *lines]).encode()
    with engine.connect() as client:
        log = list(client.build(fileobj=BytesIO(recipe), tag=name, rm=True, network_mode="none", decode=True))
    assert not any("error" in line for line in log), log
    return name
