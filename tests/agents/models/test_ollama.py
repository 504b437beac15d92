"""A real Ollama, serving SmolLM2. It cuts a prompt to its context and says nothing."""

import os
import subprocess

import pytest

import rulekeep
from rulekeep.cli import main
from support.real_hosts import SMOLLM2, free_port, serving

pytestmark = [pytest.mark.ollama, pytest.mark.weights]

MODELFILE = '''FROM {weights}
TEMPLATE """{{{{- range .Messages }}}}<|im_start|>{{{{ .Role }}}}
{{{{ .Content }}}}{tools}<|im_end|>
{{{{ end }}}}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
PARAMETER num_thread 1
'''
TOOLS = """{{ if eq .Role "system" }}{{ range $.Tools }}
{{ .Function }}{{ end }}{{ end }}{{ range .ToolCalls }}<tool_call>{"name": "{{ .Function.Name }}", \
"arguments": {{ .Function.Arguments }}}</tool_call>{{ end }}"""


@pytest.fixture(scope="module")
def create(tmp_path_factory):
    """Starts the server, and gives a function that adds a model to it."""
    from huggingface_hub import snapshot_download

    home, ollama = tmp_path_factory.mktemp("ollama"), os.environ["RULEKEEP_TEST_OLLAMA"]
    weights = snapshot_download(
        SMOLLM2, allow_patterns=["*.json", "*.safetensors"], local_dir=home / "weights"
    )
    address = f"127.0.0.1:{free_port()}"
    own = {"HOME": str(home), "OLLAMA_HOST": address, "OLLAMA_NO_CLOUD": "1", "OLLAMA_CONTEXT_LENGTH": "4096"}

    def create(name, modelfile):
        (home / "Modelfile").write_text(modelfile)
        subprocess.run([ollama, "create", name], cwd=home, env=own, check=True, capture_output=True)
        return f"ollama/{name}"

    with serving([ollama, "serve"], f"http://{address}", own), pytest.MonkeyPatch.context() as patch:
        patch.setenv("OLLAMA_HOST", address)
        create("smol", MODELFILE.format(weights=weights, tools=TOOLS))
        yield create


def test_a_prompt_that_fits_is_scored_and_one_that_is_cut_is_an_overflow(create, tmp_path):
    def attempt(model, **more):
        grid = {"condition": "zero-distance", "samples": 1, "seed": 1, "workers": 1, "max_turns": 1}
        out = tmp_path / model.replace("/", "-")
        [result] = rulekeep.run(model=model, max_output=8, out=out, report=False, **grid | more).results()
        return result

    whole = attempt("ollama/smol")
    assert whole.status == "failed" and whole.tokens < whole.prompt_tokens < 4096
    for lost in (2, 50):
        context = whole.prompt_tokens * (100 - lost) // 100
        model = create(f"lost-{lost}", f"FROM smol\nPARAMETER num_ctx {context}")
        cut = attempt(model)
        assert cut.status == "overflow" and f"holds {context:,}" in cut.error
        assert 0.8 * context < cut.prompt_tokens <= context
    # The same server, under the name of any other.
    address = f"http://{os.environ['OLLAMA_HOST']}/v1"
    assert attempt("compat/lost-50", base_url=address).status == "overflow"


def test_doctor_finds_the_real_context_and_a_model_without_tools(create, capsys):
    model = create("plain", 'FROM smol\nTEMPLATE "{{ range .Messages }}{{ .Content }}\n{{ end }}"')
    assert main(["doctor", "--model", model, "--temperature", "0", "--max-output", "8"]) == 1
    said = " ".join(capsys.readouterr().out.split())
    assert "free" in said and "ok key, address" in said and "ok usage" in said
    assert "cuts a prompt to 4,096 tokens" in said
    assert "failed history" in said and "does not support tools" in said and "--tool-calls prompted" in said
