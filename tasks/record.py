"""The base of every pydantic model that enters or leaves rulekeep."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """Immutable, and strict about field names."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)
