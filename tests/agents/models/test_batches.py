import json

import pytest

from rulekeep.agents.model import FatalModelError, ModelError, Overflow, Reply
from rulekeep.agents.models.batches import Batch, open_batches
from rulekeep.agents.models.failures import Rejected, Unconfirmed
from rulekeep.agents.models.settings import ModelSettings
from rulekeep.sandbox.errors import InputError
from support.conversation import text_request
from support.server import PROTOCOLS, Server

both = pytest.mark.parametrize("name", PROTOCOLS[:2])
ASKS = {f"fs/retention {n} é": f"ask {n}\u2028." for n in range(5)}
REQUESTS = [(key, text_request(ask=ask)) for key, ask in ASKS.items()]


def echo(request):
    return request.messages[-1].content.rpartition("\n")[2]


@both
def test_a_stored_receipt_is_enough_to_collect_without_paying_again(name):
    with Server(echo, thinking=True) as server:
        server.batches.polls = 2
        [receipt] = open_batches(server.settings(name)).submit(REQUESTS)
        batches, batch = (
            open_batches(server.settings(name)),
            Batch.model_validate_json(receipt.model_dump_json()),
        )
        assert [batches.poll(batch), batches.poll(batch)] == [False, True]
        replies = batches.collect(batch)
        assert batches.collect(batch) == replies
    assert {key: reply.message.content for key, reply in replies.items()} == ASKS
    assert [reply.usage for reply in replies.values()] == server.usages


@both
@pytest.mark.parametrize("limit", ["max_requests", "max_bytes"])
def test_requests_are_split_at_the_hosts_limits(name, limit):
    with Server(echo) as server:
        batches = open_batches(server.settings(name))
        size = len(batches._line(0, batches._wire.encode(REQUESTS[0][1], stream=False)))
        setattr(batches, limit, 2 if limit == "max_requests" else 2.5 * size)
        receipts = list(batches.submit(iter(REQUESTS)))
        replies = {key: reply for batch in receipts for key, reply in batches.collect(batch).items()}
    assert [len(batch.requests) for batch in receipts] == [2, 2, 1]
    assert {key: reply.message.content for key, reply in replies.items()} == ASKS


@both
def test_each_request_has_its_own_outcome(name):
    requests = {
        "fine": text_request(),
        "too long": text_request(["word " * 999]),
        "cut": text_request(tokens=9000),
        "expired": text_request(),
    }
    with Server(window=100) as server:
        server.batches.expire_after = 3
        batches = open_batches(server.settings(name))
        [batch] = batches.submit(requests.items())
        outcomes = batches.collect(batch.model_copy(update={"requests": batch.requests | {"lost": 0}}))
    assert [ModelError if type(one) is Rejected else type(one) for one in outcomes.values()] == [
        Reply,
        Overflow,
        Overflow,
        ModelError,
        ModelError,
    ]
    assert "expired" in str(outcomes["expired"])


@both
def test_a_batch_is_sent_again_only_if_the_host_surely_turned_it_away(name):
    upload = [None] * name.startswith("openai")
    with Server(faults=[*upload, "429", None, *upload, "reset", "quota"]) as server:
        batches = open_batches(server.settings(name))
        assert len(list(batches.submit(REQUESTS))) == 1
        with pytest.raises(Unconfirmed, match="may have accepted"):
            list(batches.submit(REQUESTS))
        with pytest.raises(FatalModelError):
            list(batches.submit(REQUESTS))
    assert len(server.batches.created) == 1
    assert not any("cache_control" in json.dumps(received.body) for received in server.requests)


def test_other_providers_are_refused():
    with pytest.raises(InputError, match="--batch needs"):
        open_batches(ModelSettings(name="builtin/solver"))
