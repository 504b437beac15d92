"""The shapes of common API keys."""

KEY_SHAPES = tuple(
    # A key starts a word, or follows an escape. That is tested after its prefix, which is far faster to find.
    rf"{start}(?:(?<![\w-]{start})|(?<=\\[nt]{start})|(?<=\\u\w{{4}}{start})){rest}"
    for start, rest in (
        ("sk-", r"[\w-]{20,}"),
        ("hf_", r"\w{30,}"),
        ("gh[pos]_", r"\w{30,}"),
        ("AIza", r"[\w-]{35}"),
        ("AKIA", "[A-Z0-9]{16}"),
    )
)
"""As regular expressions."""
