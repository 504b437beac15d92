"""The container's command: `python3 -c THIS LIFETIME`. Standard library only.

The image holds nothing of ours and its root is read-only, so the rest of the code arrives as the first
line of the standard input.
"""

import json
import os
import select
import sys
import threading
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType


class Sources:
    """An importer for modules that are held as text."""

    def __init__(self, texts: "dict[str, str]") -> None:
        self.texts = texts

    def find_spec(self, name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        return ModuleSpec(name, self, is_package=True) if name in self.texts else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        exec(compile(self.texts[module.__name__], module.__name__, "exec"), vars(module))


def end_with_harness(lifetime: float) -> None:
    """Exit when the harness hangs up or the time is over. The kernel then ends all other processes."""
    watch = select.poll()
    watch.register(0, select.POLLHUP)
    watch.poll(lifetime * 1000)
    os._exit(0)


def main() -> None:
    if sys.version_info < (3, 8):  # noqa: UP036 (this is the image's Python)
        sys.exit("python3 is older than 3.8")
    threading.Thread(target=end_with_harness, args=[float(sys.argv[1])], daemon=True).start()
    sys.meta_path.insert(0, Sources(json.loads(sys.stdin.buffer.readline())))
    import_module("rulekeep.sandbox.container.guest").serve()


if __name__ == "__main__":
    main()
