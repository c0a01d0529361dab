"""Read what a JSON Schema says about a field, and word its validation errors.

A schema comes from the server, so any part of it may be missing or of the wrong type.
"""

import json
from collections.abc import Iterator
from typing import Any

from reviewer_ui.i18n import t
from signoff import Invalid
from signoff.reviews.arguments import schema_errors
from signoff.reviews.json_values import Json
from signoff.text import as_text, one_line

Path = tuple[str | int, ...]

_KINDS = {bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}


def resolved(declared: Any, root: Json) -> Json:
    """Return the schema with its `$ref` followed, and "this or null" read as a nullable "this"."""
    for _ in range(5):
        match declared, root.get("$defs"):
            case {"$ref": str(ref), **rest}, dict(known):
                target = known.get(ref.removeprefix("#/$defs/"))
                declared = (target if isinstance(target, dict) else {}) | rest
            case {"type": [str(name), "null"] | ["null", str(name)], **rest}, _:
                declared = rest | {"type": name, "nullable": True}
            case {
                "anyOf": [dict(only), {"type": "null"}] | [{"type": "null"}, dict(only)],
                **rest,
            }, _:
                declared = only | rest | {"nullable": True}
    return declared if isinstance(declared, dict) else {}


def kind(declared: Json, value: Any) -> str:
    """The type to offer a field for. Where the schema allows several, it is typed as text."""
    match declared:
        case {"type": str(name)}:
            return name
        case {"type": _} | {"anyOf": _} | {"oneOf": _} if not isinstance(value, list | dict):
            return "string"
    return _KINDS.get(type(value), "string")


def properties(declared: Json, value: Any) -> Json:
    """The fields of an object: those that the schema names, and then any others that it has."""
    if kind(declared, value) != "object" and "properties" not in declared:
        return {}
    if isinstance(value, str | int | float | list):
        return {}
    named = declared["properties"] if isinstance(declared.get("properties"), dict) else {}
    given = value if isinstance(value, dict) else {}
    return named | {name: {} for name in given if name not in named}


def infer_from_value(value: Any) -> Json:
    """Infer a field's schema from an example value."""
    name = kind({}, value)
    return {} if value is None else {"type": "number" if name == "integer" else name}


def title(name: str, declared: Any) -> str:
    given = declared.get("title") if isinstance(declared, dict) else None
    return given if isinstance(given, str) and given.strip() else name


def choices(declared: Json, kind: str) -> list[tuple[Any, str]]:
    """Each value that may be chosen, with its title if it has one."""
    options = declared.get("oneOf") or declared.get("anyOf") or [declared]
    found: list[tuple[Any, str]] = []
    for option in options if isinstance(options, list) else ():
        match option:
            case {"const": constant}:
                found.append((constant, "" if option is declared else title("", option)))
            case {"enum": list(listed)}:
                found += ((each, "") for each in listed)
            case {"type": "null"}:
                found.append((None, ""))
            case _:
                found = [(True, ""), (False, "")] if kind == "boolean" else []
                break
    lacks_null = found and declared.get("nullable") and (None, "") not in found
    return [*found, (None, "")] if lacks_null else found


def empty(declared: Json) -> Any:
    """Return the value that an empty field of this type stands for, or None if there is none."""
    plain = not declared.keys() & {"format", "enum", "const"}
    return {"string": "", "array": []}.get(str(declared.get("type"))) if plain else None


def is_lines(declared: Json, value: Any) -> bool:
    """Whether a list holds only texts that can be edited one per line without loss."""
    items = value if isinstance(value, list) else []
    plain = all(isinstance(i, str) and i == i.strip() and len(i.splitlines()) == 1 for i in items)
    match declared:
        case {"items": {"type": "string"}}:
            return plain
    return plain and bool(items)


def defaults(schema: Json, root: Json | None = None, depth: int = 3) -> Json:
    """Collect the defaults of an object's fields, and of those in its required objects."""
    root = root or schema
    declared, found = resolved(schema, root), {}
    for name, each in properties(declared, None).items():
        if "default" in (own := resolved(each, root)):
            found[name] = own["default"]
        elif depth and name in required(declared) and (inner := defaults(own, root, depth - 1)):
            found[name] = inner
    return found


def required(declared: Json) -> list[Any]:
    return names if isinstance(names := declared.get("required"), list) else []


def validation_errors(value: Any, schema: Json) -> Iterator[tuple[Path, str]]:
    """Validate the value, and yield each error's path and translated message."""
    for flaw in schema_errors(value, schema, t("This cannot be checked")):
        while flaw.context and len(flaw.context) <= 2:  # of "this or null", speak about "this"
            flaw = flaw.context[0]
        path, wanted = tuple(flaw.absolute_path), flaw.validator_value
        if flaw.validator == "required" and isinstance(wanted, list):
            given: Any = flaw.instance
            yield from (((*path, name), t("Fill this in.")) for name in wanted if name not in given)
            continue
        limit = one_line(as_text(wanted), 200)
        if (flaw.validator, wanted) == ("type", "integer"):
            yield path, t("This must be a whole number.")
            continue
        if (flaw.validator, wanted) in (("pattern", r"\S"), ("minLength", 1)):
            yield path, t("Fill this in.")
            continue
        formats = {
            "date": t("Write a date, as in 2027-01-31."),
            "date-time": t("Write a date and a time, as in 2027-01-31T09:30:00+08:00."),
            "email": t("Write a mail address, as in name@example.com."),
        }
        words = {
            "format": formats.get(limit, ""),
            "minItems": t("This needs at least {limit} items.", limit=limit),
            "maxItems": t("This takes at most {limit} items.", limit=limit),
            "type": t("This must be of the type {limit}.", limit=limit),
            "enum": t("This must be one of {limit}.", limit=limit),
            "pattern": t("This must match the pattern {limit}.", limit=limit),
            "minimum": t("This must be at least {limit}.", limit=limit),
            "maximum": t("This must be at most {limit}.", limit=limit),
            "exclusiveMinimum": t("This must be more than {limit}.", limit=limit),
            "exclusiveMaximum": t("This must be less than {limit}.", limit=limit),
            "minLength": t("This needs at least {limit} characters.", limit=limit),
            "maxLength": t("This takes at most {limit} characters.", limit=limit),
        }
        yield path, words.get(str(flaw.validator), one_line(flaw.message, 300))


def json_error_message(error: Invalid) -> str:
    """Word a JSON syntax error, with its line and column."""
    cause: BaseException | None = error
    while cause and not isinstance(cause, json.JSONDecodeError):
        cause = cause.__context__
    where = {"line": getattr(cause, "lineno", 1), "column": getattr(cause, "colno", 1)}
    return t(
        "This is not valid JSON, at line {line}, column {column}. Use half-width punctuation, "
        "and put text in double quotes.",
        **where,
    )
