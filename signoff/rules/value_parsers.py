"""Parsers for the values in `signoff.toml`. Each raises `Invalid` with what to write instead."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from signoff.errors import Invalid
from signoff.rules import conditions
from signoff.text import folded, hidden

MOST_APPROVALS = 20
LONGEST_NAME = 200
_UNITS = {
    1: "s sec secs second seconds 秒 秒钟",
    60: "m min mins minute minutes 分 分钟",
    3600: "h hr hrs hour hours 时 小时 个小时",
    86400: "d day days 天 日",
    604800: "w week weeks 周 星期",
}
_SECONDS = {unit: seconds for seconds, units in _UNITS.items() for unit in units.split()}
_PART = r"(\d{1,9}(?:\.\d+)?)\s*([^\W\d]+)\s*"


@dataclass(frozen=True)
class FromFile:
    """pydantic's context for `signoff.toml`. What a guard sends has been read once already."""

    team: bool


def parsed_with(read: Callable[[Any], Any]) -> BeforeValidator:
    """Marks a field that `read` makes out of what a person typed in the file."""

    def validate(value: Any, info: ValidationInfo) -> Any:
        try:
            return read(value) if isinstance(info.context, FromFile) else value
        except Invalid as error:
            raise ValueError(str(error)) from None

    return BeforeValidator(validate)


def needs_people(*, unless: tuple[Any, ...] = ()) -> AfterValidator:
    """Marks a field that open mode cannot honour, unless it has one of those values."""

    def validate(value: Any, info: ValidationInfo) -> Any:
        if info.context == FromFile(team=False) and value not in unless:
            raise ValueError(
                "needs people, and there are none. Add them with "
                "`signoff user add NAME --role ROLE`, or add [oidc]."
            )
        return value

    return AfterValidator(validate)


def text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise Invalid("must be text in quotes, and not empty. To leave it out, delete the line.")
    return value.strip()


def name(value: Any) -> str:
    written = text(value)
    if len(written) > LONGEST_NAME or hidden(written) or re.search(r"[\t\n]", written):
        raise Invalid(f"must be one line of at most {LONGEST_NAME} visible characters.")
    return written


def pattern(value: Any) -> str:
    """Parse a name or a glob, refusing a list or a regular expression.

    A pattern that could never match would let its actions fall to a weaker rule.
    """
    if isinstance(value, list) or re.search(r"[,|;、{]| or ", folded(str(value))):
        raise Invalid(
            'takes one name, or a pattern such as "delete_*". Write a rule for each name.'
        )
    if re.search(r"^\^|[$.。]$|\.\*|[\"'“”‘’]", written := name(value)):
        raise Invalid('is a name, or a pattern with * and ?, such as "delete_*".')
    return written


def role(value: Any) -> str:
    if re.search(r"[,;、]", written := folded(name(value))):
        raise Invalid('has several roles in one. Give each on its own, as in ["dba", "ops"].')
    return written


def roles(value: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(role, value if isinstance(value, list) else [value])))


def some_roles(value: Any) -> tuple[str, ...]:
    if not (given := roles(value)):
        raise Invalid('names no role. Write one, such as ["reviewer"], or delete the line.')
    return given


def approvals(value: Any) -> int:
    if type(value) is not int or not 0 <= value <= MOST_APPROVALS:
        raise Invalid(f"must be a whole number from 0 to {MOST_APPROVALS}, without quotes.")
    return value


def duration(value: Any) -> float:
    """Parse a duration such as "90m" into seconds."""
    written = folded(str(value)).strip()
    parts = re.findall(_PART, written) if re.fullmatch(f"(?:{_PART})+", written) else []
    if not parts or any(unit not in _SECONDS for _, unit in parts):
        raise Invalid('must be a time with its unit, such as "90m", "4 hours" or "2 days".')
    seconds = sum(float(count) * _SECONDS[unit] for count, unit in parts)
    if not 1 <= seconds <= 3650 * 86400:
        raise Invalid("must be between a second and ten years.")
    return seconds


def seconds(value: Any, what: str) -> float:
    """`duration`, for an option or a field that is called `what`."""
    try:
        return duration(value)
    except Invalid as error:
        raise Invalid(f"{what} {error}") from None


def condition(value: Any) -> str:
    written = text(value)
    try:
        conditions.compiled(written)
    except Invalid as error:
        raise Invalid(f"cannot be used: {error}") from None
    return written


def people(value: Any) -> str:
    """Parse `people`: a CEL expression that gives names, or a TOML list of the names themselves."""
    if isinstance(value, list):
        if not value or any(re.match(r"requester$|attributes\.", str(each)) for each in value):
            raise Invalid('must be one text, such as "[requester]", or a list of names.')
        value = json.dumps(list(map(name, value)), ensure_ascii=False)
    written = text(value)
    try:
        conditions.compiled_names(written)
    except Invalid as error:
        raise Invalid(f"cannot be used: {error}") from None
    return written


def on_message(value: Any) -> str:
    if (written := folded(str(value)).strip()) not in ("withdraw", "refuse"):
        raise Invalid('must be "withdraw" or "refuse".')
    return written


def addresses(value: Any) -> tuple[str, ...]:
    return tuple(map(text, value if isinstance(value, list) else [value]))


Text = Annotated[str, parsed_with(text)]
Name = Annotated[str, parsed_with(name)]
Pattern = Annotated[str, parsed_with(pattern)]
Condition = Annotated[str, parsed_with(condition)]
People = Annotated[str, parsed_with(people), needs_people()]
OnMessage = Annotated[Literal["withdraw", "refuse"], parsed_with(on_message)]
Roles = Annotated[tuple[str, ...], parsed_with(roles)]
SomeRoles = Annotated[tuple[str, ...], parsed_with(some_roles)]
Approvals = Annotated[int, parsed_with(approvals)]
Seconds = Annotated[float, parsed_with(duration)]
Addresses = Annotated[tuple[str, ...], parsed_with(addresses), Field(exclude=True)]
"""Notification addresses. They are secrets, so they are never serialised."""
