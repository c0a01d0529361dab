"""A rule's `when` and `people`, in the Common Expression Language."""

import contextlib
import difflib
import functools
import re
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import TypeAdapter, ValidationError

from signoff.errors import Invalid
from signoff.reviews import masking
from signoff.reviews.preview import KIND_AND_TABLES, Preview
from signoff.text import folded, one_line, texts_in
from signoff.translatable import words

PREVIEW = ("rows", "kind", "tables", "warnings", "summary")
_VARIABLES = "args, preview, requester, attributes, context, metadata and agent"
# SQL ignores letter case, so a model's `Customers` must not slip past a rule on `customers`.
_CASES: dict[str, tuple[str, Callable[[str], str]]] = {
    "requester": ("lower", folded),
    "preview.tables": ("lower", folded),
    "preview.kind": ("upper", str.upper),
}


@functools.cache
def _environment(*, typed: bool = False) -> Any:
    # It is large, and most configurations have no condition.
    from cel_expr_python import cel
    from cel_expr_python.ext import ext_strings

    fields = cel.Type.Map(cel.Type.STRING, cel.Type.DYN)
    variables = {"args": fields, "preview": fields, "requester": cel.Type.STRING}
    variables |= {"context": fields, "metadata": fields, "agent": cel.Type.STRING}
    variables["attributes"] = cel.Type.Map(cel.Type.STRING, cel.Type.STRING)
    if typed:
        text, texts = cel.Type.STRING, cel.Type.List(cel.Type.STRING)
        variables |= {"preview_kind": text, "preview_summary": text, "preview_tables": texts}
        variables |= {"preview_warnings": texts}
    return cel.NewEnv(variables=variables, extensions=[ext_strings.ExtStrings()])


def _compile(text: str, example: str, variables: str) -> Any:
    try:
        expression = _environment().compile(text)
    except RuntimeError as error:
        said = _error_text(error)
        hint = f"It can use {variables}" if "undeclared" in said else ""
        if re.search(r"\b(and|or|not|True|False|None)\b|[^=!<>]=[^=]", _without_strings(text)):
            hint = "Write &&, ||, !, ==, true, false and null"
        elif not _without_strings(text).isascii():
            hint = "Use half-width punctuation and plain quotes"
        raise Invalid(f"{said}. {hint or f'Write it as in: {example}'}.") from None
    for holder in ("context", "metadata", "attributes"):
        for name in filter(masking.is_secret, keys_in(text, holder)):
            raise Invalid(f"{holder}.{name} is taken for a secret, which no rule sees. Rename it.")
    return expression


@functools.lru_cache(maxsize=1024)
def compiled_names(people: str) -> Any:
    example = "[attributes.manager], or ['alice', 'bob']"
    variables = f"{_VARIABLES.replace('preview, ', '')}. Put a name in quotes, as in ['alice']"
    expression = _compile(people, example, variables)
    if not re.fullmatch("(LIST<)?(STRING|DYN)>?", expression.return_type().name()):
        raise Invalid(f"it gives no names. Write it as in: {example}.")
    if re.search(r"(?<![\w.])preview\b", _without_strings(people)):
        raise Invalid("an edit has no preview. Test that in a stage's `when` instead.")
    return expression


def names(people: str, facts: Mapping[str, Any]) -> tuple[str, ...]:
    """Evaluate `people` to names in lower case. Raises `Invalid` if it cannot be worked out."""
    value = _evaluate(compiled_names(people), facts)
    given = value if isinstance(value, list) else [value]
    if not all(isinstance(each, str) for each in given):
        raise Invalid(words("it gives something that is not a name"))
    return tuple(dict.fromkeys(filter(None, (folded(each).strip() for each in given))))


def lists_requester(people: str) -> bool:
    """Whether `people` names the requester: `[requester]` does, `[bosses[requester]]` does not."""
    return bool(
        re.search(r"(^|(?<![\w\])}])\[|,)\s*requester\s*($|[\],])", _without_strings(people))
    )


@functools.lru_cache(maxsize=1024)
def compiled(condition: str) -> Any:
    expression = _compile(condition, "args.amount > 1000", _VARIABLES)
    if expression.return_type().name() not in ("BOOL", "DYN"):
        raise Invalid("it is not true or false. Write it as in: args.amount > 1000.")
    for name in re.findall(r"(?<![\w.])preview\.(\w+)\b(?!\()", _without_strings(condition)):
        if name not in PREVIEW:
            near = difflib.get_close_matches(name, PREVIEW, n=1) or PREVIEW
            raise Invalid(f"a preview has no {name}. Did you mean {' or '.join(near)}?")
    _check_types(condition)
    for name, (case, cased) in _CASES.items():
        for typed in _compared_with(name, condition):
            if typed != cased(typed):
                raise Invalid(f"{name} is in {case} case, so write {one_line(cased(typed), 80)}.")
    return expression


@functools.lru_cache(maxsize=4096)
def keys_in(condition: str, holder: str) -> frozenset[str]:
    """Find the keys of `holder` that a condition uses.

    As in `attributes.team`, `attributes['team']` and `'team' in attributes`.
    """
    it, quoted = rf"(?<![\w.]){holder}\b", r"""["']([^"']+)["']"""
    named = re.findall(rf"{it}\.(\w+)\b(?!\()", _without_strings(condition))
    named += re.findall(rf"{it}\s*\[\s*{quoted}", condition)
    return frozenset([*named, *re.findall(rf"{quoted}\s+in\s+{it}(?![.\[])", condition)])


def _check_types(condition: str) -> None:
    """Refuse a comparison of different types: they are simply unequal, so it would never match."""
    if any(re.search("['\"]", typed) for typed in _compared_with("preview.rows", condition)):
        raise Invalid("preview.rows is a number, so write it without quotes.")
    typed = re.sub(r"\bhas\s*\(\s*preview\.\w+\s*\)", "true", condition)
    typed = re.sub(r"(?<![\w.])preview\.(kind|summary|tables|warnings)\b", r"preview_\1", typed)
    try:
        _environment(typed=True).compile(re.sub(r"(?<![\w.])null\b", "dyn(null)", typed))
    except RuntimeError as error:
        raise Invalid(
            f"{_error_text(error)}. A preview's kind is a text, and its tables are a list. "
            "Write it as in: preview.kind == 'DELETE' && 'customers' in preview.tables."
        ) from None


def _compared_with(name: str, condition: str) -> list[str]:
    """The literals that stand on the other side of a comparison with it."""
    it, sign = rf"(?<![\w.]){re.escape(name)}\b", r"\s*(?:[=!]=|in)\s*"
    literal = r"""('[^']*'|"[^"]*"|\[[^]]*])"""
    method = r"\.(?:contains|startsWith|endsWith)\(\s*|\.(?:exists|all)\(\s*\w+\s*,\s*\w+" + sign
    forms = (rf"{it}(?:{sign}|{method}){literal}", rf"{literal}{sign}{it}(?!\.)")
    return [typed for form in forms for typed in re.findall(form, condition)]


@functools.lru_cache(maxsize=4096)
def uses(condition: str, variable: str) -> bool:
    return bool(re.search(rf"(?<![\w.]){variable}\b", condition))


def preview_variables(preview: Preview | None) -> dict[str, Any]:
    """Build the `preview` variable of a condition.

    What is not fully known is left out, so that `has(preview.rows)` tells.
    """
    if not preview:
        return {}
    # The library takes no subclass of `str`, such as a `Text`.
    summary, *warnings = map(str.__str__, (preview.summary, *preview.warnings))
    facts: dict[str, Any] = {"summary": summary, "warnings": warnings}
    if preview.rows is not None:
        facts["rows"] = preview.rows
    if preview.kind:
        facts["kind"] = ", ".join(_kinds(", ".join([preview.kind, *preview.indirect_kinds])))
    if preview.tables or preview.kind == "SELECT":  # which may well name none
        names = (*preview.tables, *preview.indirect_tables)
        facts["tables"] = list(dict.fromkeys(map(folded, names)))
    return {name: value for name, value in facts.items() if name not in preview.incomplete}


def _kinds(joined: str) -> list[str]:
    return list(dict.fromkeys(kind.strip().upper() for kind in joined.split(",")))


def verdict(
    condition: str, facts: Mapping[str, Any], preview: Preview | None, *, approves: bool
) -> bool | None:
    """Whether the condition holds of an action with this preview. None where it may or may not.

    The condition of a rule that `approves` by itself must hold for each of several kinds.
    """
    known = preview_variables(preview)

    def given(condition: str = condition, **instead: Any) -> bool:
        return holds(condition, {**facts, "preview": known | instead})

    if not preview or not uses(condition, "preview"):
        return given()
    try:
        whole = given()
        if not whole and preview.incomplete:
            # `has(preview.tables) && …` must not let through what may touch any table.
            test = rf"\bhas\s*\(\s*preview\s*\.\s*({'|'.join(KIND_AND_TABLES)})\s*\)"
            if given(re.sub(test, "true", condition)):
                return None
    except Invalid:
        given(**{"kind": "", "tables": [], **known})  # raises again, unless only these lacked
        return None
    kinds = _kinds(known.get("kind", ""))
    if len(kinds) == 1:
        return whole
    each = [given(kind=kind) for kind in kinds]
    if not whole:
        return None if any(each) else False
    # One that holds of no kind at all, as `kind != 'DELETE'` does, is there to leave some out.
    return True if all(each) or not (approves or given(kind="")) else None


def holds(condition: str, facts: Mapping[str, Any]) -> bool:
    """Evaluate a condition. Raises `Invalid` if it cannot be worked out."""
    result, args = _evaluate_bool(condition, facts), facts.get("args")
    # To the condition "5" is simply not 5, but the tool reads it as 5.
    read = _coerce_args(args, _expected_types(condition), "args")
    if read != args and _evaluate_bool(condition, {**facts, "args": read}) != result:
        raise Invalid(words("an argument is a text where a number, true or false is expected"))
    return result


@functools.lru_cache(maxsize=1024)
def _expected_types(condition: str) -> dict[str, TypeAdapter[Any]]:
    """The arguments that are compared with a number, or with true or false."""
    name, sign, literal = (
        r"(args(?:\.\w+)+)",
        r"\s*(?:[=!]=|in\s*\[)\s*",
        r"(-?\d[\d.]*|true|false)",
    )
    pairs = re.findall(name + sign + literal, code := _without_strings(condition))
    pairs += [pair[::-1] for pair in re.findall(literal + sign + name, code)]
    return {path: TypeAdapter(bool if typed.isalpha() else int | float) for path, typed in pairs}


def _coerce_args(value: Any, expected: Mapping[str, TypeAdapter[Any]], path: str) -> Any:
    if isinstance(value, dict) and any(each.startswith(f"{path}.") for each in expected):
        return {key: _coerce_args(each, expected, f"{path}.{key}") for key, each in value.items()}
    if path in expected and isinstance(value, str):
        with contextlib.suppress(ValidationError):
            return expected[path].validate_python(value)
    return value


def _evaluate_bool(condition: str, facts: Mapping[str, Any]) -> bool:
    if not isinstance(result := _evaluate(compiled(condition), facts), bool):
        raise Invalid(words("it is not true or false"))
    return result


def _evaluate(expression: Any, facts: Mapping[str, Any]) -> Any:
    # The library reads a string only as far as a NUL, and a tool reads all of it.
    if any("\0" in text for text in texts_in(dict(facts))):
        raise Invalid(words("the action holds a NUL character"))
    try:
        value = expression.eval(data=facts)
    except (RuntimeError, ValueError, TypeError) as error:
        raise Invalid(_error_text(error)) from None
    if value.type().name() == "ERROR":
        raise Invalid(_error_text(value.value()))
    return value.plain_value()


def _without_strings(condition: str) -> str:
    return re.sub(r"""(["'])(\\.|(?!\1).)*\1""", "''", condition)


def _error_text(error: object) -> str:
    line = str(error).partition("\n")[0]
    noise = r"^[A-Z_]+: (ERROR: <input>:\d+:\d+: )?| \(in container ''\)| \[[A-Z_]+\]$"
    return one_line(re.sub(noise, "", line), 200)
