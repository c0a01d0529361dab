"""Limits on values sent to a server. Past these it would fail, or quietly send something else."""

import math
from typing import Any

from signoff.errors import Invalid, TooLarge
from signoff.translatable import words

MOST_BYTES = 10_000_000  # as UTF-8. The hosted platform takes 25 MB in a request.
DEEPEST = 100


def check(value: Any, what: str) -> None:
    """Raise `Invalid` if the value is too large or too deep, or JSON cannot carry it."""
    size, pending = 0, [(value, 0)]
    while pending:
        item, depth = pending.pop()
        size += len(item.encode(errors="ignore")) if isinstance(item, str) else 1
        if depth > DEEPEST:
            raise Invalid(
                words(
                    "{what} is nested deeper than the limit of {limit} levels.",
                    what=what,
                    limit=DEEPEST,
                )
            )
        if size > MOST_BYTES:
            raise _too_large(what)
        if isinstance(item, dict) and all(isinstance(key, str) for key in item):
            pending += [(part, depth + 1) for pair in item.items() for part in pair]
        elif isinstance(item, list | tuple):
            pending += [(part, depth + 1) for part in item]
        elif flaw := _why_not_json(item):
            raise Invalid(
                words("{what} holds {flaw}, which JSON cannot carry.", what=what, flaw=flaw)
            )


def check_size(value: Any, what: str) -> None:
    """Check only the size, for a value that has come as JSON."""
    size, pending = 0, [value]
    while pending:
        item = pending.pop()
        size += len(item.encode(errors="ignore")) if isinstance(item, str) else 1
        pending += [*item, *item.values()] if isinstance(item, dict) else []
        pending += item if isinstance(item, list) else []
    if size > MOST_BYTES:
        raise _too_large(what)


def _too_large(what: str) -> TooLarge:
    return TooLarge(
        words("{what} is over the limit of {limit:,} bytes.", what=what, limit=MOST_BYTES)
    )


def _why_not_json(item: Any) -> str | None:
    match item:
        case str():
            return (
                None if item.encode(errors="ignore").decode() == item else words("a lone surrogate")
            )
        case float():
            return None if math.isfinite(item) else words("NaN or infinity")
        case int():
            return None if -(2**63) <= item < 2**64 else words("an integer beyond 64 bits")
        case dict():
            return words("a key that is not text")
    return None if item is None else words("a {type}", type=type(item).__name__)
