from collections import Counter

import pytest

import rulekeep
from rulekeep.budget.ledger import spent_in
from rulekeep.tasks.messages import Message
from support.ray_cluster import two_nodes
from support.runs import rows, start, verdicts, wait_until
from support.scripted import call
from support.server import Server

pytestmark = pytest.mark.extra("ray")

PLUGIN = """
import os
import time
from pathlib import Path

from rulekeep import Plugin
from rulekeep.agents.loop import work


class Probe:
    def run(self, session):
        work(session)
        if "RAY_RAYLET_PID" in os.environ and Path(NOTES, "hold").exists() and not on_head():
            Path(NOTES, "held").touch()
            time.sleep(600)


def on_head():
    import ray

    [here] = [n for n in ray.nodes() if n["NodeID"] == ray.get_runtime_context().get_node_id()]
    return "node:__internal_head__" in here["Resources"]


PLUGIN = Plugin(scaffolds={"probe": Probe})
"""


@pytest.fixture
def cluster():
    """Each test has its own, since one of them kills a node."""
    with two_nodes() as running:
        yield running


def on_ray(cluster, **settings):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    return start("run", "--executor=ray", "--concurrency=2", *flags, env=cluster.environment)


@pytest.mark.docker
def test_containers_run_on_the_cluster(cluster, tmp_path):
    process = on_ray(cluster, out=tmp_path, condition="zero-distance", samples=2, seed=1, sandbox="docker")
    output = process.communicate()[0]
    assert [(row["status"], row["sandbox"]) for row in rows(tmp_path)] == [("passed", "docker")] * 2, output


def test_replies_that_a_node_received_are_not_paid_for_again(cluster, tmp_path):
    looks = Message("assistant", "", (call("list_directory", path="."),))
    with Server(lambda request: looks, faults=[None, None, None, "quota"]) as server:
        settings = {"condition": "zero-distance", "samples": 1, "seed": 1, "max_turns": 5, "workers": 1}
        for status in (1, 0):
            process = on_ray(cluster, out=tmp_path, model="compat/local", base_url=server.url, **settings)
            output = process.communicate()[0]
            assert process.returncode == status, output
    assert (len(server.usages), rows(tmp_path)[-1]["reused_replies"]) == (5, 3)


def test_a_budget_a_resume_and_a_killed_node_leave_the_local_verdicts(cluster, tmp_path):
    plugin, out = tmp_path / "probe.py", tmp_path / "ray"
    plugin.write_text(f"NOTES = {str(tmp_path)!r}\n{PLUGIN}")
    grid = {"domain": "numeric", "condition": "zero-distance", "samples": 15, "seed": 1}
    arms = {"model": "builtin/solver,builtin/noop", "scaffold": "probe"}
    local = rulekeep.run(out=tmp_path / "local", plugins=[plugin], report=False, **grid, **arms)

    limit = spent_in(local.path).tokens // 4
    stopped = on_ray(cluster, out=out, plugin=plugin, max_tokens=limit, **grid, **arms)
    assert "Stopped at --max-tokens" in stopped.communicate()[0]
    assert stopped.returncode == 1 and rows(out) and spent_in(out).tokens <= limit

    (tmp_path / "hold").touch()
    resumed = on_ray(cluster, out=out)
    wait_until((tmp_path / "held").exists, resumed)
    cluster.kill_second_node()
    output = resumed.communicate()[0]
    assert resumed.returncode == 0, output
    assert Counter(row["status"] for row in rows(out)) == {"passed": 15, "failed": 15}
    for model in arms["model"].split(","):
        assert verdicts(out, model) == verdicts(local.path, model)
    assert spent_in(out).tokens > spent_in(local.path).tokens, "The attempt that was lost had been paid for."


def test_queries_on_other_nodes_share_one_memory(cluster, tmp_path):
    grid = {"domain": "numeric", "length": "6k", "samples": 1, "seed": 1, "queries": 3}
    process = on_ray(cluster, out=tmp_path, scaffold="summary:2k", **grid)
    output = process.communicate()[0]
    assert sorted("memory_tokens" in row for row in rows(tmp_path)) == [False, False, True], output
