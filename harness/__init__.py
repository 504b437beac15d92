"""rulekeep tests whether models and agents can infer a rule, keep it, chain it and revise it.

`__init__.pyi` lists the public names. Each is imported when first used, so that `rulekeep --help` is instant.
"""

import lazy_loader

from rulekeep import compat

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
compat.install()
