"""Our dataclasses as JSON: whole, for the ledger and the desk, or as users are shown them."""

import dataclasses
import functools
import json
from datetime import datetime
from typing import Any, TypeVar

from pydantic import TypeAdapter

from signoff.reviews.choices import Choice
from signoff.reviews.decisions import Reject
from signoff.reviews.review import Review

T = TypeVar("T")


def dumps(value: Any) -> str:
    """Serialise to JSON that any database takes: a NUL and a lone surrogate are escaped."""
    text = json.dumps(value, default=_encode_all_fields, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="backslashreplace").decode()


def load(kind: type[T], value: Any) -> T:
    """Build a `kind` from parsed JSON. Keys that only a newer Signoff knows are left out."""
    loaded: T = _adapter(kind).validate_python(value)  # type: ignore[arg-type]
    return loaded


def loads(kind: type[T], text: str) -> T:
    return load(kind, json.loads(text))


def public(value: Any) -> Any:
    """A `default` for `json.dumps`, which leaves out the fields that only Signoff needs."""
    if isinstance(value, datetime):
        return value.isoformat()
    fields = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.repr}
    if isinstance(value, Review) and value.ballot and value.ballot.choice.proposes:
        fields["proposal"] = {"by": value.ballot.proposer, **value.ballot.choice.dump()}
    return fields


def _encode_all_fields(value: Any) -> Any:
    match value:
        case datetime():
            return value.isoformat()
        case frozenset():
            return sorted(value)
        case Choice():
            rejections = (each for each in value.decisions if isinstance(each, Reject))
            return value.dump() | {"causes": [each.cause for each in rejections]}
    return {name: getattr(value, name) for name in _field_names(value.__class__)}


@functools.cache
def _field_names(kind: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(kind)]


@functools.cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
