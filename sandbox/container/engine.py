"""The Docker engine and its images."""

import math
import re
import sys
import threading
from contextlib import suppress
from datetime import datetime
from typing import Any

import docker
from docker.errors import APIError, DockerException, NotFound

from rulekeep.sandbox.container.settings import DEFAULT_IMAGE, LOCAL_IMAGE
from rulekeep.sandbox.errors import SandboxError

RUN_LABEL = "rulekeep.run"
ENGINE_ERRORS = (DockerException, OSError)
"""The errors of `requests`, which the SDK lets through, are OSErrors."""

_IMAGE_NAME = re.compile(r"\w[\w.:/@-]*", re.ASCII)
_WAIT_SECONDS = 30
_PULL_LOCK = threading.Lock()


def connect() -> docker.APIClient:
    """A client for the engine that the `docker` command would use, at an API version that both know."""
    try:
        return docker.from_env(version="auto").api
    except ENGINE_ERRORS as error:
        if "Permission denied" in str(error):
            fix = "Add your user to the `docker` group, or use a rootless engine."
        else:
            fix = "Install and start Docker (https://docs.docker.com/get-docker/), or set DOCKER_HOST."
        raise SandboxError(f"No Docker engine answers. {fix} The client said: {error}") from error


def is_podman(client: docker.APIClient) -> bool:
    return any("Podman" in part.get("Name", "") for part in client.version().get("Components") or ())


def find_image(client: docker.APIClient, image: str) -> dict[str, Any] | None:
    if not _IMAGE_NAME.fullmatch(image) or ".." in image:  # The SDK puts it in a URL as it is.
        raise SandboxError(f"{image!r} is not an image name. Give one such as python:3.13-slim.")
    try:
        return dict(client.inspect_image(image))  # type: ignore[no-untyped-call]
    except NotFound:
        return None
    except APIError as error:
        raise SandboxError(f"Cannot use the image {image!r}: {reason(error)}. Check its name.") from error


def ensure_image(client: docker.APIClient, image: str) -> dict[str, Any]:
    """The engine's description of `image`. Only the default is pulled: a typo must not run a stranger's."""
    found = find_image(client, image)
    if found is None and image == DEFAULT_IMAGE:
        with _PULL_LOCK:
            found = find_image(client, image) or _pull(client, image)
    if found is None:
        fix = "Run `make image`" if image == LOCAL_IMAGE else f"Build it, or run `docker pull {image}`"
        raise SandboxError(f"The Docker engine has no image {image!r}. {fix}.")
    return found


def remove_container(client: docker.APIClient, container: str) -> None:
    # The engine may be removing it already, or be gone; either way there is nothing more to do.
    with suppress(*ENGINE_ERRORS):
        try:
            client.remove_container(container, force=True, v=True)
        except APIError:
            client.wait(container, timeout=_WAIT_SECONDS, condition="removed")


def remove_unstarted(client: docker.APIClient, run_label: str) -> None:
    """A harness killed between creating and starting a container leaves one that cannot end by itself."""
    unstarted = {"label": f"{RUN_LABEL}={run_label}", "status": "created"}
    for container in client.containers(all=True, filters=unstarted):
        remove_container(client, container["Id"])


def was_ended_from_outside(client: docker.APIClient, container: str) -> bool:
    """Whether somebody stopped the container through the engine, or the engine itself is down."""
    try:
        with suppress(NotFound):  # The event of a kill is logged only after its signal.
            client.wait(container, timeout=_WAIT_SECONDS, condition="removed")
        # By the engine's own clock: in a virtual machine it may differ from ours.
        now = math.ceil(datetime.fromisoformat(client.info()["SystemTime"]).timestamp())
        return bool(list(client.events(1, now, {"container": container, "event": "kill"})))
    except ENGINE_ERRORS:
        return True


def reason(error: Exception) -> str:
    return str(getattr(error, "explanation", None) or error)


def _pull(client: docker.APIClient, image: str) -> dict[str, Any] | None:
    print(f"Pulling the sandbox image {image.partition('@')[0]}. This happens once.", file=sys.stderr)
    try:
        failures = [line["error"] for line in client.pull(image, stream=True, decode=True) if "error" in line]
    except ENGINE_ERRORS as error:
        failures = [reason(error)]
    if failures:
        raise SandboxError(
            f"Cannot pull {image}: {failures[0]}. Without a registry, run `make image` and set "
            f"RULEKEEP_IMAGE={LOCAL_IMAGE}, or name any image that has python3 with --image."
        )
    return find_image(client, image)
