"""A few steps of GRPO on a CPU. It shows the wiring, and is far too small to teach the model anything.

pip install 'rulekeep[trl]' && python examples/train_grpo.py [DOMAIN] [STEPS]
"""

import os
import sys

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

from transformers import AutoModelForCausalLM, AutoTokenizer
from trl import GRPOConfig, GRPOTrainer
from trl.chat_template_utils import qwen2_5_chat_template

import rulekeep
from rulekeep.adapters.trl import grpo_arguments

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
domain, steps = [*sys.argv[1:], *["fs", "3"][len(sys.argv) - 1 :]]

tokenizer = AutoTokenizer.from_pretrained(NAME)
tokenizer.chat_template = qwen2_5_chat_template  # This model's own template has no tools.
model = AutoModelForCausalLM.from_pretrained(NAME, dtype="float32").requires_grad_(False)
model.model.layers[-1].requires_grad_(True)  # One layer is all that a CPU trains in good time.

episodes = rulekeep.generate(domain=domain, condition="zero-distance", samples=8, seed=1, workers=1)
config = GRPOConfig(
    output_dir="runs/grpo",
    max_steps=int(steps),
    num_generations=2,
    per_device_train_batch_size=2,
    max_completion_length=24,
    use_cpu=True,
    bf16=False,
    gradient_checkpointing=False,
    logging_steps=1,
    save_strategy="no",
    report_to="none",
)
trainer = GRPOTrainer(
    model, args=config, processing_class=tokenizer, **grpo_arguments(episodes, reward="graded")
)
trainer.train()
