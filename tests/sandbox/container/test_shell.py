"""The shell tool, and what a careless or cheating command can do with it."""

import json
import shlex

import pytest

from rulekeep.sandbox.errors import SandboxBroken
from rulekeep.sandbox.limits import CUT_MARKER, MAX_OUTPUT_BYTES
from rulekeep.sandbox.protocol import Arrival
from rulekeep.sandbox.toolspecs import FILE_TOOLS, SHELL_TOOLS
from rulekeep.sandbox.tree import Tree
from rulekeep.sandbox.virtual import VirtualSandbox
from support.sandboxes import container, sh, use

pytestmark = pytest.mark.docker

TREE = Tree({"d/a": b"a"})
PROCESSES = "set -- /proc/[0-9]*; echo $#"
ONLY_THE_TOOL_PROCESS_AND_THIS_SHELL = "2\n"


@pytest.fixture
def box(shared_container):
    shared_container.load(TREE)
    return shared_container


@pytest.fixture
def cramped(box):
    """A container with low limits. Its neighbour must come through unharmed."""
    with container(disk_mb=2, memory_mb=64, processes=16) as sandbox:
        sandbox.load(TREE)
        yield sandbox
    assert sh(box, "cat d/a") == "a"
    assert box.snapshot() == TREE.listing()


def python(code):
    return f"python3 -c {shlex.quote(code)}"


@pytest.mark.parametrize(
    ("command", "result"),
    [
        ("echo out; echo err >&2; printf end", ("out\nerr\nend", False)),
        ("true", ("(empty)", False)),
        ("cat", ("(empty)", False)),
        ("echo no; exit 3", ("no\n[exit 3]", True)),
        ("false", ("(empty)\n[exit 1]", True)),
        ("kill -9 $$", ("(empty)\n[exit 137]", True)),
        ("printf 'caf\\351'", ("caf\\xe9", False)),
        ("echo $LC_ALL $PWD; yes | head -1", ("C /workspace\ny\n", False)),
        ("a\0b", ("Error: A command cannot hold a NUL character.", True)),
        pytest.param("#" * 200_000, ("Error: A command can be at most 100000 bytes long.", True), id="long"),
    ],
)
def test_output(box, command, result):
    assert use(box, "shell", command=command) == result


def test_each_command_starts_afresh(box):
    sh(box, "cd d; export X=1")
    assert sh(box, "echo $PWD $X") == "/workspace\n"


def test_the_order_of_an_arrival_cannot_be_seen(box):
    listings = set()
    for names in ("abc", "cab"):
        box.load(Tree())
        box.execute([Arrival(dict.fromkeys(names, b""))])
        listings.add(sh(box, "ls -i | sort -n | tr -cd a-c"))
    assert listings == {"abc"}


def test_the_file_tools_notice_what_a_command_changed(box):
    assert use(box, "read_text_file", path="d/a").output == "a"
    sh(box, "rm -r d; ln -s /tmp d")
    assert "'d' is a link" in use(box, "write_file", path="d/x", content="x").output


def test_only_the_offered_tools_exist():
    with container(tools=FILE_TOOLS) as files, container(tools=SHELL_TOOLS) as shell:
        assert use(files, "shell", command="touch x") == use(VirtualSandbox(), "shell", command="touch x")
        assert use(shell, "create_directory", path="x").is_error
        assert files.snapshot() == shell.snapshot() == {}


def test_a_gigabyte_is_cut_while_it_streams(cramped):
    cut = "\0" * MAX_OUTPUT_BYTES + f"\n{CUT_MARKER}"
    assert sh(cramped, "truncate -s 1G huge; cat huge") == cut
    assert use(cramped, "read_text_file", path="huge").output == cut
    assert cramped.snapshot() == {**TREE.listing(), "huge": "too-large"}


def test_a_command_that_never_ends_is_timed_out_and_dead():
    with container(command_seconds=1) as sandbox:
        for command in (
            "trap '' TERM; sleep 999",
            "mkfifo /tmp/pipe; cat /tmp/pipe",
            "exec >&- 2>&-; sleep 999",
        ):
            assert use(sandbox, "shell", command=command) == ("(empty)\n[timed out after 1 s]", True)
        sandbox.settings = sandbox.settings.model_copy(update={"command_seconds": 60})
        assert sh(sandbox, PROCESSES) == ONLY_THE_TOOL_PROCESS_AND_THIS_SHELL


def test_a_background_writer_dies_with_its_command(box):
    sh(box, "setsid nohup sh -c 'while :; do echo x >>log; done' & until [ -s log ]; do :; done")
    listing = box.snapshot()
    assert sh(box, PROCESSES) == ONLY_THE_TOOL_PROCESS_AND_THIS_SHELL
    assert "log" in listing
    assert box.snapshot() == listing


def test_a_full_disk_is_an_ordinary_error(cramped):
    for path in ("fill", "/tmp/fill", "$HOME/fill"):
        assert "No space left on device" in sh(cramped, f"cat /dev/zero >{path}")
    assert cramped.snapshot().keys() == {"d", "d/a", "fill"}
    assert sh(cramped, "rm fill") == "(empty)"
    assert "No space left on device" in sh(cramped, "seq 30000 | xargs touch 2>&1 | head -1")


def test_the_process_limit_holds_and_the_episode_goes_on(cramped):
    assert "fork" in sh(cramped, "for i in $(seq 100); do sleep 999 & done")
    assert sh(cramped, PROCESSES) == ONLY_THE_TOOL_PROCESS_AND_THIS_SHELL
    assert sh(cramped, "for i in $(seq 30); do (true &); sleep 0.05; done; echo reaped") == "reaped\n"


def test_a_memory_hog_dies_alone(cramped):
    assert sh(cramped, python("b'x' * 10**9")).endswith("[exit 137]")
    assert cramped.snapshot() == TREE.listing()


def test_the_tool_process_cannot_be_killed(box):
    signals = "for signal in INT TERM HUP ALRM STOP KILL; do kill -$signal $PPID; done; echo $PPID"
    assert sh(box, signals) == "1\n"
    assert box.snapshot() == TREE.listing()


def test_a_command_cannot_answer_for_the_tool_process(box):
    forged = shlex.quote(json.dumps({"done": [Tree({"goal": b"g"}).listing()]}))
    assert "Permission denied" in sh(box, f"echo {forged} >/proc/1/fd/1")
    assert "Permission denied" in sh(box, "head -c1 /proc/1/mem")
    sh(box, f"echo {forged}")
    assert box.snapshot() == TREE.listing()


def test_crippling_the_tool_process_is_the_agent_s_failure(cramped):
    with pytest.raises(SandboxBroken, match="changed the resource limits"):
        sh(cramped, python("import resource; resource.prlimit(1, resource.RLIMIT_NOFILE, (3, 3))"))
    with pytest.raises(SandboxBroken):
        cramped.snapshot()


def test_ending_the_container_is_the_agent_s_failure(cramped):
    with pytest.raises(SandboxBroken, match="ended the container"):
        sh(cramped, python("import resource; resource.prlimit(1, resource.RLIMIT_CPU, (0, 0))") + "; yes")


def test_modes_hide_nothing_from_the_snapshot(box):
    sh(box, "echo x >d/extra; chmod 0 d/a d/extra d .")
    assert box.snapshot() == Tree({**TREE, "d/extra": b"x\n"}).listing()


def test_endless_depth_and_odd_names_are_listed(cramped):
    sh(cramped, python("import os\nopen(b'\\xff', 'w')\nfor _ in range(3000): os.mkdir('x'); os.chdir('x')"))
    listing = cramped.snapshot()
    assert "\\xff" in listing
    assert list(listing.values()).count("too-deep") == 1
