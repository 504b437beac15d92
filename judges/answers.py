"""Finds the final answer in a reply, and reads it as a value."""

import re
from collections.abc import Callable, Hashable, Iterator
from decimal import Decimal

_THINKING = re.compile(r"<think(?:ing)?>.*?(?:</think(?:ing)?>|\Z)", re.DOTALL | re.IGNORECASE)
_THINKING_END = re.compile(r"</think(?:ing)?>", re.IGNORECASE)
_MARKER = re.compile(r"【[\s*_]{0,6}answer[\s*_]{0,6}】", re.IGNORECASE)
_LEAD_IN = re.compile(
    r"[#*_\s]*(?:\[answer\]:?|(?:(?:so|thus|therefore),? )?(?:the )?(?:final )?answer\**(?: is\b:?|:))"
    r"(?:\*\*(?=\s))?",
    re.IGNORECASE,
)
_FENCE = re.compile(r"```\w*|\$\$|\\\[|\\\]")
_BULLET = re.compile(r"(?:[-*>•]|\d+[.)])\s+")
_ESCAPE = re.compile(r"\\([_{}#&%$*\[\]])")
_LATEX_SPACE = re.compile(r"\\[,;:! ]|\\q?quad\b|\\left\b|\\right\b")

_COMMANDS = ("boxed", "text", "textbf", "texttt", "mathbf", "mathrm", "mathtt")
_WRAPPERS = {
    **{mark: mark for mark in ("*", "_", "`", "$", '"', "'")},
    **{f"\\{command}{{": "}" for command in _COMMANDS},
    "\\(": "\\)",
    "\\[": "\\]",
    "\u201c": "\u201d",
    "\u2018": "\u2019",
}
_BRACKETS = {"(": ")", "[": "]", "<": ">", "【": "】"}
_MAX_LAYERS = 16
_MAX_ANSWER_CHARS = 100_000


def visible(reply: str) -> str:
    """A reply without the reasoning that some hosts leave in it. A chat template may hold the opening tag."""
    return _THINKING_END.split(_THINKING.sub("", reply))[-1].strip()


def after_marker(reply: str) -> str | None:
    """What follows the last answer marker. Markup that opens before it and closes later is kept whole."""
    *earlier, rest = _MARKER.split(reply)
    if not earlier:
        return None
    before, still_open = earlier[-1][-200:], ""
    for _ in range(_MAX_LAYERS):
        before = re.sub(r"(?<=\\[\[(]) +$", "", before)
        opener = next((mark for mark in _WRAPPERS if before.endswith(mark)), None)
        if opener is None:
            break
        before, closer = before.removesuffix(opener), _WRAPPERS[opener]
        following = rest.lstrip(":\uff1a " if closer == "}" else ":\uff1a")
        if not still_open and following.startswith(closer):
            rest = following.removeprefix(closer)
        elif closer in rest:
            still_open = opener + still_open
    return still_open + rest.lstrip(":\uff1a").strip()


def final_answer(reply: str, kind: str) -> str:
    """The first line after the last marker, or with no marker the last line. Paths may take a line each."""
    marked = after_marker(reply)
    lines = [line.strip() for line in (reply if marked is None else marked).splitlines()]
    text = "\n".join(line for line in lines if not _FENCE.fullmatch(line)).strip()
    which = -1 if marked is None else 0
    block = text.split("\n")[which]
    if kind == "paths" and (";" not in block or block.endswith(";")):
        block = text.split("\n\n")[which]
    if lead_in := _LEAD_IN.match(block):
        block = block[lead_in.end() :]
    return block.strip()[:_MAX_ANSWER_CHARS]


def readings(answer: str, kind: str) -> Iterator[Hashable]:
    """The values that a written answer may stand for, the most literal first."""
    # Brackets can be the work of a string rule, so there they are part of the answer.
    wrappers = _WRAPPERS if kind == "string" else _WRAPPERS | _BRACKETS
    for layer in _layers(answer, wrappers):
        if (value := _PARSERS[kind](layer)) is not None:
            yield value


def value_of(answer: str, kind: str) -> Hashable:
    """The value of an answer that the builder wrote."""
    value = _PARSERS[kind](answer)
    return answer if value is None else value


def _layers(text: str, wrappers: dict[str, str]) -> Iterator[str]:
    """The text, then the text with one layer of markup or punctuation less, and so on."""
    for _ in range(_MAX_LAYERS):
        yield text
        inner = _peeled(text, wrappers).strip()
        if not inner or inner == text:
            return
        text = inner


def _peeled(text: str, wrappers: dict[str, str]) -> str:
    for opener, closer in wrappers.items():
        if text.startswith(opener) and text.endswith(closer):
            return text[len(opener) : -len(closer)]
    if text.endswith((".", "。")):
        return text[:-1]
    return _ESCAPE.sub(r"\1", _LATEX_SPACE.sub("", text))


def _bare(text: str) -> str:
    *_, innermost = _layers(text.strip(), _WRAPPERS)
    return innermost


def _right_side(text: str) -> str:
    """`29` of `f(4, 7) = 29`, unless the left side hedges or denies."""
    left, equals, right = text.rpartition("=")
    return _bare(right) if equals and not re.search(r"\b(?:or|not)\b|[!<>]$", left) else text


def _number(text: str) -> Decimal | None:
    text = _right_side(text).replace("\u2212", "-").replace("{,}", ",")
    if re.fullmatch(r"[-+]?(?:\d+|\d{1,3}(?:,\d{3})+)(?:\.\d+)?", text):
        return Decimal(text.replace(",", ""))
    return None


def _set(text: str) -> frozenset[str] | None:
    text = _right_side(text).replace("\u2212", "-")
    if text.replace(" ", "") in ("{}", "∅", "\\emptyset", "\\varnothing"):
        return frozenset()
    if text.startswith("{") and text.endswith("}"):
        text = text[1:-1]
    members = [_bare(member) for member in text.split(",")]
    return frozenset(members) if all(re.fullmatch(r"-?\w[\w.-]*", member) for member in members) else None


def _paths(text: str) -> tuple[frozenset[str], ...]:
    """For each file in turn, the places where it ends up."""
    lines = (_BULLET.sub("", line, count=1) if _BULLET.match(line) else line for line in text.splitlines())
    items = (item for line in lines for item in line.split(";") if item.strip())
    return tuple(frozenset(map(_path, _copies(item))) for item in items)


def _copies(item: str) -> list[str]:
    whole = _bare(item)
    # In "`a` + `b`" the outer marks look like a pair, but each belongs to one path.
    return (item if re.search(r"[`*\"'$] \+ ", item) else whole).split(" + ")


def _path(text: str) -> str:
    path = _bare(text).removeprefix("./")
    return "deleted" if path.lower() == "deleted" else path


_PARSERS: dict[str, Callable[[str], Hashable | None]] = {
    "number": _number,
    "string": str,
    "set": _set,
    "paths": _paths,
    "name": lambda text: " ".join(text.casefold().split()),
}
