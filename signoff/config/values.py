"""Reading one value as people type it. Each raises `Invalid` with what to write instead."""

import re
from typing import Any
from urllib.parse import urlsplit

from signoff.errors import Invalid
from signoff.pasted import LOOPBACK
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


def text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise Invalid("must be text in quotes, and not empty. To leave it out, delete the line.")
    return value.strip()


def name(value: Any) -> str:
    typed = text(value)
    if len(typed) > LONGEST_NAME or hidden(typed) or re.search(r"[\t\n]", typed):
        raise Invalid(f"must be one line of at most {LONGEST_NAME} visible characters.")
    return typed


def pattern(value: Any) -> str:
    """One that could never match would let its actions fall to a weaker rule."""
    if isinstance(value, list) or re.search(r"[,|;、{]| or ", folded(str(value))):
        raise Invalid(
            'takes one name, or a pattern such as "delete_*". Write a rule for each name.'
        )
    if re.search(r"^\^|[$.。]$|\.\*|[\"'“”‘’]", typed := name(value)):
        raise Invalid('is a name, or a pattern with * and ?, such as "delete_*".')
    return typed


def role(value: Any) -> str:
    if re.search(r"[,;、]", typed := folded(name(value))):
        raise Invalid('has several roles in one. Give each on its own, as in ["dba", "ops"].')
    return typed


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


def flag(value: Any) -> bool:
    if not isinstance(value, bool):
        raise Invalid("must be true or false, without quotes.")
    return value


def duration(value: Any) -> float:
    """In seconds."""
    typed = folded(str(value)).strip()
    parts = re.findall(_PART, typed) if re.fullmatch(f"(?:{_PART})+", typed) else []
    if not parts or any(unit not in _SECONDS for _, unit in parts):
        raise Invalid('must be a time with its unit, such as "90m", "4 hours" or "2 days".')
    seconds = sum(float(count) * _SECONDS[unit] for count, unit in parts)
    if not 1 <= seconds <= 3650 * 86400:
        raise Invalid("must be between a second and ten years.")
    return seconds


def condition(value: Any) -> str:
    typed = text(value)
    try:
        conditions.compiled(typed)
    except Invalid as error:
        raise Invalid(f"cannot be used: {error}") from None
    return typed


def addresses(value: Any) -> tuple[str, ...]:
    return tuple(map(text, value if isinstance(value, list) else [value]))


def token_hash(value: Any) -> str:
    if not re.fullmatch("[0-9a-f]{64}", typed := text(value).lower()):
        raise Invalid("must be the 64 digits that `signoff user add` wrote, and never the token.")
    return typed


def issuer(value: Any) -> str:
    typed = text(value)
    try:
        url = urlsplit(typed)
        loopback = url.hostname in LOOPBACK
        if url.hostname and (url.scheme == "https" or (url.scheme == "http" and loopback)):
            return typed
    except ValueError:
        pass
    raise Invalid('must be the provider\'s address, such as "https://login.example.com".')
