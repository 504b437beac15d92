"""The results and cases that the page carries, compressed, within a budget of bytes."""

import base64
import gzip
import zlib
from dataclasses import dataclass, field

from rulekeep.report.case import result_case
from rulekeep.report.export import flatten
from rulekeep.report.scores import counting
from rulekeep.sandbox.errors import InputError
from rulekeep.store.packing import encode
from rulekeep.store.reader import Run
from rulekeep.store.redaction import Redactor
from rulekeep.store.result import Result

_CHUNK = 100
_CHARACTERS = 400
_STEPS = 80
_GZIP = 31
_QUOTING = ("error", "failure_detail")
"""The fields of a record that quote a host or a program, and so may quote a key."""


@dataclass(frozen=True)
class Chunk:
    numbers: list[int]
    """The positions of its cases among the records."""
    data: str


@dataclass(frozen=True)
class Payload:
    """Each text is JSON, gzipped, in base 64. The page unpacks a chunk when one of its cases is opened."""

    records: str
    """A list of values for each result, then the names of the fields. A browser parses that fastest."""
    chunks: list[Chunk]


@dataclass
class _Shelf:
    """Cases of one priority."""

    redactor: Redactor
    chunks: list[Chunk] = field(default_factory=list)
    waiting: dict[int, object] = field(default_factory=dict)
    size: int = 0

    def add(self, number: int, case: object) -> None:
        self.waiting[number] = case
        if len(self.waiting) == _CHUNK:
            self.seal()

    def seal(self) -> None:
        if self.waiting:
            cases = self.redactor.stored(encode(self.waiting))
            data = _base64(gzip.compress(cases, compresslevel=4, mtime=0))
            self.chunks.append(Chunk(list(self.waiting), data))
            self.size += _size(self.chunks[-1])
            self.waiting = {}


def build_payload(run: Run, budget: int) -> Payload:
    """Every record, and as many cases as the budget leaves room for: first those that did not pass."""
    deflater = zlib.compressobj(wbits=_GZIP)
    packed = bytearray(deflater.compress(b"["))
    redactor = Redactor(run.manifest)
    failed, passed = _Shelf(redactor), _Shelf(redactor)
    names: dict[str, None] = {}
    for number, result in enumerate(counting(run)):
        record = flatten(run, result)
        record |= {name: redactor.plain(record[name]) for name in _QUOTING if record[name]}
        names |= dict.fromkeys(record)
        packed += deflater.compress(encode([record.get(name) for name in names]) + b",")
        shelf, ahead = (passed, failed.size) if result.status == "passed" else (failed, 0)
        if shelf.size + ahead < budget:
            shelf.add(number, _case(run, result))
    failed.seal()
    passed.seal()
    records = _base64(bytes(packed) + deflater.compress(encode(list(names)) + b"]") + deflater.flush())
    # However many records there are, some cases remain.
    room = max(budget - len(records), budget // 4)
    chunks = [chunk for chunk in failed.chunks + passed.chunks if (room := room - _size(chunk)) >= 0]
    return Payload(records, chunks)


def _case(run: Run, result: Result) -> object:
    try:
        return vars(result_case(run, result).clipped(_CHARACTERS, _STEPS))
    except InputError:
        return {"lost": True}


def _size(chunk: Chunk) -> int:
    return len(chunk.data) + len(str(chunk.numbers)) + 100


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
