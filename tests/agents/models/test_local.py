"""`hf/`, on tiny networks with random weights and on SmolLM2."""

import pytest

from rulekeep.agents.model import FatalModelError, ModelError, Overflow, Request, Scorer
from rulekeep.agents.models import local
from rulekeep.agents.models.providers import open_model
from rulekeep.agents.models.settings import ModelSettings
from rulekeep.agents.models.weights import Vocabulary
from rulekeep.budget.prices import window
from rulekeep.sandbox.errors import InputError
from rulekeep.tasks.messages import Message
from support.conversation import tool_request

pytestmark = pytest.mark.extra("torch", "transformers")

BOS, EOS, WINDOW = 0, 1, 64
TEMPLATE = "{{ bos_token }}{% for m in messages %}{{ m.role[0] }}:{{ m.content }}</s>{% endfor %}a:"


def save_tiny(folder, template=TEMPLATE, sliding_window=None):
    """A token for each byte, and one for "ab". Its tokenizer adds BOS and EOS."""
    import torch
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors
    from transformers import MistralConfig, MistralForCausalLM, PreTrainedTokenizerFast

    names = ["<s>", "</s>", *sorted(pre_tokenizers.ByteLevel.alphabet()), "ab"]
    backend = Tokenizer(models.BPE({name: n for n, name in enumerate(names)}, [("a", "b")]))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    backend.post_processor = processors.TemplateProcessing(
        "<s> $A </s>", special_tokens=[("<s>", BOS), ("</s>", EOS)]
    )
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=backend, bos_token="<s>", eos_token="</s>", chat_template=template
    )
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = MistralConfig(
        vocab_size=len(names),
        num_key_value_heads=2,
        max_position_embeddings=WINDOW,
        sliding_window=sliding_window,
        initializer_range=0.5,
        bos_token_id=BOS,
        eos_token_id=EOS,
        **sizes,
    )
    MistralForCausalLM(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return save_tiny(tmp_path_factory.mktemp("tiny"))


def opened(name, **more):
    return open_model(ModelSettings(name=f"hf/{name}", **more))


def plain_scores(name, texts, counts, opening=()):
    """The reference: one whole forward pass for each text, summing over its last tokens."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name)
    network = AutoModelForCausalLM.from_pretrained(name, dtype="float32")
    scores = []
    for text, count in zip(texts, counts, strict=True):
        ids = [*opening, *tokenizer(text, add_special_tokens=False)["input_ids"]]
        with torch.inference_mode():
            logprobs = network(torch.tensor([ids])).logits[0].log_softmax(-1)
        scores.append(sum(logprobs[n - 1, ids[n]].item() for n in range(len(ids) - count, len(ids))))
    return pytest.approx(scores, abs=1e-3)


@pytest.mark.parametrize("sliding_window", [None, 6])
def test_scores_match_a_plain_pass_across_chunks(tmp_path, monkeypatch, sliding_window):
    monkeypatch.setattr(local, "CHUNK", 7)
    name = save_tiny(tmp_path, sliding_window=sliding_window)
    prompt, options = "the quick red fox jumps over =", ["1", " 22", "é!", "1"]
    model = opened(name)
    scores, _ = model.score(prompt, options)
    assert isinstance(model, Scorer)
    assert [s.tokens for s in scores] == [1, 3, 3, 1]
    assert [s.logprob for s in scores] == plain_scores(
        name, [prompt + o for o in options], [1, 3, 3, 1], [BOS]
    )


def test_a_token_that_spans_prompt_and_option_is_scored(tiny):
    options = ["b", "bc", "c"]
    scores, _ = opened(tiny).score("xa", options)
    assert [s.tokens for s in scores] == [1, 2, 1]
    assert [s.logprob for s in scores] == plain_scores(tiny, ["xab", "xabc", "xac"], [1, 2, 1], [BOS])


def test_an_empty_option_is_an_error_not_an_empty_sum(tiny):
    with pytest.raises(ModelError, match="no token of its own"):
        opened(tiny).score("x", ["y", ""])


def test_the_prompt_runs_once_in_chunks_with_no_logits_for_it(tiny, monkeypatch):
    monkeypatch.setattr(local, "CHUNK", 16)
    model, passes = local.LocalModel(ModelSettings(name=f"hf/{tiny}")), []
    model._network.register_forward_hook(
        lambda _, given, out: passes.append((given[0].shape[1], out.logits.shape[1]))
    )
    model.score("x" * 40, ["12", "34", "56", "78"])
    assert passes == [(16, 1), (16, 1), (8, 1), *[(2, 2)] * 4]


def test_65_tokens_overflow_a_64_token_model(tiny):
    model = opened(tiny)
    assert window(ModelSettings(name=f"hf/{tiny}")) == WINDOW
    assert model.score("x" * 62, ["y"])[1].input == 64
    with pytest.raises(Overflow, match="holds 64 tokens, and this needs 65"):
        model.score("x" * 62, ["y", "yz"])
    with pytest.raises(Overflow):
        model.reply(Request([Message("user", "x" * 58)]))


def test_there_is_one_bos_and_none_inside_the_text(tiny):
    vocabulary, text = Vocabulary(tiny), "was <s>struck</s> out \U0010fffd"
    ids, _ = vocabulary.continuation(text, "<s>")
    assert (ids[0], ids.count(BOS), ids.count(EOS)) == (BOS, 1, 0)
    ids = vocabulary.chat([Message("user", text)], {})
    assert (ids[0], ids.count(BOS), ids.count(EOS)) == (BOS, 1, 1)
    assert vocabulary.decode(ids) == f"<s>u:{text}</s>a:"


def test_a_reply_stops_at_its_limit_or_at_the_window(tiny, monkeypatch):
    model = opened(tiny, temperature=0)
    short = model.reply(Request([Message("user", "hello there")], max_output=5))
    assert (short.stop, short.usage[:2]) == ("length", (17, 5))
    assert model.reply(Request([Message("user", "x" * 55)])).usage[:2] == (61, 3)
    monkeypatch.setattr(local, "CHUNK", 4)
    assert model.reply(Request([Message("user", "hello there")], max_output=5)) == short


def test_reasoning_that_the_template_opened_and_the_limit_cut_is_no_answer(tmp_path):
    model = opened(save_tiny(tmp_path, template=TEMPLATE + "<think>\n"), temperature=0)
    reply = model.reply(Request([Message("user", "hi")], max_output=5))
    assert (reply.stop, reply.message.content) == ("length", "")
    assert len(reply.message.reasoning["inline"]) > len("<think>")


def test_a_temperature_turns_sampling_on(tiny):
    import torch

    model = opened(tiny, temperature=5)
    torch.manual_seed(0)
    assert len({model.reply(Request([Message("user", "hi")], max_output=8)).message for _ in range(3)}) == 3


def test_a_base_model_cannot_chat_and_a_missing_one_cannot_load(tmp_path):
    with pytest.raises(FatalModelError, match="--mode logprob"):
        opened(save_tiny(tmp_path / "base", template=None)).reply(tool_request())
    with pytest.raises(InputError, match="Cannot load hf/"):
        opened(tmp_path / "missing")


@pytest.mark.weights
def test_smollm2_scores_match_a_plain_pass():
    name, options = "HuggingFaceTB/SmolLM2-135M", [" blue", " 4 5"]
    prompt = "The sky is blue. The grass is green. " * 55 + "The sky is"
    scores, usage = opened(name).score(prompt, options)
    assert usage.input > local.CHUNK
    assert [s.logprob for s in scores] == plain_scores(name, [prompt + o for o in options], [1, 4])
    assert scores[0].logprob > -1 > scores[1].logprob


@pytest.mark.weights
def test_smollm2_chats_with_no_server():
    model = opened("HuggingFaceTB/SmolLM2-135M-Instruct", temperature=0)
    reply = model.reply(Request([Message("user", "What is the capital of France?")], max_output=60))
    assert "Paris" in reply.message.content and "<|im_end|>" not in reply.message.content
    assert reply.stop == "end"
