"""Plotly's script, as the page carries it. A bundle of another form is left as it is, and is only slower."""

import re
from importlib.resources import files

_REGISTRATION = re.compile(r"\.register\(\[((?:[\w$]+\(\),){30,}[\w$]+\(\))\]\)")
_BODY = '"use strict";var Plotly=(()=>{'
_ENDING = "window.Plotly = Plotly;\nreturn Plotly;\n}));"


def plotly_script() -> str:
    script = files("plotly").joinpath("package_data/plotly.min.js").read_text(encoding="utf-8")
    return _unwrapped(_deferred(script))


def _deferred(script: str) -> str:
    """The bundle starts some fifty kinds of chart. `charts.js` starts the few that we draw instead."""
    deferred, count = _REGISTRATION.subn(lambda found: f".deferred=[{found[1].replace('()', '')}]", script)
    return deferred if count == 1 else script


def _unwrapped(script: str) -> str:
    """A browser parses all 4.7 MB once more for each arrow function round them."""
    wrapper, found, body = script.rstrip().partition(_BODY)
    if not (found and body.endswith(_ENDING)):
        return script
    licence = "".join(wrapper.partition("*/")[:2])
    return f'{licence}\n"use strict";var Plotly=(function(){{{body.removesuffix(_ENDING)}'
