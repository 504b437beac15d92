"""The bounds of a workspace, the same on both backends. Standard library only: also runs in containers."""

MAX_ENTRIES = 10_000
"""Files and folders together."""
MAX_FILE_BYTES = 8_000_000
MAX_TOTAL_BYTES = 64_000_000
MAX_OUTPUT_BYTES = 100_000
"""Of one tool result, before the marker."""
MAX_NAME_BYTES = 255
MAX_PATH_BYTES = 1024
MAX_PATH_DEPTH = 64
MAX_COMMAND_BYTES = 100_000
"""Linux passes at most 128 KiB in one argument."""
MAX_REQUEST_BYTES = 64_000_000
"""Of one request from an agent program to its model."""

CUT_MARKER = f"[output cut to {MAX_OUTPUT_BYTES} bytes]"


def to_bytes(text: str) -> bytes:
    """The bytes behind a name that was read from a disk, valid UTF-8 or not."""
    return text.encode("utf-8", "surrogateescape")


def to_text(data: bytes) -> str:
    r"""Text that any encoder accepts: bytes that are not UTF-8 become `\xff`."""
    return data.decode("utf-8", "backslashreplace")


def capped(data: bytes) -> str:
    """`data` as a tool result. Whoever streams it need keep only one byte more than the limit."""
    if len(data) <= MAX_OUTPUT_BYTES:
        return to_text(data)
    end = MAX_OUTPUT_BYTES
    while end > MAX_OUTPUT_BYTES - 3 and data[end] & 0xC0 == 0x80:  # Never split a character.
        end -= 1
    return f"{to_text(data[:end])}\n{CUT_MARKER}"
