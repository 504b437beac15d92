"""A real Ray cluster of two nodes that talks to nothing but 127.0.0.1.

Each node has one CPU, and the second can be killed. The cluster lives in a
process of its own, which ends when its standard input closes.
"""

import os
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

QUIET = {
    # Otherwise Ray finds its own address by opening a socket towards a public DNS server.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "disabled",
    "RAY_DISABLE_IMPORT_WARNING": "1",
    "RAY_agent_register_timeout_ms": "300000",
    "RAY_worker_register_timeout_seconds": "300",
}


class Cluster(NamedTuple):
    environment: dict
    """For a process that is to use the cluster."""
    process: subprocess.Popen

    def kill_second_node(self):
        print("kill", file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "killed\n"


@contextmanager
def two_nodes():
    # Ray's sockets live here, and the path of a socket must be short.
    with tempfile.TemporaryDirectory(prefix="ray", dir="/tmp", ignore_cleanup_errors=True) as folder:
        environment = {**os.environ, **QUIET, "RAY_TMPDIR": folder}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, "-P", __file__], env=environment, **pipes) as process:
            address = process.stdout.readline().strip()
            assert address.startswith("127.0.0.1:"), f"The cluster did not start on loopback: {address!r}"
            yield Cluster(environment | {"RAY_ADDRESS": address}, process)


def _agent_ports():
    """A node that has to wait for its agents to choose their ports gives up too soon on a busy machine."""
    names = ("metrics_agent", "metrics_export", "runtime_env_agent")
    with ExitStack() as held:
        sockets = {name: held.enter_context(socket.create_server(("127.0.0.1", 0))) for name in names}
        return {f"{name}_port": one.getsockname()[1] for name, one in sockets.items()}


def _without_waiting(start_raylet):
    """It waits for this port even if it is given. -1 is Ray's word for a service that is not in use."""
    from ray._raylet import DASHBOARD_AGENT_LISTEN_PORT_NAME, persist_port

    def start(node, *arguments, **settings):
        persist_port(node._session_dir, node._node_id, DASHBOARD_AGENT_LISTEN_PORT_NAME, -1)
        return start_raylet(node, *arguments, **settings)

    return start


def serve():
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    from ray._private.node import Node
    from ray.cluster_utils import Cluster

    # The API server asks cloud metadata services where it runs, even with the dashboard and usage
    # statistics off. Tasks and actors do not need it.
    assert callable(Node.start_api_server)
    Node.start_api_server = lambda self, **settings: None
    Node.start_raylet = _without_waiting(Node.start_raylet)
    node = {"node_ip_address": "127.0.0.1", "num_cpus": 1, "num_gpus": 0, "resources": {"TPU": 0}}
    cluster = Cluster(enable_token_auth=False)
    try:
        cluster.add_node(**node, **_agent_ports(), include_dashboard=False, no_monitor=True)
        second = cluster.add_node(**node, **_agent_ports())
        print(cluster.address, file=answers, flush=True)
        for _ in sys.stdin:
            cluster.remove_node(second, allow_graceful=False)
            print("killed", file=answers, flush=True)
    finally:
        cluster.shutdown()


if __name__ == "__main__":
    serve()
