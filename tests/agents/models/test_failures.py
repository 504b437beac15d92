from email.utils import formatdate
from time import time

import pytest

from rulekeep.agents.models.failures import HostFailure, retry_after


@pytest.mark.parametrize(
    ("status", "error", "kind"),
    [
        (429, {"message": "x", "details": {"error_code": "ramp_limit_exceeded"}}, "throttled"),
        (
            429,
            {"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}},
            "fatal",
        ),
        (429, {"code": "project_spend_limit_exceeded"}, "fatal"),
        (
            429,
            {"code": "rate_limit_exceeded", "message": "Request too large for m on tokens per min"},
            "rejected",
        ),
        (
            429,
            {"code": "insufficient_quota", "message": "See model-studio/error-code#token-limit"},
            "throttled",
        ),
        (429, "Input is too long for now", "throttled"),
        (400, "You have reached your specified workspace API usage limits.", "fatal"),
        (400, "Your credit balance is too low", "fatal"),
        (402, "?", "fatal"),
        (403, "Your input was flagged", "rejected"),
        (400, {"code": "unsupported_parameter"}, "fatal"),
        (400, '"auto" tool choice requires --enable-auto-tool-choice', "fatal"),
        (400, "the request exceeds the available context size", "overflow"),
        (400, "Range of input length should be [1, 129024]", "overflow"),
        (400, "Your request exceeded model token limit: 262144", "overflow"),
        (400, {"detail": "The prompt has 9000 tokens, but the model takes at most 8192"}, "overflow"),
        (400, {"code": "array_above_max_length", "message": "exceeds the maximum length 16384"}, "rejected"),
        (400, {"code": "string_above_max_length", "message": "exceeds the maximum length 64"}, "rejected"),
        (400, "The input (9000 tokens) is longer than the model's context length (8192 tokens).", "overflow"),
        (
            400,
            [{"error": {"message": "The count (9) exceeds the maximum number of tokens allowed"}}],
            "overflow",
        ),
        (400, "This model's maximum prompt length is 131072", "overflow"),
        (400, "Please reduce the length of the messages or completion.", "overflow"),
        (400, "The number of tokens to keep is greater than the context length", "overflow"),
        (500, "Context size has been exceeded.", "overflow"),
        (400, [{"error": {"code": 400, "message": "Please pass a valid API key"}}], "fatal"),
        (400, "Something else", "rejected"),
        (400, "Bad field in: " + "some text " * 100 + "the credit balance", "rejected"),
        (413, "<html>Too large</html>", "rejected"),
        (502, "<html>Bad gateway</html>", "transient"),
        (None, {"error": {"code": 402, "message": "?"}}, "fatal"),
        (None, {"error": {"type": "overloaded_error"}}, "throttled"),
        (None, {"error": {"type": "invalid_request_error"}}, "rejected"),
        (None, {"code": "context_length_exceeded"}, "overflow"),
        (None, {"base_resp": {"status_code": 1008, "status_msg": "insufficient balance"}}, "fatal"),
    ],
)
def test_what_a_failure_means(status, error, kind):
    assert HostFailure(error, status).kind == kind


def test_a_hosts_words_stay_short_and_cannot_steer_a_terminal():
    text = str(HostFailure("\x1b[2Jbad\n{gateway}" + "x" * 9000, 502).as_error("m", "KEY"))
    assert text.startswith("m: HTTP 502: [2Jbad {gateway}x")
    assert len(text) < 600


def test_retry_after_in_every_form():
    assert retry_after({"retry-after": "2.5"}) == 2.5
    assert retry_after({"retry-after-ms": "250", "retry-after": "1"}) == 0.25
    assert retry_after({"retry-after": formatdate(time() + 1000, usegmt=True)}) == pytest.approx(
        1000, abs=100
    )
    assert retry_after({"retry-after": formatdate(0, usegmt=True)}) == 0
    assert [retry_after(h) for h in ({}, {"retry-after": "soon"}, {"retry-after": "-1"})] == [None] * 3
