"""Reads a final answer as a value: a number, a string, a set, a name or a list of paths."""

import re
from collections.abc import Callable, Hashable, Iterator
from decimal import Decimal
from functools import lru_cache

from rulekeep.judges.typesetting import COMMANDS, as_shown

LEAD_IN = re.compile(
    r"\A[#*_\s]*(?:\[answer\]:?|(?:(?:so|thus|therefore|and),? )?(?:the )?(?:final )?(?:answer|result)\**"
    r"(?:(?: of .{1,200}?)? is\b:?|:|\Z))(?:\*\*(?=\s|\Z))?|\A(?:#+|[>→⇒])\s"
    r"|\A[#*_\s]*(?:(?:所以|因此|故)[,\uff0c]?)?(?:最终|最終|正确)?的?(?:答案|结果|結果|答え|정답|답)\**"
    r"(?:[是为為は은][:\uff1a]?|[:\uff1a])(?:\*\*(?=\s|\Z))?",
    re.IGNORECASE,
)
_REASON = re.compile(r"(?<=\S)\s(?:since|because)\s")
_OPENING = re.compile(r"\A(?:so|thus|therefore|hence|then|now|and),? ", re.IGNORECASE)
_REMARK = re.compile(r"\s(?:\((?:[^()]|\([^()]*\))*\)|[✅✓✔∎]\ufe0f?)\Z")
_HEDGE = re.compile(
    r"\b(?:or|maybe|perhaps|possibly|alternatively|otherwise|unless)\b|\(and\b|或|可能|也许"
    r"|\b(?:(?:could|may|might) (?:\w+ )?be|actually) (?:\{[^{}]*\}\)?|\S+) ?\Z",
    re.IGNORECASE,
)
_AFTERTHOUGHT = re.compile(r"[.!] |[;?]|\b(?:but|wait|if|however)\b", re.IGNORECASE)
_ARGUMENTS = re.compile(r"(?<=\w)\([^()]*\)")
_ITEM_NOTE = re.compile(r" \((?:stays|unchanged|moved|renamed|copied)\)", re.IGNORECASE)
_BULLET = re.compile(r"(?:[-*>•]|\d+[.)])\s+")

WRAPPERS = {
    **{mark: mark for mark in ("*", "_", "`", "$", '"', "'")},
    **{f"\\{command}{{": "}" for command in COMMANDS},
    **{f"<{tag}>": f"</{tag}>" for tag in ("b", "strong", "code", "answer")},
    "「": "」",
    "『": "』",
    "\\(": "\\)",
    "\\[": "\\]",
    "\u201c": "\u201d",
    "\u2018": "\u2019",
}
_BRACKETS = {"(": ")", "[": "]", "<": ">", "【": "】"}
MAX_LAYERS = 16
_MAX_READINGS = 64


def readings(answer: str, kind: str) -> Iterator[Hashable]:
    """The values that a written answer may stand for, the most literal first."""
    # Brackets can be the work of a string rule, so there they are part of the answer.
    wrappers = WRAPPERS if kind == "string" else WRAPPERS | _BRACKETS
    # `**Answer: 5**` and `**Answer:** **5**` come apart in different orders, so every order is tried.
    texts = [answer]
    for text in texts:
        if (value := _PARSERS[kind](text)) is not None:
            yield value
        for inner in (
            _peeled(text, wrappers),
            as_shown(text),  # `\[ab\]` is `ab` as displayed maths, or `[ab]` with its brackets escaped.
            LEAD_IN.sub("", text),
            _right_side(text),
            _before_remark(text),
            _before_reason(text),
            _tidied(text) if kind == "paths" else text,
            text.replace(", ", "; ") if kind == "paths" and not re.search(r"[;\n]", text) else text,
        ):
            if (inner := inner.strip()) and inner not in texts and len(texts) < _MAX_READINGS:
                texts.append(inner)


@lru_cache(maxsize=1024)
def value_of(answer: str, kind: str) -> Hashable:
    """The value of an answer that the builder wrote. A long chain has a foil for each stage, read twice."""
    value = _PARSERS[kind](answer)
    return answer if value is None else value


def _peeled(text: str, wrappers: dict[str, str]) -> str:
    """The text with one layer of markup or punctuation less."""
    for opener, closer in wrappers.items():
        if text.startswith(opener) and text.endswith(closer):
            return text[len(opener) : -len(closer)]
    for ending in (".", "。", "です", "입니다"):
        if text.endswith(ending):
            return text.removesuffix(ending)
    return as_shown(text)


def _bare(text: str) -> str:
    text = text.strip()
    for _ in range(MAX_LAYERS):
        if (inner := _peeled(text, WRAPPERS).strip()) in ("", text):
            break
        text = inner
    return text


def _right_side(text: str) -> str:
    """`29` of `f(4, 7) = 29`, unless the left side hedges or denies, or the sum is an answer's reason."""
    left, equals, right = text.rpartition("=")
    words = _OPENING.sub("", _ARGUMENTS.sub("", left))  # A string's second argument can be "or".
    doubtful = _HEDGE.search(words) or _REASON.search(words) or re.search(r"\bnot\b|≠|[!<>]$", words)
    return right if equals and not doubtful else text


def _before_remark(text: str) -> str:
    """`29` of `29 (twice 4, plus 21)`, unless the remark hedges."""
    remark = _REMARK.search(text)
    hedged = remark and (_HEDGE.search(remark[0]) or "?" in remark[0])
    return text[: remark.start()] if remark and not hedged else text


def _before_reason(text: str) -> str:
    """`29` of `29, since a is even`, unless the reason hedges or more follows it."""
    answer, *reasons = _REASON.split(text)
    doubtful = any(_HEDGE.search(reason) or _AFTERTHOUGHT.search(reason) for reason in reasons)
    return answer.removesuffix(",") if reasons and not doubtful else text


def _number(text: str) -> Decimal | None:
    text = text.replace("\u2212", "-").replace("{,}", ",")
    if re.fullmatch(r"[-+]?(?:\d+|\d{1,3}(?:,\d{3})+)(?:\.\d+)?", text):
        return Decimal(text.replace(",", ""))
    return None


def _set(text: str) -> frozenset[str] | None:
    text = text.replace("\u2212", "-")
    if text.replace(" ", "") in ("{}", "∅", "\\emptyset", "\\varnothing"):
        return frozenset()
    if text.startswith("{") and text.endswith("}"):
        text = text[1:-1]
    members = [_unpadded(_bare(member)) for member in re.split("[,、]", text)]
    return frozenset(members) if all(re.fullmatch(r"-?\w[\w.-]*", member) for member in members) else None


def _unpadded(member: str) -> str:
    return (member.lstrip("0") or "0") if member.isdigit() else member


def read_paths(text: str) -> tuple[frozenset[str], ...]:
    """For each file in turn, the places where it ends up."""
    # In `**a.txt;**` the semicolon lies inside the markup.
    items = map(str.strip, re.split(r"\n|;(?![`*]{1,3}$)", text, flags=re.MULTILINE))
    bare = (_BULLET.sub("", item, count=1) if _BULLET.match(item) else item for item in items if item)
    return tuple(frozenset(map(_path, _copies(item.replace(";", "")))) for item in bare)


def as_one_item(items: Hashable) -> Hashable:
    """Paths in any order, however they are parted. A line may end with the plus that leads to the next."""
    if not isinstance(items, tuple):
        return items
    return (frozenset(_path(path.removesuffix(" +")) for item in items for path in item),)


def _tidied(paths: str) -> str:
    """With a space either side of each plus, and no note such as `(stays)` after an item."""
    return " + ".join(map(str.strip, _ITEM_NOTE.sub("", paths).split("+")))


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
    "paths": read_paths,
    "name": lambda text: " ".join(text.casefold().split()),
}
