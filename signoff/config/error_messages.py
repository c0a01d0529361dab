"""pydantic's errors, reworded for `signoff.toml`. None quotes a value, which may be a secret."""

import difflib
from collections.abc import Iterable
from dataclasses import is_dataclass
from types import UnionType
from typing import Any, NamedTuple, get_args, get_type_hints

from pydantic_core import ErrorDetails

from signoff.config.line_numbers import LineNumbers, Where
from signoff.config.tables import File
from signoff.text import folded, one_line

_TEMPLATES = {
    "value_error": "{key} {error}",
    "missing": '{key} is missing. Add {key} = "…".',
    "bool_type": "{key} must be true or false, without quotes.",
    "dict_type": "{key} must be a table, with its name in single brackets.",
    "dataclass_type": "{key} must be a table, with its name in single brackets.",
    "tuple_type": "{key} must be written [[{header}]], in double brackets.",
    "too_long": "{key} is given {actual_length:,} times, and the limit is {max_length}.",
}


class Mistake(NamedTuple):
    table: Where
    key: str | int
    words: str


def report(mistakes: Iterable[Mistake], places: LineNumbers) -> str:
    """Format the mistakes one to a line, in the order of the file."""
    ordered = sorted(dict.fromkeys(mistakes), key=lambda each: places.line(each.table, each.key))
    return "\n".join(f"{places.of(table, key)}: {words}" for table, key, words in ordered)


def explain(error: ErrorDetails) -> Mistake:
    where = tuple(part + 1 if isinstance(part, int) else part for part in error["loc"])
    table, key, kind = where[:-1], where[-1], error["type"]
    if kind == "unexpected_keyword_argument":
        return Mistake(table, key, _unknown_key_message(str(key), table))
    if kind == "dataclass_type" and table == ("users",):
        return Mistake(where, "", "write each user as [users.NAME], with roles and token_sha256.")
    if kind == "dataclass_type" and isinstance(key, int):
        table, key, kind = table[:-1], table[-1], "tuple_type"
    if kind == "dataclass_type" and key == "escalate":
        return Mistake(table, key, 'write escalate = { after = "2h", roles = ["director"] }.')
    header = ".".join(part for part in (*table, key) if isinstance(part, str))
    said = _TEMPLATES.get(kind, "{key}: {msg}.").format(
        key="the name" if key == "[key]" else key,
        header=header,
        msg=error["msg"],
        **error.get("ctx", {}),
    )
    return Mistake(table, key, said)


def _unknown_key_message(key: str, table: Where) -> str:
    known, of_a_rule = (
        _allowed_keys(table),
        key in _allowed_keys(("rule", 1)) and "escalate" not in table,
    )
    hint = f"Known here: {', '.join(known)}."
    if near := difflib.get_close_matches(folded(key), known, n=1, cutoff=0.7):
        hint = f"Did you mean {near[0]}?"
    if table and key in ("tenant", "retention"):
        hint = "It belongs at the top of the file, before any line in brackets."
    elif key == "stage":
        hint = "Begin each stage with [[rule.stage]], under its rule."
    elif of_a_rule and "stage" in table:
        hint = "It belongs to the rule. Move it above the rule's first [[rule.stage]] line."
    elif of_a_rule and not near:
        hint = "It belongs under a [[rule]] line."
    return f"{one_line(key, 60)!r} is not known. {hint}"


def _allowed_keys(table: Where) -> list[str]:
    """The keys that the table at that place may have."""
    kind: Any = File
    for part in table:
        if is_dataclass(kind):
            kind = get_type_hints(kind)[str(part)]
        else:  # one of several tables
            kind = next(filter(is_dataclass, get_args(kind)))
        if isinstance(kind, UnionType):  # one that may be left out
            kind = get_args(kind)[0]
    return list(get_type_hints(kind))
