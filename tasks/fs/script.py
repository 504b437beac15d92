"""Words and names in any script."""

import re
from itertools import groupby
from unicodedata import category

_ASCII_WORD = re.compile("[a-z]+")
_PART = r"[A-Za-z0-9_][A-Za-z0-9_.,@=~()\[\]-]*(?: [A-Za-z0-9_(][A-Za-z0-9_.,@=~()\[\]-]*)*"
_PATH = re.compile(rf"(?:{_PART}/)*{_PART}")


def _is_letter(character: str) -> bool:
    # Many scripts write their vowels as marks, which `isalpha` and `\w` leave out.
    return category(character)[0] in "LM"


def words_in(text: str) -> list[str]:
    """The runs of letters, in lower case."""
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    return ["".join(run) for letters, run in groupby(text.lower(), _is_letter) if letters]


def is_phrase(text: str) -> bool:
    """Whether it is nothing but words, with one space between each and the next."""
    return bool(text) and " ".join(words_in(text)) == text.lower()


def is_plain(path: str) -> bool:
    """Safe on every disk, never hidden, and free of the separators that the text form uses."""
    if not path.isascii():
        path = "".join("a" if _is_letter(character) else character for character in path)
    return bool(_PATH.fullmatch(path))


def survives(old: str, new: str) -> bool:
    """Whether a change of case keeps the words. `ß` becomes `SS`, which is another word in lower case."""
    return old.lower() == new.lower()
