"""The image and the limits of an episode's container."""

import os

from pydantic import BaseModel, ConfigDict, Field

DEFAULT_IMAGE = (
    "python:3.12.12-slim-bookworm@sha256:593bd06efe90efa80dc4eee3948be7c0fde4134606dd40d8dd8dbcade98e669c"
)
LOCAL_IMAGE = "rulekeep-sandbox:local"
"""What `make image` builds."""


class ContainerSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    image: str = Field(
        default_factory=lambda: os.environ.get("RULEKEEP_IMAGE") or DEFAULT_IMAGE, min_length=1
    )
    """Any Linux image with `python3`, 3.8 or later, on its PATH."""
    memory_mb: int = Field(default=1024, ge=64)
    """The writable folders live in memory too, so the container's limit is this plus their sizes."""
    disk_mb: int = Field(default=128, ge=1)
    """For each writable folder: the workspace, /tmp and the agent's home."""
    processes: int = Field(default=128, ge=8)
    """Threads count too."""
    cpus: float = Field(default=1, ge=0.01, allow_inf_nan=False)
    command_seconds: float = Field(default=60, gt=0, le=86_400)
    """For one call of the shell tool."""
    lifetime_seconds: float = Field(default=6 * 3600, gt=0, le=7 * 86_400)
    """The container ends by itself after this long, whatever has become of the harness."""
