"""JSON lines to and from a container, over the one connection that is attached to it."""

import json
import struct
from contextlib import suppress
from typing import Any

_HEADER = struct.Struct(">BxxxL")
"""The engine's frame: which stream, and how many bytes follow."""
_STDOUT = 1
_KEPT_ERROR_BYTES = 2000


class Channel:
    """Raises EOFError when the container has ended, TimeoutError when it is silent, else OSError."""

    def __init__(self, attached: Any) -> None:
        self._attached = attached
        # Over a Unix socket or plain TCP the SDK hands out a read-only wrapper of the socket.
        self._socket = getattr(attached, "_sock", attached)
        self._received = bytearray()
        self._stderr = b""

    @property
    def stderr(self) -> str:
        return self._stderr.decode(errors="replace").strip()

    def exchange(self, message: object, seconds: float) -> Any:
        self._socket.settimeout(seconds)
        with suppress(ConnectionError):  # Read on: the container may have said why it ended.
            self._socket.sendall(json.dumps(message).encode() + b"\n")
        line = bytearray()
        while not line.endswith(b"\n"):
            stream, size = _HEADER.unpack(self._read(_HEADER.size))
            if stream == _STDOUT:
                line += self._read(size)
            else:
                self._stderr = (self._stderr + self._read(size))[-_KEPT_ERROR_BYTES:]
        return json.loads(line)

    def close(self) -> None:
        with suppress(AttributeError):  # The SDK parks the HTTP response here, and it holds the socket open.
            self._attached._response.close()
        self._attached.close()
        self._socket.close()

    def _read(self, size: int) -> bytes:
        while len(self._received) < size:
            chunk = self._socket.recv(1 << 18)
            if not chunk:
                raise EOFError
            self._received += chunk
        data = bytes(self._received[:size])
        del self._received[:size]
        return data
