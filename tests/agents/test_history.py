from hypothesis import given
from hypothesis import strategies as st

from rulekeep.agents.history import EARLIER, exchanges, pages, parts, recent
from rulekeep.tasks.messages import Message, transcript
from rulekeep.tasks.text.tokens import get_tokenizer
from support.scripted import call, chore, job

texts = st.lists(
    st.sampled_from(["word ", "\n", "User: ", "日本語", "🙂", "x" * 40, "  ", "7/"]), max_size=60
).map("".join)
jobs = st.builds(
    lambda request, outputs: job(request, *((call("read_text_file", path="a"), text) for text in outputs)),
    texts,
    st.lists(texts, max_size=3),
)
histories = st.lists(jobs, max_size=5).map(lambda each: [message for one in each for message in one])


def count(text):
    return get_tokenizer().count(text)


@given(histories, st.integers(10, 400))
def test_parts_hold_the_whole_history_within_the_limit(history, limit):
    found = list(parts(history, limit, count))
    assert "".join(found) == transcript(history)
    assert all(0 < count(part) <= limit for part in found)


@given(histories, st.integers(-5, 600))
def test_recent_is_an_end_of_the_history_with_whole_exchanges(history, limit):
    kept = list(recent(history, limit, count))
    assert count(transcript(kept)) <= max(limit, 0)
    if kept and kept != history:
        assert kept[0] == EARLIER
        assert all(len(exchange) == 1 + len(exchange[0].tool_calls) for exchange in exchanges(kept))
        for ours, theirs in zip(reversed(kept[1:]), reversed(history), strict=False):
            assert theirs.content.endswith(ours.content.removeprefix("[...] "))


def test_a_job_that_fits_in_a_part_is_never_divided():
    history = [message for number in range(9) for message in chore(number)]
    found = list(parts(history, 250, count))
    assert len(found) > 2
    assert all(part.startswith("User: Read memo") for part in found)


def test_the_end_of_one_long_passage_fills_the_room():
    passage = Message("user", " ".join(f"w{n}" for n in range(9000)))
    _, kept = recent([passage], 1000, count)
    assert kept.content.endswith("w8999")
    assert 900 < count(kept.content) <= 1000


def test_pages_end_at_line_ends():
    assert all(page.endswith("\n") for page in pages("one line of text\n" * 99, 50, count))
