"""Small runs, and models to put in them."""

import json
import subprocess
import sys
import time
from pathlib import Path

import rulekeep
from rulekeep.agents.builtin.models import builtin_model
from rulekeep.agents.model import Reply, Usage
from rulekeep.tasks.generate import builtin_library, resolve
from rulekeep.tasks.messages import Message
from rulekeep.tasks.seeds import label_hash
from rulekeep.tasks.spec import Spec

TINY = {"domain": "numeric", "condition": "zero-distance", "seed": 1, "workers": 1}
"""The cheapest episodes there are: one turn, and a few hundred tokens."""


def solver(domain="fs"):
    library = builtin_library()
    spec = resolve(Spec(domain=domain, condition="zero-distance"), library)
    return builtin_model("solver", library.domain(domain), library.catalogue(spec))


def fallible(domain="fs"):
    """The solver, but it gives up on a third of the requests, always the same ones."""
    model = solver(domain)

    def reply(request):
        asked = next(message.content for message in reversed(request.messages) if message.role == "user")
        gives_up = int(label_hash(asked.rstrip()[-80:]), 16) % 3 == 0
        return Reply(Message("assistant", "I do not know.")) if gives_up else model.reply(request)

    return reply


def says(text="【Answer】 none", usage=Usage(100, 10)):  # noqa: B008 (a tuple)
    return Reply(Message("assistant", text), usage)


def offering(**models):
    """A plug-in in which each of these Models is plugin/NAME."""
    return rulekeep.Plugin(models={name: lambda settings, one=one: one for name, one in models.items()})


def run_tiny(out, model=None, **settings):
    """A run of tiny episodes on a Model, or on whatever `settings` or the folder name."""
    if hasattr(model, "reply"):
        settings |= {"plugins": [offering(test=model)]}
        model = "plugin/test"
    return rulekeep.run(out=out, report=False, model=model, **TINY | settings)


def rows(folder):
    """The whole rows in a run's results file, superseded ones too."""
    path = Path(folder) / "results.jsonl"
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    return [json.loads(line) for line in lines]


def verdicts(folder, model=None):
    """Those of one model, whatever its label. In a run of several, name one."""
    results = [r for r in rulekeep.open_run(folder).results() if model in (None, r.model)]
    return {(r.episode, r.scaffold, r.trial): (r.status, r.credit, r.failure) for r in results}


def start(*arguments, **popen):
    """`rulekeep` in a process of its own."""
    command = [sys.executable, "-m", "rulekeep", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **popen)


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None, f"rulekeep ended early:\n{process.stdout.read()}"
        time.sleep(0.02)
