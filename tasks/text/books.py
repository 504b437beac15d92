"""A user's folder of books, read into paragraphs of one line each."""

import re
import unicodedata
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path

from rulekeep.sandbox.errors import InputError
from rulekeep.tasks.text.textfile import read_text

MAX_BOOKS = 10_000
MAX_FOLDER_BYTES = 200_000_000
MIN_CHARACTERS = 1_000

_WIDEST_WRAP = 200
_HEADER_END = re.compile(
    r"^(?:\*{3} ?START OF TH(?:E|IS) PROJECT GUTENBERG[^*]{0,300}\*{3}|\*END\*? ?THE SMALL PRINT).*",
    re.I | re.M,
)
_FOOTER_START = re.compile(r"^(?:\*{3} ?)?END OF (?:TH(?:E|IS) )?PROJECT GUTENBERG", re.I | re.M)
_UNPRINTABLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\ufeff]")


def read_books(folder: str | Path) -> dict[str, str]:
    """File name -> text, for the `.txt` files directly in a folder, in order of name."""
    books = {path.name: text for path in _book_files(Path(folder)) if (text := unwrap(read_text(path)))}
    if sum(map(len, books.values())) < MIN_CHARACTERS:
        raise InputError(
            f"The haystack {folder} holds under {MIN_CHARACTERS:,} characters. Add books as .txt files."
        )
    return books


def books_digest(books: Mapping[str, str]) -> str:
    """A hash of the text alone, so a copy with another encoding or line end is the same haystack."""
    return sha256(b"".join(sha256(text.encode()).digest() for text in books.values())).hexdigest()


def unwrap(text: str) -> str:
    """A book without its Project Gutenberg header and licence, one paragraph a line."""
    if header := _HEADER_END.search(text):
        text = text[header.end() :]
    if footer := _FOOTER_START.search(text):
        text = text[: footer.start()]
    text = unicodedata.normalize("NFC", _UNPRINTABLE.sub("", text))
    paragraphs: list[str] = []
    for block in re.split(r"\n\s*\n", text):
        lines = block.split("\n")
        paragraphs += lines if max(map(len, lines)) > _WIDEST_WRAP else [block]
    return "\n".join(" ".join(words) for paragraph in paragraphs if (words := paragraph.split()))


def _book_files(folder: Path) -> list[Path]:
    try:
        entries = sorted(folder.iterdir(), key=lambda path: path.name)
    except OSError as error:
        raise InputError(
            f"Cannot read the haystack {folder}: {error.strerror}. Give a folder of .txt files."
        ) from error
    files = [p for p in entries if p.suffix.lower() == ".txt" and not p.name.startswith(".") and p.is_file()]
    if not files:
        raise InputError(f"The haystack {folder} holds no .txt files. Put the books directly in it.")
    if len(files) > MAX_BOOKS or sum(path.stat().st_size for path in files) > MAX_FOLDER_BYTES:
        raise InputError(
            f"The haystack {folder} is over the limit of {MAX_BOOKS:,} files or {MAX_FOLDER_BYTES:,} bytes. "
            "Use fewer books."
        )
    return files
