"""What a reader sees once the LaTeX, Markdown escapes and HTML entities in an answer are typeset."""

import re

COMMANDS = ("boxed", "text", "textbf", "texttt", "mathbf", "mathrm", "mathtt")
"""LaTeX commands that change only the look of their argument."""

_STYLED = re.compile(rf"\\(?:{'|'.join(COMMANDS)})\{{((?:\\.|[^{{}}\\])*)\}}")
_SPACING = re.compile(r"\\[,;:! ]|(?<=,)~|\\(?:q?quad|left|right|[Bb]igg?[lr]?|displaystyle)\b")
_NAMES = {
    "{": ("lbrace",),
    "}": ("rbrace",),
    "[": ("lbrack",),
    "]": ("rbrack",),
    "<": ("langle", "lt", "textless"),
    ">": ("rangle", "gt", "textgreater"),
    "|": ("vert", "lvert", "rvert", "mid", "textbar"),
}
_MARKS = {name: mark for mark, names in _NAMES.items() for name in names}
_NAMED = re.compile(rf" ?\\({'|'.join(_MARKS)})(?![A-Za-z]) ?|&(lt|gt);")
_PADDED = re.compile(r" ?(\\[{}|]) ?")
_DISPLAYED = re.compile(r"\\\[(.*\\[a-z].*)\\\]")
"""With a command between them, these open and close displayed maths, and are no escaped brackets."""
_ESCAPE = re.compile(r"\\([-_{}#&%$*\[\]|<>@+/])")
_PLAIN = str.maketrans(
    dict.fromkeys((0x200B, 0xFEFF), "")
    | dict.fromkeys((0x00A0, 0x2009, 0x202F), " ")
    | dict.fromkeys((0x2010, 0x2011, 0x2013), "-")
    | {wide: chr(wide - 0xFEE0) for wide in range(0xFF01, 0xFF5F)}
)
"""Invisible characters, no-break spaces and hyphens, and the full-width forms that follow such a marker."""


def as_shown(text: str) -> str:
    if text.endswith("\\]") and (displayed := _DISPLAYED.fullmatch(text)):
        text = displayed[1]
    # Names come first, or `\langle\text{ab}` would become `\langleab`. Their marks stay escaped until last.
    text = _NAMED.sub(lambda found: "\\" + _MARKS[found[1] or found[2]], _SPACING.sub("", text))
    return _ESCAPE.sub(r"\1", _STYLED.sub(r"\1", _PADDED.sub(r"\1", text))).translate(_PLAIN)
