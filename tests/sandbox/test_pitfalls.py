"""Kinds of sandbox fault that other harnesses have shipped, on both backends."""

import json
import os
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from rulekeep.sandbox.limits import CUT_MARKER, MAX_OUTPUT_BYTES
from rulekeep.sandbox.tree import Tree
from rulekeep.sandbox.virtual import VirtualSandbox
from support.sandboxes import container, sh, use


def link(sandbox, path, target):
    if isinstance(sandbox, VirtualSandbox):
        sandbox.disk.filesystem.create_symlink(f"/workspace/{path}", target)
    else:
        assert sh(sandbox, f"ln -s {target} {path}") == "(empty)"


def fifo(sandbox, path):
    if isinstance(sandbox, VirtualSandbox):
        sandbox.disk.filesystem.create_file(f"/workspace/{path}", st_mode=stat.S_IFIFO | 0o644)
    else:
        assert sh(sandbox, f"mkfifo {path}") == "(empty)"


def refusal(sandbox, tool, **arguments):
    before = sandbox.snapshot()
    result = use(sandbox, tool, **arguments)
    assert result.is_error
    assert sandbox.snapshot() == before
    return result.output.removeprefix("Error: ")


@pytest.mark.parametrize("tool", ["move_file", "copy_file"])
@pytest.mark.parametrize(
    ("source", "destination", "words"),
    [
        ("a.txt", "d/b.pdf", "'d/b.pdf' already exists."),
        ("a.txt", "empty", "'empty' already exists. Give the full new path, the name included."),
        ("d", "empty", "'empty' already exists. Give the full new path, the name included."),
        ("a.txt", "dangling", "'dangling' already exists."),
        ("a.txt", "a.txt", "'a.txt' already exists."),
        ("d", "d/sub/new/d", "'d' cannot be put inside itself."),
        (".", "new", "The workspace itself cannot be moved or copied."),
        ("a.txt", "new/", "'new/' names a folder. Give the file's full path, the name included."),
        ("a.txt/", "new", "'a.txt' is not a folder."),
        ("d/b.pdf", "a.txt/new/b", "'a.txt' is not a folder."),
        ("a.txt", "new/" + "n" * 300, "A name can be at most 255 bytes long."),
        ("a.txt", "new/" + "\u00e9" * 128, "A name can be at most 255 bytes long."),
        ("a.txt", "new/a\0b", "A path cannot hold a NUL character."),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_a_bad_move_is_refused_in_the_same_words(sandbox, tool, source, destination, words):
    link(sandbox, "dangling", "nowhere")
    assert refusal(sandbox, tool, source=source, destination=destination) == words


@pytest.mark.parametrize(
    "path", ["../work2/a", "d/../../a", "/workspace2/a", "/workspace/../tmp/a", "/tmp/a"]
)
def test_paths_outside_the_workspace_are_refused(sandbox, path):
    assert "is outside the workspace" in refusal(sandbox, "write_file", path=path, content="x")
    assert "is outside the workspace" in refusal(sandbox, "move_file", source="a.txt", destination=path)
    assert "is outside the workspace" in refusal(sandbox, "read_text_file", path=path)


def test_links_are_never_followed(sandbox):
    link(sandbox, "d/out", "/tmp")
    link(sandbox, "alias", "a.txt")
    not_followed = "'d/out' is a link, and links are not followed."
    assert refusal(sandbox, "write_file", path="d/out/x", content="x") == not_followed
    assert refusal(sandbox, "list_directory", path="d/out") == not_followed
    assert refusal(sandbox, "delete_path", path="d/out/") == not_followed
    assert refusal(sandbox, "read_text_file", path="alias") == "'alias' is not a regular file."
    assert "not a regular file" in refusal(sandbox, "write_file", path="alias", content="x")
    assert "'d/out' is neither" in refusal(sandbox, "copy_file", source="d", destination="new/d")
    assert use(sandbox, "directory_tree", path="d").output == "b.pdf\nout\nsub/c.pdf"
    listing = sandbox.snapshot()
    assert (listing["d/out"], listing["alias"]) == ("link:/tmp", "link:a.txt")
    use(sandbox, "delete_path", path="alias")
    assert sandbox.snapshot().keys() == listing.keys() - {"alias"}


@pytest.mark.parametrize("tool", ["move_file", "delete_path"])
def test_a_link_in_the_place_of_a_folder_that_was_used_is_not_followed(sandbox, tool):
    link(sandbox, "out", "/tmp")
    assert use(sandbox, "read_text_file", path="d/sub/c.pdf").output == "c"
    use(sandbox, tool, **{"source": "d", "destination": "e"} if tool == "move_file" else {"path": "d"})
    assert use(sandbox, "move_file", source="out", destination="d").output == "Moved."
    for path in ("d/x", "d/sub/x"):
        assert "'d' is a link" in refusal(sandbox, "write_file", path=path, content="x")


def test_bytes_that_are_not_utf8_are_escaped(sandbox):
    sandbox.load(Tree({"d/caf\udce9": b"x", "latin": b"caf\xe9\n"}))
    assert use(sandbox, "read_text_file", path="latin") == ("caf\\xe9\n", False)
    assert use(sandbox, "list_directory", path="d") == ("[FILE] caf\\xe9", False)
    assert use(sandbox, "copy_file", source="d", destination="e") == ("Copied.", False)
    assert list(sandbox.snapshot()) == ["d", "d/caf\\xe9", "e", "e/caf\\xe9", "latin"]
    json.dumps(sandbox.snapshot(), ensure_ascii=False).encode()


def test_long_output_is_cut_between_characters_with_a_marker(sandbox):
    sandbox.load(Tree({"long": ("a" + "\u00e9" * 1_000_000 + "\nend\n").encode()}))
    start = "a" + "\u00e9" * (MAX_OUTPUT_BYTES // 2 - 1)
    assert use(sandbox, "read_text_file", path="long").output == f"{start}\n{CUT_MARKER}"
    assert use(sandbox, "read_text_file", path="long", tail=1).output == "end\n"
    last_two = use(sandbox, "read_text_file", path="long", tail=2).output
    assert last_two == f"{CUT_MARKER}\n" + "\u00e9" * (MAX_OUTPUT_BYTES // 2 - 3) + "\nend\n"


def test_a_long_listing_is_cut(sandbox):
    sandbox.load(Tree({f"{number:0200}": b"" for number in range(600)}))
    assert use(sandbox, "directory_tree", path=".").output[MAX_OUTPUT_BYTES:] == f"\n{CUT_MARKER}"


def test_a_fifo_is_never_opened(sandbox):
    fifo(sandbox, "pipe")
    assert refusal(sandbox, "read_text_file", path="pipe") == "'pipe' is not a regular file."
    assert "is neither" in refusal(sandbox, "copy_file", source="pipe", destination="x")
    assert sandbox.snapshot()["pipe"] == "special"


@pytest.mark.parametrize(
    "opened", [lambda: closing(VirtualSandbox()), pytest.param(container, marks=pytest.mark.docker)]
)
def test_episodes_at_once_on_the_same_paths_stay_apart(opened, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def work(name):
        with opened() as sandbox:
            sandbox.load(Tree({"apart/0": name.encode()}))
            for step in range(100):
                use(sandbox, "move_file", source=f"apart/{step}", destination=f"apart/{step + 1}")
            return sandbox.snapshot()

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(work, "abc")) == [Tree({"apart/100": c.encode()}).listing() for c in "abc"]
    assert not os.listdir(tmp_path)
    assert not os.path.exists("/workspace/apart")
