"""Skips what this machine lacks, with the reason. With RULEKEEP_TEST_ALL=1, as in CI, a lack is a failure."""

import gc
import os
import shutil
from functools import cache
from importlib.util import find_spec

import pytest
from hypothesis import settings

# The tests hold every SDK and a great many small objects, which the collector would keep going over.
gc.set_threshold(100_000, 50, 50)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@cache
def lacks_extra(*modules):
    # A folder such as tests/agents is found too, as a namespace package with no origin.
    missing = [module for module in modules if not getattr(find_spec(module), "origin", None)]
    return f"needs the optional package {', '.join(missing)}" if missing else None


@cache
def lacks_docker():
    import docker

    image = os.environ.get("RULEKEEP_IMAGE")
    if not image:
        return "needs Docker: run `make image`, then set RULEKEEP_IMAGE"
    try:
        docker.from_env(version="auto").images.get(image)
    except docker.errors.DockerException as error:
        return f"needs a Docker engine that holds {image}: {error}"
    return None


def lacks_browser():
    found = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    return lacks_extra("playwright") if found else "needs Chromium on PATH"


def lacks_weights():
    if not os.environ.get("RULEKEEP_TEST_WEIGHTS"):
        return "needs model weights: install the hf extra and set RULEKEEP_TEST_WEIGHTS=1 to download them"
    return lacks_extra("torch", "transformers")


def lacks_ollama():
    return None if os.environ.get("RULEKEEP_TEST_OLLAMA") else "needs Ollama: see .ci/ollama.sh"


def lacks_time():
    return None if os.environ.get("RULEKEEP_TEST_ALL") else "slow: runs in CI, with RULEKEEP_TEST_ALL=1"


NEEDS = {
    "slow": lacks_time,
    "ollama": lacks_ollama,
    "docker": lacks_docker,
    "browser": lacks_browser,
    "weights": lacks_weights,
    "extra": lacks_extra,
}


def pytest_runtest_setup(item):
    for marker in item.iter_markers():
        if marker.name in NEEDS and (reason := NEEDS[marker.name](*marker.args)):
            (pytest.fail if os.environ.get("RULEKEEP_TEST_ALL") else pytest.skip)(reason)
