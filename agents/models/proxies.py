"""Proxy variables: never used for this machine's own servers, and named when they may be the fault."""

import os
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit
from urllib.request import proxy_bypass

import httpx2

_VARIABLES = ("https_proxy", "http_proxy", "all_proxy", "no_proxy")


def http_client(sdk: Any, address: str | None) -> httpx2.Client | None:
    """None leaves it to the SDK, which obeys the variables."""
    if not _is_local(address):
        return None
    # The context still honours SSL_CERT_FILE. Building one is slow, so plain HTTP goes without.
    verify = httpx2.create_ssl_context() if str(address).startswith("https") else False
    client: httpx2.Client = sdk.DefaultHttpxClient(
        trust_env=False, verify=verify, follow_redirects=bool(verify)
    )
    return client


def variables_set() -> list[str]:
    return [name for name, value in os.environ.items() if value and name.lower() in _VARIABLES]


def advice(address: str) -> str:
    """For a host that cannot be reached. It gives no value, which may hold a password."""
    parts = urlsplit(address)
    used = [name for name in variables_set() if name.lower() in (f"{parts.scheme}_proxy", "all_proxy")]
    if not used or _is_local(address) or proxy_bypass(parts.hostname or ""):
        return ""
    return f"Calls go through the proxy in {used[0]}. To go round it, add {parts.hostname} to NO_PROXY."


def _is_local(address: str | None) -> bool:
    host = urlsplit(address or "").hostname or ""
    try:
        return ip_address(host).is_loopback or ip_address(host).is_unspecified
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
