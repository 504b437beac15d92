"""Every test runs on both backends and expects the same words."""

import pytest

from rulekeep.sandbox import limits
from rulekeep.sandbox.errors import SandboxError
from rulekeep.sandbox.filetools import TOOLS
from rulekeep.sandbox.protocol import Arrival, Call, Collection
from rulekeep.sandbox.toolspecs import FILE_TOOLS
from rulekeep.sandbox.tree import Tree
from support.sandboxes import use

TEXT = b"one\ntwo\r\nthree"
FOLDER = {"d/b.pdf": b"b", "d/sub/c.pdf": b"c"}
REST = {"a.txt": TEXT, "empty": None}


def test_every_offered_tool_exists():
    assert [tool.name for tool in FILE_TOOLS] == list(TOOLS)


@pytest.mark.parametrize(
    ("tool", "arguments", "output"),
    [
        ("list_directory", {"path": "."}, "[FILE] a.txt\n[DIR] d\n[DIR] empty"),
        ("list_directory", {"path": "/workspace/d/"}, "[FILE] b.pdf\n[DIR] sub"),
        ("list_directory", {"path": "d/../empty"}, "(empty)"),
        ("directory_tree", {"path": ""}, "a.txt\nd/b.pdf\nd/sub/c.pdf\nempty/"),
        ("directory_tree", {"path": "d"}, "b.pdf\nsub/c.pdf"),
        ("read_text_file", {"path": "./a.txt"}, "one\ntwo\r\nthree"),
        ("read_text_file", {"path": "a.txt", "head": 2, "tail": None}, "one\ntwo\r\n"),
        ("read_text_file", {"path": "a.txt", "head": 0, "tail": 2.0}, "two\r\nthree"),
        ("read_text_file", {"path": "a.txt", "tail": 10**30}, "one\ntwo\r\nthree"),
        ("search_files", {"path": "d", "pattern": "*.pdf"}, "d/b.pdf\nd/sub/c.pdf"),
        ("search_files", {"path": ".", "pattern": "s??"}, "d/sub"),
        ("search_files", {"path": ".", "pattern": "d/*.pdf"}, "d/b.pdf"),
        ("search_files", {"path": "d", "pattern": "**/*.pdf"}, "d/b.pdf\nd/sub/c.pdf"),
        ("search_files", {"path": ".", "pattern": "*.PDF"}, "(no match)"),
        ("get_file_info", {"path": "a.txt"}, "type: file\nsize: 14 bytes"),
        ("get_file_info", {"path": "d"}, "type: directory"),
        ("create_directory", {"path": "d"}, "Created."),
    ],
)
def test_looking_changes_nothing(sandbox, tool, arguments, output):
    assert use(sandbox, tool, **arguments) == (output, False)
    assert sandbox.snapshot() == Tree(REST | FOLDER).listing()


@pytest.mark.parametrize(
    ("tool", "arguments", "output", "tree"),
    [
        ("write_file", {"path": "x/y", "content": "\u00e9"}, "Wrote 2 bytes.", FOLDER | {"x/y": b"\xc3\xa9"}),
        ("write_file", {"path": "d/b.pdf", "content": ""}, "Wrote 0 bytes.", FOLDER | {"d/b.pdf": b""}),
        ("write_file", {"path": "A.TXT", "content": "A"}, "Wrote 1 bytes.", FOLDER | {"A.TXT": b"A"}),
        ("create_directory", {"path": "x/y/"}, "Created.", FOLDER | {"x/y": None}),
        (
            "move_file",
            {"source": "d/", "destination": "x/y/"},
            "Moved.",
            {"x/y/b.pdf": b"b", "x/y/sub/c.pdf": b"c"},
        ),
        (
            "move_file",
            {"source": "d/sub/c.pdf", "destination": "c"},
            "Moved.",
            {"d/b.pdf": b"b", "d/sub": None, "c": b"c"},
        ),
        (
            "copy_file",
            {"source": "d", "destination": "dd"},
            "Copied.",
            FOLDER | {"dd/b.pdf": b"b", "dd/sub/c.pdf": b"c"},
        ),
        ("delete_path", {"path": "d"}, "Deleted.", {}),
    ],
)
def test_changes(sandbox, tool, arguments, output, tree):
    assert use(sandbox, tool, **arguments) == (output, False)
    assert sandbox.snapshot() == Tree(REST | tree).listing()


@pytest.mark.parametrize(
    ("tool", "arguments", "words"),
    [
        ("move_file", '{"source": "a.txt"', "The arguments are not valid JSON."),
        pytest.param("move_file", "[" * 100_000, "The arguments are not valid JSON.", id="nested"),
        ("move_file", '["a.txt", "b"]', "The arguments must be a JSON object."),
        ("move_file", '{"source": "a.txt"}', "move_file needs the argument 'destination'."),
        ("delete_path", "", "delete_path needs the argument 'path'."),
        ("delete_path", '{"path": "d", "dryRun": true}', "delete_path has no argument 'dryRun'."),
        ("delete_path", '{"path": 7}', "The argument 'path' must be a string."),
        ("delete_path", '{"path": "\\udcff"}', "The argument 'path' is not valid Unicode."),
        ("delete_path", '{"path": "d/.."}', "The workspace itself cannot be deleted."),
        ("delete_path", '{"path": "gone/x"}', "'gone/x' does not exist."),
        ("read_text_file", '{"path": "a.txt", "head": -1}', "The argument 'head' must be a whole number"),
        ("read_text_file", '{"path": "a.txt", "head": true}', "The argument 'head' must be a whole number"),
        ("read_text_file", '{"path": "a.txt", "head": 1, "tail": 1}', "Give head or tail, not both."),
        ("read_text_file", '{"path": "d"}', "'d' is not a regular file."),
        ("list_directory", '{"path": "a.txt"}', "'a.txt' is not a folder."),
        ("write_file", '{"path": "d", "content": ""}', "'d' already exists, and is not a regular file."),
        ("write_file", '{"path": "new/", "content": ""}', "'new/' names a folder."),
        ("create_directory", '{"path": "a.txt"}', "'a.txt' already exists, and is not a folder."),
        ("remove", '{"path": "a.txt"}', "There is no tool 'remove'. Tools: list_directory,"),
    ],
)
def test_a_bad_call_says_why_and_changes_nothing(sandbox, tool, arguments, words):
    result = sandbox.call(tool, arguments)
    assert result.is_error
    assert result.output.startswith(f"Error: {words}")
    assert sandbox.snapshot() == Tree(REST | FOLDER).listing()


def test_a_batch_keeps_its_order_and_answers_only_calls(sandbox):
    results = sandbox.execute(
        [
            Arrival({"in/x": b"x"}),
            Call("list_directory", '{"path": "in"}'),
            Call("list_directory", "oops"),
            Collection("in"),
            Call("get_file_info", '{"path": "in"}'),
        ]
    )
    assert results == [
        ("[FILE] x", False),
        ("Error: The arguments are not valid JSON.", True),
        ("Error: 'in' does not exist.", True),
    ]


@pytest.mark.parametrize(
    "step", [Arrival({"../x": b""}), Arrival({"d": b""}), Collection("gone"), Collection(".")]
)
def test_a_bad_event_is_the_harness_s_fault(sandbox, step):
    with pytest.raises(SandboxError, match="Cannot set up the workspace"):
        sandbox.execute([step])


def test_the_count_of_entries_is_limited_and_deleting_frees_it(sandbox):
    sandbox.load(Tree({f"d/{number}": b"" for number in range(limits.MAX_ENTRIES - 2)}))
    full = ("Error: The workspace can hold at most 10000 files and folders.", True)
    assert use(sandbox, "write_file", path="x/y", content="") == full
    assert use(sandbox, "copy_file", source="d", destination="e") == full
    assert use(sandbox, "list_directory", path=".").output == "[DIR] d"
    assert not use(sandbox, "create_directory", path="x").is_error
    assert use(sandbox, "move_file", source="d/0", destination="y/0") == full
    assert not use(sandbox, "delete_path", path="d").is_error
    assert not use(sandbox, "write_file", path="x/y/z", content="").is_error


def test_sizes_are_limited(sandbox):
    too_big = use(sandbox, "write_file", path="new/x", content="x" * (limits.MAX_FILE_BYTES + 1))
    assert too_big == ("Error: A file can hold at most 8000000 bytes.", True)
    sandbox.load(Tree({"0": bytes(limits.MAX_FILE_BYTES)}))
    copies = [use(sandbox, "copy_file", source="0", destination=str(number)) for number in range(1, 9)]
    assert copies == [("Copied.", False)] * 7 + [
        ("Error: The workspace can hold at most 64000000 bytes.", True)
    ]
    assert not use(sandbox, "write_file", path="1", content="shorter").is_error


def test_moving_a_folder_cannot_make_a_path_too_deep(sandbox):
    result = use(sandbox, "move_file", source="d", destination="x/" * 62 + "d")
    assert result == ("Error: A path can have at most 64 parts.", True)
    assert "x" not in sandbox.snapshot()
