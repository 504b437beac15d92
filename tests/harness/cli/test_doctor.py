import re
from importlib import metadata

import pytest

from rulekeep.cli import main


def report(capsys, *arguments):
    assert main(["doctor", *arguments]) == 0
    return re.sub(r"\s+", " ", capsys.readouterr().out)


def test_each_lack_comes_with_its_fix_and_no_key_is_shown(capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-secret")
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    requirements = ["rich>=14", 'pytest; extra == "here"', 'no-such-package>=1; extra == "absent"']
    monkeypatch.setattr(metadata, "requires", lambda name: requirements)
    text = report(capsys)
    assert "missing engine No Docker engine answers. Install and start Docker" in text
    assert "ok anthropic ANTHROPIC_API_KEY is set missing openai export OPENAI_API_KEY=" in text
    assert (
        f"ok here pytest {pytest.__version__} missing absent In the checkout: pip install '.[absent]'" in text
    )
    assert "sk-secret" not in text


@pytest.mark.docker
def test_an_image_is_tried_and_never_pulled(capsys):
    assert re.search(r"ok engine .* ok image \S+: Python 3", report(capsys))
    assert "missing image The Docker engine has no image" in report(capsys, "--image", "rulekeep-test:absent")
