"""The one reader of text files that users wrote or downloaded."""

import codecs
from pathlib import Path

from rulekeep.sandbox.errors import InputError

MAX_BYTES = 50_000_000

# UTF-32 comes first, because its little-endian mark begins with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_ASCII = bytes(range(128))
_WESTERN_SHARE = 0.2


def read_text(path: str | Path, limit: int = MAX_BYTES) -> str:
    """The file's text with `\\n` line ends, whatever its encoding. `limit` is in bytes."""
    try:
        with open(path, "rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give the path of a text file.") from error
    if len(data) > limit:
        raise InputError(f"{path} is over the limit of {limit:,} bytes. Shorten or split it.")
    text = _decode(data)
    if text is None or "\0" in text:
        raise InputError(f"{path} is not text in any known encoding. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _decode(data: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return _attempt(data, encoding)
    if b"\0" not in data:
        if (text := _attempt(data, "utf-8")) is not None:
            return text
        # Detectors mistake a few accents in Western text for other code pages, so that case is settled here.
        western = len(data.translate(None, _ASCII)) < _WESTERN_SHARE * len(data)
        if western and (text := _attempt(data, "cp1252")) is not None:
            return text
    from charset_normalizer import from_bytes

    best = from_bytes(data).best()
    return None if best is None else str(best)


def _attempt(data: bytes, encoding: str) -> str | None:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError:
        return None
