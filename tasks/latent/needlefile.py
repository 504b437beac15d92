"""A user's needle set, in NoLiMa's file format."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError, field_validator

from rulekeep.sandbox.errors import InputError, unknown
from rulekeep.tasks.latent.needles import CHARACTER, HOPS, Needle, builtin_needles
from rulekeep.tasks.latent.wording import reasoning_in
from rulekeep.tasks.spec import Source
from rulekeep.tasks.text.textfile import read_text

MAX_FILE_BYTES = 5_000_000
MAX_NEEDLES = 20_000

_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]
_BLANK = re.compile(r"\{(\w+)\}")


class _Foreign(BaseModel):
    """The format is another project's, so fields that we do not know are passed over."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)


class _Test(_Foreign):
    input_args: list[_Text]
    gold_answers: list[_Text] = []

    @field_validator("gold_answers", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return [value] if isinstance(value, str) and value else value or []


class _Group(_Foreign):
    id: _Text
    reasoning_type: str | None = None
    system_prompt: str | None = None
    task_template: str | None = None
    needle: _Text
    questions: dict[str, _Text] = Field(min_length=1)
    distractors: dict[str, _Text] | None = None
    character_set: list[_Text] | None = None
    tests: dict[str, _Test] = Field(min_length=1)
    exclusive: bool = False
    rivals: list[_Text] = []
    metric: Literal["contains", "lastline_contains"] | None = None


class _Fault(ValueError):
    """The field at fault, and what is wrong with it."""


def needles_source(path: str | Path) -> Source:
    """Checks a needle file, and names it by its content."""
    file = Path(path).expanduser()
    return Source(path=str(file.absolute()), sha256=_read(file)[1])


@lru_cache(maxsize=8)
def open_needles(source: Source | None) -> tuple[Needle, ...]:
    if source is None:
        return builtin_needles()
    needles, digest = _read(Path(source.path))
    if digest != source.sha256:
        raise InputError(
            f"The needles in {source.path} have changed since these settings were recorded. "
            "Restore the file, or start a new run."
        )
    return needles


def _read(path: Path) -> tuple[tuple[Needle, ...], str]:
    text = read_text(path, MAX_FILE_BYTES)
    try:
        groups = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from error
    if not isinstance(groups, list) or not groups:
        raise InputError(f"{path} must hold a JSON list of one or more needle groups.")
    needles: list[Needle] = []
    for number, raw in enumerate(groups, 1):
        name = repr(raw["id"]) if isinstance(raw, dict) and "id" in raw else f"number {number}"
        try:
            needles += _expand(_group(raw))
        except _Fault as fault:
            field, cause = fault.args
            raise InputError(f"{path}: group {name}, field {field!r}: {cause.rstrip('.')}.") from fault
        if len(needles) > MAX_NEEDLES:
            raise InputError(f"{path} is over the limit of {MAX_NEEDLES:,} needle-question pairs. Split it.")
    [(commonest, times)] = Counter(needle.id for needle in needles).most_common(1)
    if times > 1:
        raise InputError(
            f"{path}: field 'id': two groups give the pair {commonest!r}. Make the ids distinct."
        )
    known = {needle.group for needle in needles}
    for needle in needles:
        for other in sorted(set(needle.safe_groups) - known):
            raise InputError(f"{path}: group {needle.group!r}, field 'rivals': there is no group {other!r}.")
    return tuple(needles), sha256(json.dumps(groups).encode()).hexdigest()


def _group(raw: Any) -> _Group:
    if not isinstance(raw, dict):
        raise _Fault("id", "a group must be a JSON object with id, needle, questions and tests")
    try:
        group = _Group.model_validate(raw)
    except ValidationError as error:
        first = error.errors()[0]
        raise _Fault(".".join(map(str, first["loc"])), first["msg"]) from error
    for field, types in (("questions", group.questions), ("distractors", group.distractors or {})):
        for question_type in types:
            if question_type.lower() not in HOPS:
                raise _Fault(field, str(unknown("question type", question_type, HOPS)))
    for blank in ("{haystack}", "{question}"):
        if group.task_template and group.task_template.count(blank) != 1:
            raise _Fault("task_template", f"it must hold {blank} once")
    if CHARACTER in "".join([group.needle, *group.questions.values()]) and not group.character_set:
        raise _Fault("character_set", f"the group uses {CHARACTER}, so list some names")
    return group


def _expand(group: _Group) -> Iterator[Needle]:
    questions = {name.lower(): template for name, template in group.questions.items()}
    distractors = {name.lower(): template for name, template in (group.distractors or {}).items()}
    # A direct question is a variant of the latent ones, and a pair of its own only where there are none.
    types = [name for name in questions if name != "direct"] or ["direct"]
    inverted = group.id != _subject(group.id)
    reasoning = reasoning_in(group.system_prompt, group.task_template)
    if group.metric == "lastline_contains":
        reasoning = "asked"
    for label, test in group.tests.items():
        text = " ".join(_fill("needle", group.needle, label, test).split())
        asked = {name: _fill(f"questions.{name}", t, label, test) for name, t in questions.items()}
        decoys = {
            name: " ".join(_fill(f"distractors.{name}", t, label, test).split())
            for name, t in distractors.items()
        }
        if CHARACTER not in text and not test.gold_answers:
            raise _Fault(f"tests.{label}.gold_answers", f"the needle has no {CHARACTER}, so give the answers")
        for name in types:
            names_the_answer = CHARACTER in text and CHARACTER not in asked[name]
            yield Needle(
                id=f"{group.id}_{label}_{name}",
                association=(group.reasoning_type or "").strip() or "unlabelled",
                group=_subject(group.id),
                hops=HOPS[name],
                order="inverted" if inverted else "default",
                text=text,
                question=asked[name],
                keywords=tuple(test.input_args),
                asked=tuple(arg for n, arg in enumerate(test.input_args, 1) if f"{{{n}}}" in questions[name]),
                direct=asked.get("direct"),
                distractor=decoys.get(name),
                exclusive=group.exclusive,
                safe_groups=tuple(map(_subject, group.rivals)),
                reasoning=reasoning,
                last_line=reasoning == "asked" and group.metric != "contains",
                characters=tuple(dict.fromkeys(group.character_set or ())),
                gold=() if names_the_answer else tuple(test.gold_answers),
                system_prompt=group.system_prompt or "",
                task_template=group.task_template or None,
            )


def _subject(group: str) -> str:
    """A group's id without the mark of inverted order."""
    return group[:-3] if group.lower().endswith("inv") else group


def _fill(field: str, template: str, label: str, test: _Test) -> str:
    values = {str(number): arg for number, arg in enumerate(test.input_args, 1)} | {"CHAR": CHARACTER}
    for blank in _BLANK.findall(template):
        if blank.isdecimal() and blank not in values:
            cause = f"{field} uses {{{blank}}}, but this test has {len(test.input_args)} arguments"
            raise _Fault(f"tests.{label}.input_args", cause)
        if blank not in values:
            raise _Fault(field, f"{{{blank}}} is neither {CHARACTER} nor the number of an argument")
    return _BLANK.sub(lambda match: values[match[1]], template)
