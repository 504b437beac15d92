"""The one reader of text files that users wrote or downloaded."""

from pathlib import Path

from rulekeep.sandbox.errors import InputError

MAX_BYTES = 50_000_000

# With every DOS, Mac and ISO code page on offer too, a lone accent or curly quote is often misread.
_ENCODINGS = (
    "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 utf-32-le utf-32-be "
    "cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256 cp866 cp874 koi8-r koi8-u "
    "iso8859-5 iso8859-6 iso8859-7 big5 cp932 cp949 euc-jp gb18030"
).split()


def read_text(path: str | Path, limit: int = MAX_BYTES) -> str:
    """The file's text with `\\n` line ends, whatever its encoding. `limit` is in bytes."""
    import chardet

    try:
        with open(path, "rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give the path of a text file.") from error
    if len(data) > limit:
        raise InputError(f"{path} is over the limit of {limit:,} bytes. Shorten or split it.")
    # It must see every byte, since a book's only accent may be on its last page.
    encoding = chardet.detect(
        data, max_bytes=limit, include_encodings=_ENCODINGS, prefer_superset=False, compat_names=False
    )["encoding"]
    try:
        text = data.decode(encoding or "utf-8")
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:
        raise InputError(f"{path} is not text in any known encoding. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")
