"""Whether a state key can be given a value as JSON, and have the type that its graph expects."""

import json
import re
from collections.abc import Iterator
from typing import Any

from jsonschema import Draft202012Validator, validators

from signoff.reviews.json_values import Json
from signoff.reviews.type_hints import Path

_FORMATS = {"date", "date-time", "time", "duration", "uuid", "binary", "path", "base64url"}
# As a server writes a Decimal, a date, a UUID or bytes.
_DISGUISED = re.compile(r"[-+.\deE]*\d|\d{4}-\d\d-\d\d.*|[\da-f-]{36}|[\w+/]+={1,2}")

# JSON Schema counts 3.0 as an integer, and nothing makes an `int` of it on its way into a state.
StateValidator = validators.extend(  # type: ignore[no-untyped-call]
    Draft202012Validator,
    type_checker=Draft202012Validator.TYPE_CHECKER.redefine("integer", lambda _, v: type(v) is int),
)


def with_defs(schema: Json) -> Json:
    """Normalise a LangGraph.js schema to use `$defs`.

    LangGraph.js names its `$defs` "definitions", and calls a key with no type an object.
    """
    if "definitions" not in schema:
        return schema
    renamed: Json = json.loads(json.dumps(schema).replace('"#/definitions/', '"#/$defs/'))
    renamed["$defs"] = renamed.pop("definitions") | {"{}": {}}
    return renamed


def declared_objects(value: Any, declared: Any, schema: Json, path: Path = ()) -> Iterator[Path]:
    """The places in the value at which the schema asks for one of Python's own types.

    It cannot tell a pydantic model from a `TypedDict`, so both count. A list's items share a place.
    """
    if value is None or not isinstance(declared, dict):
        return
    target = schema.get("$defs", {}).get(str(declared.get("$ref")).removeprefix("#/$defs/"), {})
    options = [each for each in declared.get("anyOf", ()) if isinstance(each, dict)]
    is_decimal = {"type": "number"} in options and any("pattern" in each for each in options)
    is_special = declared.get("format") in _FORMATS or declared.keys() & {
        "uniqueItems",
        "prefixItems",
    }
    if is_decimal or is_special or target.keys() & {"properties", "enum"}:
        yield path
    for option in options:
        yield from declared_objects(value, option, schema, path)
    declared = target | declared
    if isinstance(value, list):
        for item in value:
            yield from declared_objects(item, declared.get("items"), schema, (*path, 0))
    elif isinstance(value, dict):
        for key, item in value.items():
            inner = declared.get("properties", {}).get(key, declared.get("additionalProperties"))
            yield from declared_objects(item, inner, schema, (*path, key))


def looks_plain(value: Any, declared: Json) -> bool:
    """Whether the value can only be plain JSON, and not a serialised date, Decimal or the like.

    This is for a server that does not say which types it holds.
    """
    kinds = {
        each.get("type")
        for each in (declared, *declared.get("anyOf", ()))
        if isinstance(each.get("type"), str)
    }
    match value:
        case str():
            return "string" in kinds or not _DISGUISED.fullmatch(value)
        case [int(year), int(month), int(day)] if year > 999 and month < 13 and day < 32:
            return "array" in kinds
        case list():
            return ("array" in kinds or not declared) and _are_ordinary(
                value, declared.get("items")
            )
        case dict():
            parts = _are_ordinary([*value.values()], declared.get("additionalProperties"))
            return "object" in kinds and parts and _are_ordinary([*value], None)
    return True


def _are_ordinary(items: list[Any], declared: Any) -> bool:
    return all(
        looks_plain(item, declared if isinstance(declared, dict) and declared else {"type": "null"})
        for item in items
    )
