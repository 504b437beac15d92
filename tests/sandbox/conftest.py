import pytest

from rulekeep.sandbox.tree import Tree
from rulekeep.sandbox.virtual import VirtualSandbox
from support.sandboxes import container

START = Tree({"a.txt": b"one\ntwo\r\nthree", "d/b.pdf": b"b", "d/sub/c.pdf": b"c", "empty": None})


@pytest.fixture(scope="session")
def shared_container():
    with container() as sandbox:
        yield sandbox


@pytest.fixture(params=["virtual", pytest.param("docker", marks=pytest.mark.docker)])
def sandbox(request):
    """Each backend in turn, holding `START`."""
    sandbox = VirtualSandbox() if request.param == "virtual" else request.getfixturevalue("shared_container")
    sandbox.load(START)
    return sandbox
