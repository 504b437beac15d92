"""Single replies at half price, through Anthropic's and OpenAI's batch APIs."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TypeAlias

from rulekeep.agents.model import ModelError, Overflow, Reply, Request
from rulekeep.agents.models.connection import Connection
from rulekeep.agents.models.cuts import cut, fewest_tokens
from rulekeep.agents.models.failures import HostFailure
from rulekeep.agents.models.hosted import WIRES, made
from rulekeep.agents.models.settings import ModelSettings
from rulekeep.agents.models.wire import Json
from rulekeep.sandbox.errors import InputError
from rulekeep.tasks.record import Record

Outcome: TypeAlias = Reply | ModelError | Overflow


class Batch(Record):
    """The receipt for a batch that a host has accepted. Store it at once: it is all that `collect` needs."""

    format: int = 1
    id: str
    requests: dict[str, int]
    """The caller's key for each request, in order, with our count of its tokens."""


def open_batches(settings: ModelSettings) -> "Batches":
    if not settings.preset.batches:
        raise InputError(f"--batch needs an anthropic/ or openai/ model, and {settings.name} is neither.")
    return (_AnthropicBatches if settings.preset.protocol == "messages" else _OpenAIBatches)(settings)


class Batches(ABC):
    max_requests: int
    max_bytes: int

    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._wire = WIRES[settings.preset.protocol](settings)
        self._connection = Connection(settings)
        self._client = self._connection.client

    def submit(self, requests: Iterable[tuple[str, Request]]) -> Iterator[Batch]:
        """Send keyed requests in as few batches as the host allows, yielding each when it is accepted.

        After `Unconfirmed` the next batch may exist, and sending it again could pay twice.
        """
        lines: list[bytes] = []
        keys: dict[str, int] = {}
        size = 0
        for key, request in requests:
            if request.tools or key in keys:
                raise ValueError(f"A batch takes distinct keys and no tools, unlike the request {key!r}.")
            limit = self._settings.output_limit(request.max_output, request.tokens)
            body = self._wire.encode(replace(request, max_output=limit), stream=False)
            line = self._line(len(lines), body)
            if lines and (len(lines) == self.max_requests or size + len(line) > self.max_bytes):
                yield Batch(id=self._send(lines), requests=keys)
                lines, keys, size, line = [], {}, 0, self._line(0, body)
            lines.append(line)
            keys[key] = request.tokens
            size += len(line) + 1
        if lines:
            yield Batch(id=self._send(lines), requests=keys)

    @abstractmethod
    def poll(self, batch: Batch) -> bool:
        """Whether the batch has ended, for whatever reason."""

    def collect(self, batch: Batch) -> dict[str, Outcome]:
        """An outcome for every key of a batch that has ended. Collecting again costs nothing."""
        results, otherwise = self._connection.call(lambda: self._results(batch.id))
        return {
            key: self._outcome(results.get(f"r{number}", otherwise), tokens)
            for number, (key, tokens) in enumerate(batch.requests.items())
        }

    def _outcome(self, result: Json | HostFailure, tokens: int) -> Outcome:
        if isinstance(result, HostFailure):
            return self._connection.error(result)
        try:
            reply = made(self._wire.decode(result))
        except HostFailure as failure:
            return self._connection.error(failure)
        if 0 < reply.usage.input < fewest_tokens(self._settings, tokens):
            return cut(self._settings, tokens, reply.usage)
        return reply

    @abstractmethod
    def _line(self, number: int, body: bytes) -> bytes: ...

    @abstractmethod
    def _send(self, lines: list[bytes]) -> str: ...

    @abstractmethod
    def _results(self, batch_id: str) -> tuple[dict[str, Json | HostFailure], HostFailure]:
        """The result for each custom id, and the failure of any request that has none."""


class _AnthropicBatches(Batches):
    max_requests = 100_000
    max_bytes = 250_000_000

    def poll(self, batch: Batch) -> bool:
        found = self._connection.call(lambda: self._client.messages.batches.retrieve(batch.id))
        return bool(found.processing_status == "ended")

    def _line(self, number: int, body: bytes) -> bytes:
        return b'{"custom_id":"r%d","params":%b}' % (number, body)

    def _send(self, lines: list[bytes]) -> str:
        body = b'{"requests":[%b]}' % b",".join(lines)
        return self._connection.call(
            lambda: str(self._client.post("/v1/messages/batches", cast_to=object, content=body)["id"]),
            repeatable=False,
        )

    def _results(self, batch_id: str) -> tuple[dict[str, Json | HostFailure], HostFailure]:
        results: dict[str, Json | HostFailure] = {}
        for row in self._client.messages.batches.results(batch_id):
            result = row.result.to_dict(mode="json", warnings=False)
            failure = result.get("error") or f"the batch request is {result['type']}"
            results[row.custom_id] = result.get("message") or HostFailure(failure)
        return results, HostFailure("the batch holds no result for this request")


class _OpenAIBatches(Batches):
    max_requests = 50_000
    max_bytes = 195_000_000

    def poll(self, batch: Batch) -> bool:
        found = self._connection.call(lambda: self._client.batches.retrieve(batch.id))
        return found.status in ("completed", "failed", "expired", "cancelled")

    def _line(self, number: int, body: bytes) -> bytes:
        return b'{"custom_id":"r%d","method":"POST","url":"/v1/responses","body":%b}' % (number, body)

    def _send(self, lines: list[bytes]) -> str:
        client, content = self._client, b"\n".join(lines)
        file = self._connection.call(
            lambda: client.files.create(file=("rulekeep.jsonl", content), purpose="batch")
        )
        created = self._connection.call(
            lambda: client.batches.create(
                input_file_id=file.id, endpoint="/v1/responses", completion_window="24h"
            ),
            repeatable=False,
        )
        return str(created.id)

    def _results(self, batch_id: str) -> tuple[dict[str, Json | HostFailure], HostFailure]:
        batch = self._client.batches.retrieve(batch_id)
        results: dict[str, Json | HostFailure] = {}
        # An expired batch still has the replies that were made, and paid for, in time.
        for file_id in filter(None, (batch.output_file_id, batch.error_file_id)):
            for line in filter(None, self._client.files.content(file_id).content.splitlines()):
                row = json.loads(line)
                response = row.get("response") or {}
                status, body = response.get("status_code"), response.get("body")
                results[row["custom_id"]] = (
                    body if status == 200 and body else HostFailure(row.get("error") or body, status)
                )
        causes = "; ".join(str(error.message) for error in (batch.errors and batch.errors.data) or ())
        otherwise = HostFailure(f"the batch is {batch.status}, with no result for this request. {causes}")
        otherwise.kind, otherwise.advice = "rejected", ""  # One request's fault says nothing of the others.
        return results, otherwise
