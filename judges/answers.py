"""Finds the final answer in a reply."""

import re
from itertools import takewhile

from rulekeep.judges.values import LEAD_IN, MAX_LAYERS, WRAPPERS, read_paths

_MARKER = re.compile(r"【[\s*_]{0,6}(?:answer|答案)[\s*_]{0,6}】", re.IGNORECASE)
_MARKER_ROUND = re.compile(r"【answer[:\uff1a ]([^【】]*)】", re.IGNORECASE)
_MARKER_CLOSING = re.compile(rf"【/answer】|{_MARKER.pattern}\s*\Z", re.IGNORECASE)
_BOLD = re.compile(r"(?<![\w)])\*\*|\*\*(?!\d)")
"""Not the `**` of a power."""
_FENCE = re.compile(r"```\w*|\$\$|\\\[|\\\]|-{3,}|</?answer>")
_LOOSE_ITEM = re.compile(r"\n\n(?=(?!1\D)\d+[.)] )")
_MAX_ANSWER_CHARS = 100_000


def after_marker(reply: str) -> str | None:
    """What follows the last answer marker. Markup that opens before it and closes later is kept whole."""
    *earlier, rest = _MARKER.split(_with_plain_markers(reply))
    if not earlier:
        return None
    before, still_open = earlier[-1][-200:], ""
    if before.endswith("**") and len(_BOLD.findall(before.rpartition("\n")[2])) % 2 == 0:
        before = ""  # They close a heading.
    for _ in range(MAX_LAYERS):
        before = re.sub(r"(?<=\\[\[(]) +$", "", before)
        opener = next((mark for mark in WRAPPERS if before.endswith(mark)), None)
        if opener is None:
            break
        before, closer = before.removesuffix(opener), WRAPPERS[opener]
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
    kept = (line for line in lines if not (marked and LEAD_IN.fullmatch(line)))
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
    items = read_paths(text[:_MAX_ANSWER_CHARS])
    return len(items) == 1 and all(
        p == "deleted" or (" " not in p and re.search(r"[./]\w", p)) for p in items[0]
    )
