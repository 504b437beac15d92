"""The ways in which valid settings can still yield no episode."""

from rulekeep.sandbox.errors import InputError


class TooShort(InputError):
    """The evidence does not fit in the length that was asked for."""

    def __init__(self, length: int, minimum: int) -> None:
        super().__init__(length, minimum)
        self.length, self.minimum = length, minimum

    def __str__(self) -> str:
        return (
            f"A length of {self.length:,} tokens is too short: this episode needs at least {self.minimum:,}. "
            "Raise --length, or use --condition zero-distance."
        )


class SearchFailed(InputError):
    """A bounded search ended without meeting a guarantee."""

    def __init__(self, guarantee: str, cause: str) -> None:
        super().__init__(guarantee, cause)
        self.guarantee, self.cause = guarantee, cause

    def __str__(self) -> str:
        return (
            f"Cannot build an episode that keeps the guarantee {self.guarantee!r}: {self.cause}. "
            "Allow more families, or lower --depth, --edits or --complexity."
        )


class Unbuildable(SearchFailed):
    """No settings could help, since the fault is in a plug-in. The cause names its method."""

    def __init__(self, cause: str) -> None:
        super().__init__("determined", cause)
        self.args = (cause,)

    def __str__(self) -> str:
        return f"No episode can be built: {self.cause}."
