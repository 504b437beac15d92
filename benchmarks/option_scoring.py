"""`hf/` option scores against plain forward passes: the largest difference, and the speed-up.

python benchmarks/option_scoring.py [MODEL [TOKENS]]
"""

import random
import sys
import time

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from rulekeep.agents.models.providers import open_model
from rulekeep.agents.models.settings import ModelSettings
from rulekeep.tasks.text.haystack import open_haystack

QUERY = "\nzorp(4, 7) ="
OPTIONS = [" 29", " 26", " 113", " -47"]
MAX_DIFFERENCE, MIN_SPEED_UP = 1e-3, 3


def plain_score(network, tokenizer, prompt, option):
    ids, start = tokenizer(prompt + option)["input_ids"], len(tokenizer(prompt)["input_ids"])
    with torch.inference_mode():
        logits = network(torch.tensor([ids]), use_cache=False).logits[0, start - 1 : -1]
    return logits.log_softmax(-1).gather(1, torch.tensor([ids[start:]]).T).sum().item()


def main(name="HuggingFaceTB/SmolLM2-135M", tokens=4000):
    tokenizer = AutoTokenizer.from_pretrained(name)
    network = AutoModelForCausalLM.from_pretrained(name, dtype="float32")
    model = open_model(ModelSettings(name=f"hf/{name}", device="cpu", dtype="float32"))
    prose = open_haystack(None).passage(random.Random(0), 6 * int(tokens))
    prompt = tokenizer.decode(tokenizer(prose, add_special_tokens=False)["input_ids"][: int(tokens)]) + QUERY
    model.score(QUERY, OPTIONS)
    plain_score(network, tokenizer, QUERY, OPTIONS[0])

    start = time.process_time()
    scores, usage = model.score(prompt, OPTIONS)
    middle = time.process_time()
    plain = [plain_score(network, tokenizer, prompt, option) for option in OPTIONS]
    ours, theirs = middle - start, time.process_time() - middle

    difference = max(abs(score.logprob - value) for score, value in zip(scores, plain, strict=True))
    print(f"{name}: {usage.input:,} tokens, {len(OPTIONS)} options, {torch.get_num_threads()} threads")
    print(f"largest difference: {difference:.1e} (target: at most {MAX_DIFFERENCE})")
    print(
        f"CPU: {ours:.1f} s against {theirs:.1f} s, {theirs / ours:.2f} times faster (target: {MIN_SPEED_UP})"
    )
    return difference > MAX_DIFFERENCE or theirs / ours < MIN_SPEED_UP


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
