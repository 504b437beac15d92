"""What a container is allowed, and how it ends."""

import ast
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from rulekeep.sandbox.container import engine
from rulekeep.sandbox.container.backend import prepare
from rulekeep.sandbox.container.launch import create_container, guest_sources
from rulekeep.sandbox.container.settings import ContainerSettings
from rulekeep.sandbox.errors import InputError, SandboxError
from rulekeep.sandbox.toolspecs import FILE_TOOLS, SHELL_TOOLS
from support.sandboxes import container, containers_of, derive_image, eventually, fresh_label, sh

HARNESS = """
import sys
from rulekeep.sandbox.container.backend import DockerSandbox
from rulekeep.sandbox.container.settings import ContainerSettings
from rulekeep.sandbox.toolspecs import SHELL_TOOLS
idle, busy = (DockerSandbox(ContainerSettings(), sys.argv[1], SHELL_TOOLS) for _ in range(2))
print(busy.container_id, flush=True)
busy.call("shell", '{"command": "sleep 999"}')
"""


def is_sleeping(container_id):
    with engine.connect() as client:
        found = client.exec_create(container_id, ["sh", "-c", "cat /proc/[0-9]*/cmdline"])
        return b"sleep\x00999" in client.exec_start(found)


def test_the_guest_needs_only_the_standard_library_of_python_3_8():
    sources = guest_sources()
    for source in sources.values():
        for node in ast.walk(ast.parse(source, feature_version=(3, 8))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for name in (
                    [node.module] if isinstance(node, ast.ImportFrom) else [a.name for a in node.names]
                ):
                    assert name in sources or name.partition(".")[0] in sys.stdlib_module_names


@pytest.mark.docker
def test_a_container_is_confined_and_leaves_nothing(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    label = fresh_label()
    with container(label) as sandbox:
        assert sh(sandbox, "id -u") == "65534\n"
        assert sh(sandbox, "grep -E 'CapBnd|NoNewPrivs' /proc/self/status | tr -d '\\t'").split() == [
            "CapBnd:0000000000000000",
            "NoNewPrivs:1",
        ]
        assert sh(sandbox, "tail -n +2 /proc/net/route") == "(empty)"
        assert "Read-only file system" in sh(sandbox, "touch /var/tmp/x")
        assert "sk-secret" not in sh(sandbox, "env")
        (listed,) = containers_of(label)
        with engine.connect() as client:
            assert client.inspect_container(listed["Id"])["HostConfig"]["NetworkMode"] == "none"
        assert listed["Mounts"] == []
    assert containers_of(label) == []
    with pytest.raises(SandboxError, match="closed"):
        sandbox.snapshot()


@pytest.mark.docker
def test_the_image_has_the_library_that_compiled_packages_expect(shared_container):
    assert sh(shared_container, "python3 -c 'import ctypes; ctypes.CDLL(\"libstdc++.so.6\")'") == "(empty)"


@pytest.mark.docker
def test_a_killed_harness_takes_its_containers_and_no_others(shared_container):
    label = fresh_label()
    with subprocess.Popen(
        [sys.executable, "-c", HARNESS, label], stdout=subprocess.PIPE, text=True
    ) as harness:
        try:
            busy = harness.stdout.readline().strip()
            eventually(lambda: is_sleeping(busy))
            assert len(containers_of(label)) == 2
        finally:
            harness.send_signal(signal.SIGKILL)
    eventually(lambda: not containers_of(label))
    assert sh(shared_container, "echo alive") == "alive\n"


@pytest.mark.docker
def test_a_container_ends_at_its_time_limit_and_the_agent_is_not_blamed():
    label = fresh_label()
    with (
        pytest.raises(SandboxError, match="reached its time limit"),
        container(label, lifetime_seconds=2) as box,
    ):
        sh(box, "sleep 999")
    assert containers_of(label) == []


@pytest.mark.docker
def test_a_container_stopped_from_outside_is_not_the_agent_s_fault():
    with container() as sandbox, ThreadPoolExecutor(1) as pool, engine.connect() as client:
        command = pool.submit(sh, sandbox, "sleep 999")
        eventually(lambda: is_sleeping(sandbox.container_id))
        client.kill(sandbox.container_id)
        with pytest.raises(SandboxError, match="was stopped"):
            command.result()


@pytest.mark.docker
def test_prepare_removes_only_its_own_run_s_unstarted_containers():
    ours, theirs, settings = fresh_label(), fresh_label(), ContainerSettings()
    with engine.connect() as client:
        image = engine.ensure_image(client, settings.image)
        for label in (ours, theirs):
            create_container(client, image, settings, label)
        assert prepare(settings, ours) == image["Id"]
        assert (len(containers_of(ours)), len(containers_of(theirs))) == (0, 1)
        engine.remove_unstarted(client, theirs)


@pytest.mark.docker
def test_an_image_s_own_settings_do_not_loosen_anything():
    lines = ["USER root", "WORKDIR /workspace", "VOLUME /data", 'ENTRYPOINT ["false"]', "ENV KEPT=yes"]
    with container(image=derive_image("rulekeep-test:opinionated", *lines)) as sandbox:
        assert sh(sandbox, "touch x; echo $KEPT $(id -u) *") == "yes 65534 x\n"
        assert "Read-only file system" in sh(sandbox, "touch /data/x")


@pytest.mark.docker
def test_an_image_without_python_is_refused_and_leaves_no_container():
    label, image = fresh_label(), derive_image("rulekeep-test:no-python", "ENV PATH=/nowhere")
    with pytest.raises(InputError, match="needs python3"):
        prepare(ContainerSettings(image=image), label)
    assert containers_of(label) == []


@pytest.mark.docker
def test_an_image_without_sh_serves_only_the_file_tools():
    lines = ["RUN ln -s $(command -v python3) /opt/python3", "ENV PATH=/opt"]
    settings = ContainerSettings(image=derive_image("rulekeep-test:no-sh", *lines))
    assert prepare(settings, fresh_label(), FILE_TOOLS)
    with pytest.raises(InputError, match="it has no `sh`"):
        prepare(settings, fresh_label(), SHELL_TOOLS)


def test_no_engine_is_bad_input_with_a_fix(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")
    with pytest.raises(InputError, match=r"No Docker engine answers\. Install and start Docker"):
        prepare(ContainerSettings(), "label")
