"""`inspect eval rulekeep/episodes`. Inspect imports this for every task, ours or not, so it is light."""

from typing import Any

from inspect_ai import Task, task


@task
def episodes(suite: str | None = None, out: str | None = None, agent: str | None = None, **grid: Any) -> Task:
    """Infer a rule from examples, keep it through a long history, chain it and revise it.

    Args:
        suite: A named suite or a TOML file.
        out: A folder in which to write an ordinary rulekeep run as well.
        agent: A label for the solver, which keeps its results in `out` apart from those of others.
        **grid: The grid flags of `rulekeep run`, such as domain, task, length, samples and seed.
    """
    from rulekeep.adapters.inspect_task import make_task

    return make_task(suite, out, agent, grid)
