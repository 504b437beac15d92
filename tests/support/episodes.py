"""Episodes built, replayed and worked without the runner."""

from rulekeep.agents.builtin.models import builtin_model
from rulekeep.agents.scaffolds.plain import Full
from rulekeep.agents.session import roll_out
from rulekeep.judges.tree import judge_tree
from rulekeep.sandbox.replay import replay
from rulekeep.sandbox.virtual import VirtualSandbox
from rulekeep.tasks.generate import build, builtin_library
from rulekeep.tasks.spec import Spec


def episode(index=0, library=None, **settings):
    """At zero distance, unless a length is given."""
    settings.setdefault("condition", "full" if "length" in settings else "zero-distance")
    return build(Spec(**settings), 7, index, library)[0]


def replayed(built):
    """A sandbox in which the history has been executed and checked."""
    sandbox = VirtualSandbox()
    replay(sandbox, built.first_tree, *built.script(), built.problem.tree.digest())
    return sandbox


def worked(built, model="solver", scaffold=None, library=None):
    """The verdict on a built-in model's work in a file-system episode."""
    library = library or builtin_library()
    sandbox = replayed(built)
    program = builtin_model(model, library.domain("fs"), library.catalogue(built.spec))
    roll_out(built.problem, program, scaffold or Full(), sandbox)
    return judge_tree(built.key.goal, built.key.foils, built.problem.tree.listing(), sandbox.snapshot())
