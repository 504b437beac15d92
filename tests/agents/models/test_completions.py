"""Option scores from a server."""

import pytest

from rulekeep.agents.model import FatalModelError, OptionScore, Overflow, Scorer
from rulekeep.agents.models.providers import open_model
from support.server import Server


def by_length(tokens):
    return -float(len(tokens[-1]))


def scores(prompt, options, **server):
    with Server(**{"logprob": by_length, **server}) as host:
        found, usage = open_model(host.settings()).score(prompt, options)
    assert usage.input == sum(billed.input for billed in host.usages)
    return found, len(host.usages)


def test_only_the_options_tokens_count_at_one_call_each():
    assert scores("【sky】 is", [" blue", " 42"], faults=["500"]) == (
        [OptionScore(-5, 1), OptionScore(-3, 3)],
        2,
    )


def test_a_token_that_spans_prompt_and_option_is_scored():
    assert scores("It is bl", ["ue", "ack ink"])[0] == [OptionScore(-5, 1), OptionScore(-10, 2)]


def test_an_option_whose_characters_are_split_across_tokens():
    assert scores("It is caf", ["é", "e é"]) == ([OptionScore(-2, 2), OptionScore(-8, 4)], 3)


def test_a_server_with_no_prompt_log_probabilities_is_an_error_not_chance():
    with pytest.raises(FatalModelError, match="returned 1 log-probabilities for a prompt of 5 tokens"):
        scores("The sky is", [" blue", " red"], logprob=None)


@pytest.mark.parametrize("cuts_silently", [False, True])
def test_65_tokens_overflow_a_64_token_server(cuts_silently):
    assert scores(" word" * 62, [" end"], window=64, cuts_silently=cuts_silently)[0] == [OptionScore(-4, 1)]
    with pytest.raises(Overflow):
        scores(" word" * 64, [" end"], window=64, cuts_silently=cuts_silently)


def test_hosts_that_cannot_score_do_not_claim_to():
    with Server() as server:
        claims = [
            isinstance(open_model(server.settings(n)), Scorer) for n in ("compat/x", "deepseek/x", "openai/x")
        ]
    assert claims == [True, False, False]
