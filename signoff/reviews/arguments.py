"""Editing an action's arguments: reading what a person typed, and checking the result."""

import difflib
import json
import re
from datetime import datetime
from typing import Any

# Imported up front: the import reads files, which the server forbids once its event loop runs.
from jsonschema import Draft202012Validator, FormatChecker
from jsonschema.exceptions import ValidationError, best_match
from referencing import Registry

from signoff.errors import Invalid
from signoff.reviews.actions import Action
from signoff.reviews.decisions import Edit
from signoff.reviews.json_values import Json
from signoff.text import folded, one_line
from signoff.translatable import joined, words

YES, NO = ("yes", "y", "是", "好"), ("no", "n", "否", "不")
_BOOLEAN_WORDS = dict.fromkeys((*YES, "true"), True) | dict.fromkeys((*NO, "false"), False)
_REFUSAL = re.compile(
    r"(?:0|no+|nope|nah|not|never|don['’]?t|do not|stop|cancel|abort|reject|den(?:y|ied)|decline"
    r"|refuse|wait|false|none|null)(?:l?ed|d)?(?![\w'’-]|[.,:/]\d)|[不否别勿停]|先别|请[不别勿]|取消|拒绝|算了"
)
_JSON_HINTS = {
    r"\A\s*\Z": "It is empty.",
    "```": "Leave out the ``` lines.",
    "//|/\\*|#": "JSON has no comments.",
    "[“”＂，：｛｝［］【】\u3000]": "Use half-width punctuation.",
    r",\s*+[]}]": "Leave out the comma after the last item.",
    "'": 'Put text in double quotes (").',
}


# Only formats whose bad values a tool's own parser is sure to refuse as well.
_FORMATS = FormatChecker(["date", "email"])


@_FORMATS.checks("date-time", raises=ValueError)
def _is_date_time(value: object) -> bool:
    return not isinstance(value, str) or bool(datetime.fromisoformat(value.upper()))


def edited_args(action: Action, edit: Edit) -> Json:
    """Apply an edit to the action's arguments, check the result, and return what will run."""
    if edit.of_state:
        raise Invalid(
            words(
                "{tool} has not run. Edit its arguments, or respond in its place.", tool=action.name
            )
        )
    if edit.tool not in (None, action.name):
        raise Invalid(
            words(
                "An edit may change the arguments of {tool}, not the tool. To get {other} instead, "
                "reject this call and say so in the reason.",
                tool=action.name,
                other=edit.tool,
            )
        )
    if not edit.args and not edit.tool:
        raise Invalid(words("The edit names no argument. To run the call as it is, approve it."))
    # A tool ignores arguments that it does not know, so after a typo the old value would run.
    # Without a schema only a whole call can be trusted to add one.
    known = [*action.args, *(action.schema or {}).get("properties", {})]
    open_ended = action.schema.get("additionalProperties") if action.schema else edit.tool
    for name in edit.args:
        if name not in known and not open_ended:
            near = difflib.get_close_matches(name.lower(), known, n=1)
            lacks = words("{tool} has no argument {name!r}.", tool=action.name, name=name)
            has = words("It has: {names}.", names=", ".join(action.args))
            raise Invalid(
                joined([lacks, words("Did you mean {name}?", name=near[0]) if near else has])
            )
    args = edit.args if edit.tool else action.args | edit.args
    if action.schema:
        check_schema(args, action.schema, words("The edit does not fit {tool}", tool=action.name))
    return args


def schema_errors(
    value: Any, schema: Json, complaint: str, kind: Any = Draft202012Validator
) -> list[ValidationError]:
    """List each way in which the value does not fit the schema."""
    # An empty registry: a `$ref` from the server must not make us fetch a URL.
    validator = kind(schema, registry=Registry(), format_checker=_FORMATS)
    try:
        return list(validator.iter_errors(value))
    except Exception as broken:  # a malformed schema can raise anything
        raise Invalid(
            words(
                "{complaint}: its schema cannot be used ({error})",
                complaint=complaint,
                error=type(broken).__name__,
            )
        ) from None


def check_schema(
    value: Any, schema: Json, complaint: str, kind: Any = Draft202012Validator
) -> None:
    if clause := schema_error_message(value, schema, complaint, kind):
        raise Invalid(words("{clause}.", clause=clause))


def schema_error_message(value: Any, schema: Json, complaint: str, kind: Any) -> str | None:
    """Why the value does not fit the schema, with no full stop."""
    try:
        error = best_match(schema_errors(value, schema, complaint, kind))
    except Invalid as unusable:
        return str(unusable)
    if not error:
        return None
    place = ".".join(map(str, error.absolute_path))
    flaw = f"{place}: " * bool(place) + one_line(error.message, 300)
    return words("{complaint}: {flaw}", complaint=complaint, flaw=flaw)


def parse_argument(action: Action, name: str, text: str) -> Any:
    """Convert what a person typed for an argument to that argument's type."""
    declared = (action.schema or {}).get("properties", {}).get(name, {})
    return parse_as_type(declared, action.args.get(name), name, text)


def yes_or_no(text: str) -> bool | None:
    """Read a text as True or False, or None if neither. One that begins as a refusal is False."""
    said = folded(text).strip(" \t\r\n.!。\"'“”")
    return False if _REFUSAL.match(said) else _BOOLEAN_WORDS.get(said)


def parse_as_type(declared: Json, current: Any, name: str, text: str) -> Any:
    """Convert typed text to the type that the schema declares, or else to that of `current`."""
    types = _types(declared)
    takes_text = "string" in types if types else isinstance(current, str | None)
    if takes_text and (types == {"string"} or isinstance(current, str)):
        return text
    word = folded(text).strip()
    if (
        not takes_text
        and word in _BOOLEAN_WORDS
        and ("boolean" in types or isinstance(current, bool))
    ):
        return _BOOLEAN_WORDS[word]
    try:
        return parse_json(text, name)
    except Invalid:
        if takes_text:
            return text
        raise Invalid(
            f'{name} is not text: write it as JSON, such as 3, true, ["a"] or "text in quotes".'
        ) from None


def _types(declared: Any) -> set[str]:
    match declared:
        case {"anyOf": list(options)}:
            return set().union(*map(_types, options))
        case {"type": str(name)}:
            return {name}
        case {"type": list(names)}:
            return set(map(str, names))
        case {"$ref": str()}:
            return {"string", "object"}  # an enum or a nested model: the schema's check tells
    return set()


def parse_json(text: str, what: str) -> Any:
    try:
        return json.loads(text.lstrip("\ufeff"))
    except (ValueError, RecursionError) as error:
        bare = re.sub(r'"(?:\\.|[^"\\])*+"', '""', text)
        hint = next((f" {fix}" for slip, fix in _JSON_HINTS.items() if re.search(slip, bare)), "")
        raise Invalid(f"{what} is not valid JSON: {error}.{hint}") from None


def parse_object(text: str, what: str) -> Json:
    value = parse_json(text, what)
    if not isinstance(value, dict):
        raise Invalid(f'{what} must be a JSON object, such as {{"name": "value"}}.')
    return value
