"""TRL's own trainer and tool loop. Only the sampling is scripted, so that some attempts are right."""

import json

import pytest

from rulekeep import InputError, SandboxError
from rulekeep.adapters.trl import grpo_arguments
from rulekeep.sandbox.virtual import VirtualSandbox
from support.episodes import episode
from support.live import live

pytestmark = pytest.mark.extra("trl")


@pytest.mark.weights
def test_grpo_runs_the_tools_and_gets_our_rewards(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", True)
    import torch
    from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM
    from trl import GRPOConfig, GRPOTrainer
    from trl.chat_template_utils import qwen2_5_chat_template

    built = episode(families=("delete",))
    gone = [path for path, held in built.problem.tree.items() if held and path not in built.key.goal.tree]
    calls = [json.dumps({"name": "delete_path", "arguments": {"path": path}}) for path in gone]
    calls = [f"<tool_call>\n{call}\n</tool_call>" for call in calls]
    turns = iter([["\n".join(calls), calls[0]], ["Done.", "Done."]])
    tokenizer = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    tokenizer.chat_template = qwen2_5_chat_template

    class Scripted(LlamaForCausalLM):
        def generate(self, input_ids, **_):
            texts = [text + tokenizer.eos_token for text in next(turns)]
            replies = tokenizer(texts, padding=True, padding_side="right", return_tensors="pt").input_ids
            return torch.cat([input_ids, replies], dim=1)

    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    model = Scripted(LlamaConfig(vocab_size=len(tokenizer), max_position_embeddings=8192, **sizes))
    batch = {"num_generations": 2, "per_device_train_batch_size": 2, "max_completion_length": 2000}
    config = GRPOConfig(
        tmp_path,
        max_steps=1,
        use_cpu=True,
        bf16=False,
        logging_steps=1,
        save_strategy="no",
        report_to="none",
        **batch,
    )
    arguments = grpo_arguments([built], reward="graded")
    trainer = GRPOTrainer(model, args=config, processing_class=tokenizer, **arguments)
    trainer.train()
    logged = trainer.state.log_history[0]
    assert logged["rewards/rulekeep/mean"] == pytest.approx((1 + 1 / len(gone)) / 2)
    assert logged["grad_norm"] > 0


def test_an_answer_in_words_is_judged_with_no_tools():
    arguments = grpo_arguments([built := episode(domain="numeric")])
    replies = [[{"role": "assistant", "content": f"【Answer】 {it}"}] for it in (built.key.answer, "none")]
    assert arguments["environment_factory"] is None
    assert arguments["reward_funcs"](completions=replies, episode=[0, 0]) == [1, 0]
    with pytest.raises(InputError, match="different tools"):
        grpo_arguments([built, episode()])


def test_a_fault_of_the_sandbox_is_raised_and_is_no_reward(monkeypatch):
    def fail(*_):
        raise SandboxError("The engine went away.")

    arguments = grpo_arguments([episode()])
    (attempt := arguments["environment_factory"]()).reset(episode=0)
    monkeypatch.setattr(VirtualSandbox, "call", fail)
    attempt.list_directory(path=".")
    with pytest.raises(SandboxError, match="went away"):
        arguments["reward_funcs"](completions=[[{"content": ""}]], episode=[0], environments=[attempt])


def test_a_shell_without_a_container_is_refused_before_training():
    with pytest.raises(InputError, match="docker"):
        grpo_arguments([episode(form="shell")])


def test_a_live_episode_goes_on_through_a_tool_and_earns_the_mean_of_its_requests():
    built = live(domain="numeric", requests=4, feedback="verdict")
    arguments = grpo_arguments([built])
    assert "call finish" in arguments["train_dataset"][0]["prompt"][0]["content"]
    (attempt := arguments["environment_factory"]()).reset(episode=0)
    right = [f"【Answer】 {request.key.answer}" for request in built.requests]
    following = attempt.finish(answer=right[0])
    assert "that was right" in following and built.requests[1].problem.request.content in following
    assert "that was wrong" in attempt.finish(answer="【Answer】 none")
    ended = {"completions": [[{"content": right[2]}]], "episode": [0], "environments": [attempt]}
    assert arguments["reward_funcs"](**ended) == [2 / 4]
