"""Git repositories for tests, each commit given as the whole tree that it leaves."""

import os
import subprocess
from hashlib import sha1

ENVIRONMENT = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


def git(folder, *arguments, given=None):
    command = ["git", "-c", "user.name=A", "-c", "user.email=a@example.com", *map(str, arguments)]
    return subprocess.run(
        command, cwd=folder, input=given, env=ENVIRONMENT, check=True, capture_output=True
    ).stdout


def text(name, lines=1):
    """Unlike that of any other name. From about 20 lines, git notices when a file is written over."""
    return "".join(f"{name} {sha1(repr((name, line)).encode()).hexdigest()}\n" for line in range(lines))


def commit(tree, number, branch="main", merge=None, start=None, message=None):
    """For `git fast-import`. A file is its text, or its mode and its text."""
    message = message or f"Step {number}"
    lines = [f"commit refs/heads/{branch}", f"mark :{number}", f"committer A <a@example.com> {number} +0000"]
    lines += [f"data {len(message.encode())}", message]
    lines += [f"from :{start}"] * bool(start) + [f"merge :{merge}"] * bool(merge) + ["deleteall"]
    for path, held in tree.items():
        mode, content = held if isinstance(held, tuple) else ("100644", held)
        quoted = '"' + "".join(f"\\{byte:03o}" for byte in os.fsencode(path)) + '"'
        if mode == "160000":
            lines.append(f"M {mode} {content} {quoted}")
        else:
            lines += [f"M {mode} inline {quoted}", f"data {len(content.encode())}", content]
    return "\n".join([*lines, ""]).encode()


def repository(folder, trees, *options):
    """A tree may also be a whole `commit`."""
    folder.mkdir(parents=True)
    git(folder, "init", "-q", "-b", "main", "--template=", *options)
    commits = (tree if isinstance(tree, bytes) else commit(tree, n) for n, tree in enumerate(trees, 1))
    git(folder, "fast-import", "--quiet", given=b"".join(commits))
    return folder


def listed(folder):
    """The regular files at HEAD."""
    entries = git(folder, "ls-tree", "-r", "-z", "HEAD").split(b"\0")
    return {os.fsdecode(entry.split(b"\t", 1)[1]) for entry in entries if entry.startswith(b"100")}
