"""What an episode's container is allowed, and the code that it is sent."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

import docker
from docker.types import LogConfig

from rulekeep.sandbox.container.engine import RUN_LABEL, is_podman
from rulekeep.sandbox.container.settings import ContainerSettings
from rulekeep.sandbox.limits import MAX_ENTRIES
from rulekeep.sandbox.paths import HOME, WORKSPACE

NOBODY = 65534
GUEST_MODULES = (
    *("disk", "filetools", "limits", "outputs", "paths", "snapshot", "workspace"),
    *("container.commands", "container.guest", "container.home", "container.listener"),
)
_WRITABLE = (WORKSPACE, HOME, "/tmp")
_CPU_PERIOD = 100_000


@cache
def guest_sources() -> dict[str, str]:
    """Module name -> source. The packages are left empty, so that they import nothing else."""
    packages = dict.fromkeys(("rulekeep", "rulekeep.sandbox", "rulekeep.sandbox.container"), "")
    return packages | {f"rulekeep.sandbox.{module}": _source(module) for module in GUEST_MODULES}


def create_container(
    client: docker.APIClient, image: Mapping[str, Any], settings: ContainerSettings, run_label: str
) -> str:
    podman, config = is_podman(client), image.get("Config") or {}
    memory = f"{settings.memory_mb + len(_WRITABLE) * settings.disk_mb}m"
    host = client.create_host_config(
        network_mode="none",
        read_only=True,
        cap_drop=["ALL"],
        security_opt=["no-new-privileges"],
        tmpfs=_mounts(image, settings, podman),
        mem_limit=memory,
        memswap_limit=memory,
        pids_limit=settings.processes,
        cpu_period=_CPU_PERIOD,
        cpu_quota=round(settings.cpus * _CPU_PERIOD),
        log_config=LogConfig(type="none"),
        init=False,
        auto_remove=True,
    )
    created = client.create_container(
        image["Id"],
        entrypoint=["python3", "-I", "-S", "-X", "utf8", "-c", _source("container.boot")],
        command=[str(settings.lifetime_seconds)],
        user=f"{NOBODY}:{NOBODY}",
        hostname="sandbox",
        working_dir="/",
        environment={"HOME": HOME},
        labels={RUN_LABEL: run_label},
        # Podman would set a timer even for this one.
        healthcheck={"test": ["NONE"]} if config.get("Healthcheck") or not podman else None,
        # An open standard input without `detach` is closed by the engine when the harness disconnects.
        stdin_open=True,
        # Proxy addresses from the user's Docker settings can hold passwords.
        use_config_proxy=False,
        host_config=host,
    )
    return str(created["Id"])


def _mounts(image: Mapping[str, Any], settings: ContainerSettings, podman: bool) -> dict[str, str]:
    # An image's own volumes would be folders on the host's disk, with no bound on their size.
    volumes = {path.rstrip("/"): "ro,size=4k" for path in (image.get("Config") or {}).get("Volumes") or ()}
    if podman:  # It makes these writable under a read-only root.
        volumes |= dict.fromkeys(("/run", "/var/tmp"), "ro,size=4k,notmpcopyup")
    # Podman refuses Docker's options. Its `U` gives the folder to the container's user.
    own = "U,notmpcopyup" if podman else f"uid={NOBODY},gid={NOBODY},nr_inodes={2 * MAX_ENTRIES}"
    return volumes | dict.fromkeys(_WRITABLE, f"rw,exec,size={settings.disk_mb}m,mode=755,{own}")


def _source(module: str) -> str:
    return files("rulekeep.sandbox").joinpath(module.replace(".", "/") + ".py").read_text("utf-8")
