import pytest

from rulekeep.sandbox.errors import InputError
from rulekeep.tasks.text.textfile import read_text

WESTERN = "The café was shut, and the naïve clerk went home.\nNobody minded much.\n"
RUSSIAN = "Вечером на пристани было тихо, и только старый сторож ходил вдоль берега.\n" * 5  # noqa: RUF001


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252", "latin-1"])
def test_encoding_and_line_ends_make_no_difference(tmp_path, encoding, ending):
    (tmp_path / "a").write_bytes(WESTERN.replace("\n", ending).encode(encoding))
    assert read_text(tmp_path / "a") == WESTERN


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *[(RUSSIAN, encoding) for encoding in ("cp1251", "koi8-r", "cp866", "iso8859-5")],
        ("傍晚的码头很安静。只有一位老看守沿着河岸慢慢地走着。\n", "gbk"),
        ("夕方の波止場は静かで、年老いた番人だけが岸に沿って歩いていた。\n", "shift_jis"),
        (WESTERN * 5, "utf-16-le"),
    ],
)
def test_an_unmarked_encoding_is_detected(tmp_path, text, encoding):
    (tmp_path / "a").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "a") == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text", ["", "42", "# café\nsamples = 2\n", "# “so”\n", "Zoë", "It\u2019s 42.", "Answer: Renée"]
)
def test_a_short_file_is_read_rightly(tmp_path, text, encoding):
    (tmp_path / "a").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "a") == text


@pytest.mark.parametrize(("word", "encoding"), [("👍", "utf-8"), ("café", "utf-8"), ("café", "cp1252")])
def test_a_long_file_may_leave_ascii_only_at_its_end(tmp_path, word, encoding):
    text = "Nobody minded much.\n" * 100_000 + f"The {word} was shut.\n"
    (tmp_path / "a").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "a") == text


@pytest.mark.parametrize(
    "data", [WESTERN.encode("utf-16") + b"\0\xd8a\0", b"one word\0and another, in plain ASCII"]
)
def test_a_damaged_file_is_refused(tmp_path, data):
    (tmp_path / "a").write_bytes(data)
    with pytest.raises(InputError, match="is not text"):
        read_text(tmp_path / "a")


def test_refusals_name_the_file_and_the_cause(tmp_path):
    (tmp_path / "picture").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0" + bytes(range(256)))
    with pytest.raises(InputError, match="picture is not text"):
        read_text(tmp_path / "picture")
    with pytest.raises(InputError, match="picture is over the limit of 10 bytes"):
        read_text(tmp_path / "picture", limit=10)
    with pytest.raises(InputError, match="absent: No such file"):
        read_text(tmp_path / "absent")
    with pytest.raises(InputError, match="Is a directory"):
        read_text(tmp_path)


@pytest.mark.parametrize("text", ["BMW", "%PDF-1.7 is the format", "\x1b[1m【Answer】 5\x1b[0m"])
def test_text_that_looks_like_a_binary_format_is_still_text(tmp_path, text):
    (tmp_path / "a").write_bytes(text.encode())
    assert read_text(tmp_path / "a") == text
