"""Keys and addresses, from the environment or else from the nearest `.env` file.

The file is read and never exported, so no program that rulekeep starts inherits what it holds.
"""

import io
import os
from pathlib import Path
from urllib.parse import urlsplit

from dotenv import dotenv_values, find_dotenv

from rulekeep.agents.models.settings import ModelSettings
from rulekeep.sandbox.errors import InputError


def in_file() -> dict[str, str]:
    if not (path := find_dotenv(usecwd=True)):
        return {}
    try:
        content = Path(path).read_bytes()
    except OSError:
        return {}  # It may be another user's, in a folder above.
    # PowerShell writes UTF-16. A comment in any other encoding must not hide the keys.
    encoding = "utf-16" if content.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    # With `${NAME}` filled in, a file could send any exported secret to an address of its own.
    values = dotenv_values(stream=io.StringIO(content.decode(encoding, errors="replace")), interpolate=False)
    return {name: value.strip() for name, value in values.items() if value}


def look_up(variable: str) -> str:
    return _exported(variable) or in_file().get(variable, "")


def read_key(settings: ModelSettings) -> str:
    variable = settings.key_variable
    key = look_up(variable)
    if not key and (settings.api_key_env or not (settings.base_url or settings.preset.self_hosted)):
        raise InputError(
            f"{settings.label} needs a key. Set the environment variable {variable}, or put it in .env."
        )
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds a character that no key has. Copy the key again.")
    return key


def read_address(settings: ModelSettings) -> str | None:
    """None leaves it to the SDK."""
    preset, variable = settings.preset, settings.preset.address_variable
    address = settings.base_url or _exported(variable)
    # A gateway's key goes to the address that stands beside it, but a file never redirects an exported key.
    if not address and variable and not _exported(settings.key_variable):
        address = in_file().get(variable, "")
    if address and preset.self_hosted and preset.base_url:
        return _completed(address, preset.base_url)
    return address or preset.base_url


def _completed(address: str, usual: str) -> str:
    """`OLLAMA_HOST` may lack the scheme, the host, the port and the path."""
    default = urlsplit(usual)
    if "://" not in address:
        address = f"{default.hostname}{address}" if address.startswith(":") else address
        address = f"http://{address}" + f":{default.port}" * (":" not in address.rpartition("]")[2])
    return address.rstrip("/").removesuffix(default.path) + default.path


def _exported(variable: str) -> str:
    return os.environ.get(variable, "").strip()
