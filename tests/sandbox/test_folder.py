import os

import pytest

from rulekeep.sandbox import snapshot
from rulekeep.sandbox.errors import InputError
from rulekeep.sandbox.folder import snapshot_folder
from rulekeep.sandbox.tree import Tree, content_hash


def test_a_real_folder_is_listed_like_a_tree(tmp_path):
    long = bytes(range(256)) * 10_000
    (tmp_path / "d/empty").mkdir(parents=True)
    (tmp_path / "d/long").write_bytes(long)
    (tmp_path / ".hidden").write_bytes(b"")
    assert snapshot_folder(tmp_path) == Tree({"d/empty": None, "d/long": long, ".hidden": b""}).listing()


def test_links_and_fifos_are_named_and_never_opened(tmp_path):
    (tmp_path / "outside").write_text("secret")
    work = tmp_path / "work"
    work.mkdir()
    (work / "file").symlink_to("../outside")
    (work / "loop").symlink_to("..")
    os.mkfifo(work / "pipe")
    assert snapshot_folder(work) == {"file": "link:../outside", "loop": "link:..", "pipe": "special"}
    with pytest.raises(InputError, match="is a link"):
        snapshot_folder(work / "loop")


def test_a_huge_file_is_not_read_and_hides_no_other(tmp_path):
    (tmp_path / "z").write_bytes(b"z")
    with open(tmp_path / "huge", "wb") as file:
        file.truncate(snapshot.MAX_HASHED_BYTES + 1)
    assert snapshot_folder(tmp_path) == {"huge": "too-large", "z": content_hash(b"z")}


def test_a_wrong_folder_is_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"Cannot read .*gone"):
        snapshot_folder(tmp_path / "gone")
    monkeypatch.setattr(snapshot, "MAX_LISTED", 1)
    (tmp_path / "a/b").mkdir(parents=True)
    with pytest.raises(InputError, match="holds more than"):
        snapshot_folder(tmp_path)
