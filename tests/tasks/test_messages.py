from hypothesis import given
from hypothesis import strategies as st

from rulekeep.tasks.messages import Message, ToolCall, from_chat, parse_transcript, to_chat, transcript
from rulekeep.tasks.text.tokens import get_tokenizer

texts = st.lists(
    st.sampled_from(["\n", " ", "\\", "User: ", "Call: ", "Result: ", "a", "/", "é", "1", "."])
).map("".join)


def job(request, output):
    call = ToolCall("t1", "read_text_file", '{"path": "a"}')
    return [Message("user", request), Message("assistant", "", (call,)), Message("tool", output, (), "t1")]


@given(texts, texts)
def test_text_that_looks_like_a_transcript_cannot_forge_a_turn(request, output):
    assert parse_transcript(transcript(job(request, output))) == job(request, output)


@given(texts, texts)
def test_token_counts_add_up_over_messages(request, output):
    count, messages = get_tokenizer().count, job(request, output)
    assert count(transcript(messages)) == sum(count(transcript([message])) for message in messages)


def test_the_stored_form_keeps_errors_and_reasoning():
    messages = [
        *job("a", "b"),
        Message("tool", "no", (), "t2", True),
        Message("assistant", reasoning={"s": 1}),
    ]
    assert [from_chat(to_chat(message)) for message in messages] == messages
