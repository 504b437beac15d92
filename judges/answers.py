"""Finds the final answer in a reply, and reads it as a value."""

import re
from collections.abc import Callable, Hashable, Iterator
from decimal import Decimal
from functools import lru_cache
from itertools import takewhile

from rulekeep.judges.typesetting import COMMANDS, as_shown

_THINKING = re.compile(r"<think(?:ing)?>.*?(?:</think(?:ing)?>|\Z)", re.DOTALL | re.IGNORECASE)
_THINKING_END = re.compile(r"</think(?:ing)?>", re.IGNORECASE)
_MARKER = re.compile(r"【[\s*_]{0,6}answer[\s*_]{0,6}】", re.IGNORECASE)
_MARKER_ROUND = re.compile(r"【answer[:\uff1a ]([^【】]*)】", re.IGNORECASE)
_MARKER_CLOSING = re.compile(rf"【/answer】|{_MARKER.pattern}\s*\Z", re.IGNORECASE)
_LEAD_IN = re.compile(
    r"\A[#*_\s]*(?:\[answer\]:?|(?:(?:so|thus|therefore|and),? )?(?:the )?(?:final )?(?:answer|result)\**"
    r"(?:(?: of .{1,200}?)? is\b:?|:|\Z))(?:\*\*(?=\s|\Z))?|\A(?:#+|[>→⇒])\s",
    re.IGNORECASE,
)
_REASON = re.compile(r"(?<=\S)\s(?:since|because)\s")
_REMARK = re.compile(rf"\s(?:\((?:[^()]|\([^()]*\))*\)|[✅✓✔∎]\ufe0f?)\Z|,?{_REASON.pattern}.*")
_HEDGE = re.compile(
    r"\b(?:or|maybe|perhaps|possibly|alternatively|otherwise|unless|(?:could|may|might) (?:\w+ )?be)\b"
    r"|\((?:and|actually)\b",
    re.IGNORECASE,
)
_ARGUMENTS = re.compile(r"(?<=\w)\([^()]*\)")
_FENCE = re.compile(r"```\w*|\$\$|\\\[|\\\]|-{3,}|</?answer>")
_LOOSE_ITEM = re.compile(r"\n\n(?=(?!1\D)\d+[.)] )")
_ITEM_NOTE = re.compile(r" \((?:stays|unchanged|moved|renamed|copied|copy|original)\)", re.IGNORECASE)
_BULLET = re.compile(r"(?:[-*>•]|\d+[.)])\s+")

_WRAPPERS = {
    **{mark: mark for mark in ("*", "_", "`", "$", '"', "'")},
    **{f"\\{command}{{": "}" for command in COMMANDS},
    **{f"<{tag}>": f"</{tag}>" for tag in ("b", "strong", "code", "answer")},
    "「": "」",
    "\\(": "\\)",
    "\\[": "\\]",
    "\u201c": "\u201d",
    "\u2018": "\u2019",
}
_BRACKETS = {"(": ")", "[": "]", "<": ">", "【": "】"}
_MAX_LAYERS = 16
_MAX_READINGS = 64
_MAX_ANSWER_CHARS = 100_000


def visible(reply: str) -> str:
    """A reply without the reasoning that some hosts leave in it. A chat template may hold the opening tag."""
    return _THINKING_END.split(_THINKING.sub("", reply))[-1].strip()


def after_marker(reply: str) -> str | None:
    """What follows the last answer marker. Markup that opens before it and closes later is kept whole."""
    *earlier, rest = _MARKER.split(_with_plain_markers(reply))
    if not earlier:
        return None
    before, still_open = earlier[-1][-200:], ""
    if before.endswith("**") and before.rpartition("\n")[2].count("**") % 2 == 0:
        before = ""  # They close a heading.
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


def _with_plain_markers(reply: str) -> str:
    """`【Answer: 5】` as `【Answer】5`, and no marker that only closes an answer."""
    return _MARKER_CLOSING.sub("", _MARKER_ROUND.sub(r"【Answer】\1", reply))


def final_answer(reply: str, kind: str) -> str:
    """The first line after the last marker, or with no marker the last line. Paths may take a line each."""
    marked = after_marker(reply)
    lines = map(str.strip, (_with_plain_markers(reply) if marked is None else marked).splitlines())
    kept = (line for line in lines if not (marked and _LEAD_IN.fullmatch(line)))
    text = "\n".join("" if _FENCE.fullmatch(line) else line for line in kept).strip()
    which = -1 if marked is None else 0
    block = text.split("\n")[which]
    if kind == "paths" and (";" not in block or block.rstrip("`*").endswith(";")):
        block = _list_of_paths(re.sub("\n{3,}", "\n\n", text), last=marked is None)
    return block.strip()[:_MAX_ANSWER_CHARS]


def _list_of_paths(text: str, last: bool) -> str:
    """The first or last paragraph or, where blank lines part its items, the first or last run of those."""
    order = -1 if last else 1
    paragraphs = _LOOSE_ITEM.sub("\n", text).split("\n\n")[::order]
    return "\n".join([*takewhile(_is_one_item, paragraphs)][::order]) or paragraphs[0]


def _is_one_item(text: str) -> bool:
    items = _paths(text[:_MAX_ANSWER_CHARS])
    return len(items) == 1 and all(
        p == "deleted" or (" " not in p and re.search(r"[./]\w", p)) for p in items[0]
    )


def readings(answer: str, kind: str) -> Iterator[Hashable]:
    """The values that a written answer may stand for, the most literal first."""
    # Brackets can be the work of a string rule, so there they are part of the answer.
    wrappers = _WRAPPERS if kind == "string" else _WRAPPERS | _BRACKETS
    # `**Answer: 5**` and `**Answer:** **5**` come apart in different orders, so every order is tried.
    texts = [answer]
    for text in texts:
        if (value := _PARSERS[kind](text)) is not None:
            yield value
        for inner in (
            _peeled(text, wrappers),
            as_shown(text),  # `\[ab\]` is `ab` as displayed maths, or `[ab]` with its brackets escaped.
            _LEAD_IN.sub("", text),
            _right_side(text),
            _before_remark(text),
            _tidied(text) if kind == "paths" else text,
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
    if text.endswith((".", "。")):
        return text[:-1]
    return as_shown(text)


def _bare(text: str) -> str:
    text = text.strip()
    for _ in range(_MAX_LAYERS):
        if (inner := _peeled(text, _WRAPPERS).strip()) in ("", text):
            break
        text = inner
    return text


def _right_side(text: str) -> str:
    """`29` of `f(4, 7) = 29`, unless the left side hedges or denies, or the sum is an answer's reason."""
    left, equals, right = text.rpartition("=")
    words = _ARGUMENTS.sub("", left)  # A string's second argument can be "or".
    doubtful = _HEDGE.search(words) or _REASON.search(words) or re.search(r"\bnot\b|≠|[!<>]$", words)
    return right if equals and not doubtful else text


def _before_remark(text: str) -> str:
    """`29` of `29 (twice 4, plus 21)` or of `29, since a is even`, unless the remark hedges."""
    remark = _REMARK.search(text)
    hedged = remark and (_HEDGE.search(remark[0]) or "?" in remark[0])
    return text[: remark.start()] if remark and not hedged else text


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
    members = [_unpadded(_bare(member)) for member in text.split(",")]
    return frozenset(members) if all(re.fullmatch(r"-?\w[\w.-]*", member) for member in members) else None


def _unpadded(member: str) -> str:
    return (member.lstrip("0") or "0") if member.isdigit() else member


def _paths(text: str) -> tuple[frozenset[str], ...]:
    """For each file in turn, the places where it ends up."""
    # In `**a.txt;**` the semicolon lies inside the markup.
    items = map(str.strip, re.split(r"\n|;(?![`*]{1,3}$)", text, flags=re.MULTILINE))
    bare = (_BULLET.sub("", item, count=1) if _BULLET.match(item) else item for item in items if item)
    return tuple(frozenset(map(_path, _copies(item.replace(";", "")))) for item in bare)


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
    "paths": _paths,
    "name": lambda text: " ".join(text.casefold().split()),
}
