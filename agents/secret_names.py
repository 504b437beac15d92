"""Which settings and variables are secret, going by their names."""

import re

SECRET_WORDS = r"(?:key|token|secret|passw(?:or)?d|credentials?|auth(?:orization)?|cookie|headers)"
SECRET_NAME = re.compile(
    rf"(?:^|[-_.]|api){SECRET_WORDS}(?:$|[-_.]id$)|^(?:user|metadata|env)$", re.IGNORECASE
)
