"""Plotly's script, as the page carries it."""

import re
from importlib.resources import files

_REGISTRATION = re.compile(r"\.register\(\[((?:[\w$]+\(\),){30,}[\w$]+\(\))\]\)")


def plotly_script() -> str:
    """The installed bundle, with its kinds of chart left for `charts.js` to start, in `Plotly.deferred`.

    The bundle ends by starting some fifty kinds, maps and WebGL among them, which is a third of the time
    that the page takes to open. A bundle that ends in another way is left as it is, and is only slower.
    """
    script = files("plotly").joinpath("package_data/plotly.min.js").read_text(encoding="utf-8")
    deferred, count = _REGISTRATION.subn(lambda found: f".deferred=[{found[1].replace('()', '')}]", script)
    return deferred if count == 1 else script
