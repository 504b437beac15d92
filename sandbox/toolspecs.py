"""The tools that a model is offered. File tools take the names of the reference MCP file-system server."""

from rulekeep.sandbox.protocol import ToolSpec


def _tool(name: str, description: str, *required: str, counts: tuple[str, ...] = ()) -> ToolSpec:
    properties = {key: {"type": "string"} for key in required} | {key: {"type": "integer"} for key in counts}
    return ToolSpec(name, description, {"type": "object", "properties": properties, "required": [*required]})


FILE_TOOLS = (
    _tool("list_directory", "List the files and folders directly in a folder.", "path"),
    _tool("directory_tree", "List every file under a folder, at any depth.", "path"),
    _tool(
        "read_text_file",
        "Read a file, or only its first (head) or last (tail) lines.",
        "path",
        counts=("head", "tail"),
    ),
    _tool("search_files", "Find the paths under a folder whose name matches a glob.", "path", "pattern"),
    _tool("get_file_info", "Give the type of a path, and a file's size.", "path"),
    _tool("write_file", "Create a file, or replace its content.", "path", "content"),
    _tool("create_directory", "Create a folder and any missing parents.", "path"),
    _tool(
        "move_file",
        "Move or rename a file or folder to a full new path. Makes missing parents; never overwrites.",
        "source",
        "destination",
    ),
    _tool(
        "copy_file",
        "Copy a file or folder to a full new path. Makes missing parents; never overwrites.",
        "source",
        "destination",
    ),
    _tool("delete_path", "Delete a file, or a folder with all that is in it.", "path"),
)
READ_ONLY = {"list_directory", "directory_tree", "read_text_file", "search_files", "get_file_info"}

SHELL_TOOLS = (
    _tool("shell", "Run a POSIX shell command. Each command starts at the top of the workspace.", "command"),
)
