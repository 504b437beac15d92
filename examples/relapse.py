"""A capability: a rule is replaced, and then the old one comes back, again and again."""

from rulekeep import Dial, Plugin, Revision

RETURNS = Dial("returns", "How often an old rule comes back.", 1, maximum=9, axis="returns of an old rule")


class Relapse(Revision):
    """Follow a rule that keeps going back to an earlier version."""

    name = "relapse"
    dials = (RETURNS,)
    showing = "phase"

    def resolve(self, spec):
        return spec.model_copy(update={"edits": 2 * RETURNS.of(spec), "revision": "revert"})

    def checks(self, episode):
        returns = sum(evidence.change == "revert" for evidence in episode.key.evidence)
        yield "returns", None if returns == RETURNS.of(episode.spec) else f"a rule returns {returns} times"


PLUGIN = Plugin(capabilities=[Relapse()])
