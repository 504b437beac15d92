"""The built-in solver as a host's model, for whole runs over a real protocol."""

from rulekeep.agents.builtin.models import builtin_model
from rulekeep.agents.models.prompted import WritesPromptedCalls
from rulekeep.agents.models.text_history import ReadsTextHistory
from rulekeep.tasks.generate import builtin_library, resolve
from rulekeep.tasks.spec import Spec


def hosted_solver(**spec):
    """It reads every form of history and tool call."""
    library = builtin_library()
    cell = resolve(Spec(**{"condition": "zero-distance", **spec}), library)
    solver = builtin_model("solver", library.domains[cell.domain], library.catalogue(cell))
    return WritesPromptedCalls(ReadsTextHistory(solver))
