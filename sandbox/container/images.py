"""Building an agent's image: its maker's npm packages, unpacked onto a base image."""

import json
import shutil
import subprocess
from collections.abc import Callable, Sequence
from importlib.resources import as_file, files
from pathlib import Path
from tempfile import TemporaryDirectory

import docker

from rulekeep.sandbox.container import engine
from rulekeep.sandbox.container.settings import DEFAULT_IMAGE, LOCAL_IMAGE
from rulekeep.sandbox.errors import InputError, SandboxError

FOLDER = "/opt/agent"
_ARCHITECTURES = {"x86_64": "x64", "amd64": "x64", "aarch64": "arm64", "arm64": "arm64"}
_BUILD_SECONDS = 1800


def find_base(client: docker.APIClient, base: str, say: Callable[[str], None]) -> str:
    """`base`, or the offline image if `base` is the default and no registry gives it."""
    if (
        base == DEFAULT_IMAGE
        and not engine.find_image(client, base)
        and engine.find_image(client, LOCAL_IMAGE)
    ):
        return LOCAL_IMAGE
    try:
        engine.ensure_image(client, base)
    except SandboxError:
        if base not in (DEFAULT_IMAGE, LOCAL_IMAGE):
            raise
        say(f"No registry gives a base image, so {LOCAL_IMAGE} is built from Debian's packages.")
        with as_file(files(__package__) / "build-image.sh") as script:
            _run(["sh", str(script), LOCAL_IMAGE], f"Cannot build {LOCAL_IMAGE}")
        return LOCAL_IMAGE
    return base


def build(client: docker.APIClient, image: str, base: str, packages: Sequence[str]) -> None:
    """Package N is unpacked under /opt/agent/N. Nothing of it runs, on the host or in the build.

    The user's own npm fetches it, so their registry, proxy and login apply.
    """
    if shutil.which("npm") is None:
        raise InputError("Building an agent's image needs npm, to fetch its package. Install Node.js.")
    engine.find_image(client, image)  # A bad name is refused before the download.
    machine = client.info()["Architecture"]
    recipe = [f"FROM {engine.ensure_image(client, base)['Id']}"]
    with TemporaryDirectory(prefix="rulekeep-image-") as folder:
        for number, package in enumerate(packages):
            name = package.replace("{arch}", _ARCHITECTURES.get(machine, machine))
            pack = ["npm", "pack", "--ignore-scripts", "--json", "--pack-destination", folder, "--", name]
            before = {*Path(folder).iterdir()}
            _run(pack, f"npm cannot fetch {name}")
            (archive,) = {*Path(folder).iterdir()} - before
            recipe.append(f"ADD {json.dumps([archive.name, f'{FOLDER}/{number}/'])}")
        Path(folder, "Dockerfile").write_text("\n".join(recipe), "utf-8")
        try:
            log = client.build(
                folder, image, rm=True, network_mode="none", timeout=_BUILD_SECONDS, decode=True
            )
            failures = [line["error"] for line in log if "error" in line]
        except engine.ENGINE_ERRORS as error:
            failures = [engine.reason(error)]
    if failures:
        raise SandboxError(f"Cannot build {image}: {failures[0]}")


def _run(command: Sequence[str], failure: str) -> None:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", stdin=subprocess.DEVNULL)
    if done.returncode:
        raise SandboxError(f"{failure}. It said:\n{done.stderr.strip()[-1000:]}")
