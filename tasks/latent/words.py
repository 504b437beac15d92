"""Words as the latent domain compares them, its characters and its labels. Nothing here is an answer."""

import re
import unicodedata

QUESTION_LABEL = "Question: "
CHOICES_LABEL = "It is one of these: "

# No name lies inside another, or the `contains` metric would take one for the other.
CHARACTERS = tuple(
    """Adaeze Anselm Beatriz Bogdan Caspian Chiara Dagmar Darius Eleni Emeka Farida Fergus Giselle Gustavo
    Halima Henrik Imogen Ishaan Jamila Jasper Keiko Kwame Leandro Lucinda Malik Marisol Nadia Nikolai Odette
    Orlando Priya Quentin Rafael Rosalind Soraya Stellan Tamsin Thaddeus Ulrike Valentin Wanjiru Wendell
    Ximena Yolanda Yusuf Zainab Zoltan Tobias""".split()
)

FUNCTION_WORDS = frozenset(
    """a about after all an and any are as at be been by can did do does for from had has have he her his how
    i in is it its not of off on or out s she so some that the their they this to was were what when where
    which who whom whose with you""".split()
)

_WORD = re.compile(r"[^\W_]+")
_ACCENT = re.compile(r"[\u0300-\u036f]")


def words(text: str) -> list[str]:
    """The words of a text, in lower case and without accents."""
    if not text.isascii():
        text = _ACCENT.sub("", unicodedata.normalize("NFKD", text))
    return _WORD.findall(text.casefold())


def content_words(text: str) -> set[str]:
    return set(words(text)) - FUNCTION_WORDS


def bare_phrase(text: str) -> str:
    """The words of a keyword, without its article."""
    return re.sub(r"^(?:the|an?) ", "", " ".join(words(text)))
