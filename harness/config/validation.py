"""pydantic's complaints as one message that names the field, the cause and the nearest valid name."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from rulekeep.sandbox.errors import InputError, unknown

M = TypeVar("M", bound=BaseModel)

_MOST_FAULTS = 5


def validated(model: type[M], data: object, origin: str = "") -> M:
    """`origin` says where the data came from, such as a file's name."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        faults = dict.fromkeys(_fault(model, details) for details in error.errors())
        text = "\n".join(list(faults)[:_MOST_FAULTS])
        raise InputError(f"{origin}: {text}" if origin else text) from None


def _fault(model: type[BaseModel], details: ErrorDetails) -> str:
    place = details["loc"]
    if details["type"] == "extra_forbidden":
        place, cause = place[:-1], str(unknown("setting", str(place[-1]), _fields(model, place[:-1])))
    elif details["type"] == "value_error":
        cause = str(details["ctx"]["error"])
    elif details["type"] == "missing":
        cause = "This setting is required."
    elif details["type"] == "less_than_equal":
        cause = f"{details['input']} is over the limit of {details['ctx']['le']:,}."
    else:
        cause = f"{details['msg']}, not {str(details['input'])[:60]!r}."
    # A table's number helps to find it. A value's place in a list does not, since the value is quoted.
    in_table = details["type"] == "extra_forbidden" or isinstance(details["input"], dict)
    while place and isinstance(place[-1], int) and not in_table:
        place = place[:-1]
    name = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in place).lstrip(".")
    return f"{name}: {cause}" if name else cause


def _fields(model: type[BaseModel], place: Sequence[int | str]) -> list[str]:
    models = [model]
    for part in place:
        fields = [m.model_fields[part] for m in models if isinstance(part, str) and part in m.model_fields]
        models = [inner for field in fields for inner in _models(field.annotation)] or models
    return list({field.alias or name for m in models for name, field in m.model_fields.items()})


def _models(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for inner in get_args(annotation):
        yield from _models(inner)
