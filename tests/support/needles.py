"""Needle files and latent episodes for tests. The needles are our own."""

import json

from rulekeep.tasks.generate import build
from rulekeep.tasks.latent.needlefile import needles_source
from rulekeep.tasks.spec import Spec

SPEC_FIELDS = {"condition", "haystack", "needles", "position", "families", "form", "tokenizer", "task"}


def latent_spec(length=500, **settings):
    """Any setting that is not a field of Spec is an option."""
    fields = {name: settings.pop(name) for name in SPEC_FIELDS & settings.keys()}
    return Spec(domain="latent", length=length, options=settings, **fields)


def latent(index=0, seed=1, **settings):
    return build(latent_spec(**settings), seed, index)[0]


def haystack_of(episode):
    return "\n\n".join(message.content for message in episode.problem.history)


def group(**changes):
    fields = {
        "id": "0001",
        "reasoning_type": "instruments",
        "system_prompt": "",
        "needle": "By the way, {CHAR} practises the {1} daily.",
        "questions": {"onehop": "Who plays a {2} instrument?", "direct": "Who practises the {1}?"},
        "distractors": {"onehop": "A {2} section was hired."},
        "character_set": ["Ann", "Anna", "Bert", "Cleo", "Dov", "Edda"],
        "tests": {"T1": {"input_args": ["oboe", "woodwind"]}, "T2": {"input_args": ["tuba", "brass"]}},
    }
    return {name: value for name, value in (fields | changes).items() if value is not None}


def needle_file(folder, *groups):
    path = folder / "needles.json"
    path.write_text(json.dumps(list(groups) or [group()]))
    return needles_source(path)
