"""The container's end of the relay: HTTP on its loopback, passed to the harness. Standard library only."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from rulekeep.sandbox.container.commands import Clock
from rulekeep.sandbox.limits import MAX_REQUEST_BYTES, to_text


class Line:
    """One run of a program. Its requests go to the harness one at a time."""

    def __init__(self, exchange: Callable[[Any], Any], clock: Clock) -> None:
        self._exchange = exchange
        self._clock = clock
        self._lock = threading.Lock()
        self._is_open = True

    def forward(self, method: str, path: str, body: str) -> tuple[int, str, str] | None:
        """The harness's status, content type and body, or None when the program is to end."""
        with self._lock:
            if not self._is_open:
                return None
            with self._clock.paused():  # A slow provider is not the agent's fault.
                answer: tuple[int, str, str] | None = self._exchange({"request": [method, path, body]})
            if answer is None:
                self._is_open = False
                self._clock.stop()
            return answer

    def close(self) -> None:
        """Drop the requests that wait, which nobody would read, and let the one in flight finish."""
        self._is_open = False
        with self._lock:
            pass


class Listener(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128
    line: Line

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def forwarding(self, exchange: Callable[[Any], Any], clock: Clock) -> closing[Line]:
        self.line = Line(exchange, clock)
        return closing(self.line)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Listener

    def do_POST(self) -> None:
        line = self.server.line
        try:
            body = self._body()
        except ValueError as error:
            self.send_error(400, explain=str(error))
            return
        answer = line.forward(self.command, self.path, to_text(body))
        if answer is None:
            self.rfile.read()  # Stay silent until the program is ended, or it might act on an error.
            self.close_connection = True
            return
        status, content_type, text = answer
        data = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _body(self) -> bytes:
        if self.headers.get("Transfer-Encoding", "").lower() != "chunked":
            return self._read(int(self.headers.get("Content-Length", 0)), 0)
        body = bytearray()
        while True:
            size = int(self.rfile.readline(100).partition(b";")[0], 16)
            body += self._read(size, len(body))
            self.rfile.readline(100)
            if not size:
                return bytes(body)

    def _read(self, size: int, so_far: int) -> bytes:
        if not 0 <= size <= MAX_REQUEST_BYTES - so_far:
            raise ValueError(f"A request can hold at most {MAX_REQUEST_BYTES} bytes")
        return self.rfile.read(size)
