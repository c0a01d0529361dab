"""Text from users, models and tools, made safe to show."""

import json
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from signoff.translatable import plural

_NOT_PLAIN_ASCII = re.compile(r"[^\t\n -~]")
_HIDDEN_CATEGORIES = {"Cc", "Cf", "Cs", "Zl", "Zp"}
# Unicode files these under letters, marks and symbols, yet they draw nothing.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0d\uffa0"
    "\U000e0100-\U000e01ef]"
)


def visible(text: str, wrap: str = "{}") -> str:
    """Mark the characters that hide, reorder text or drive a terminal, as in `⟨U+202E⟩`."""
    marks = {ord(char): wrap.format(mark) for char, mark in hidden(text).items()}
    text = text.replace("\r\n", "\n")
    return text.translate(marks) if marks else text


def hidden(text: str) -> dict[str, str]:
    """Map each character that `visible` would mark in the text to its mark."""
    return {
        char: f"⟨U+{ord(char):04X}⟩"
        for char in set(_NOT_PLAIN_ASCII.findall(text.replace("\r\n", "\n")))
        if unicodedata.category(char) in _HIDDEN_CATEGORIES or _BLANK.match(char)
    }


def folded(text: str) -> str:
    """Normalise text for comparing, so that letter case and full-width forms make no difference."""
    return unicodedata.normalize("NFKC", text).casefold()


def bare(pasted: str) -> str:
    """Strip the spaces, quotes and full stop that were copied with a pasted value."""
    return pasted.strip(" \t\r\n\u00a0\u3000\u200b\ufeff\"'`“”‘’。")


def has_chinese(text: str) -> bool:
    return bool(re.search("[一-鿿]", text))


def texts_in(value: Any) -> Iterator[str]:
    """Yield the keys and the leaves of a JSON value as text, with no escapes."""
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            item = [part for pair in item.items() for part in pair]
        if isinstance(item, list | tuple):
            pending += reversed(item)
        elif item is not None:
            yield as_text(item)


def as_text(value: Any) -> str:
    """Return a string as it is, and anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def measure(seconds: float) -> tuple[int, str]:
    """Return a duration as `(count, unit)`, in the largest unit of which it has at least two."""
    units = (("day", 86400), ("hour", 3600), ("minute", 60))
    unit, size = next((each for each in units if seconds >= 2 * each[1]), ("second", 1))
    return round(seconds / size), unit


def span(seconds: float) -> str:
    """Format a duration, as in "3 hours"."""
    count, unit = measure(seconds)
    return {
        "second": plural("{count} second", "{count} seconds", count),
        "minute": plural("{count} minute", "{count} minutes", count),
        "hour": plural("{count} hour", "{count} hours", count),
        "day": plural("{count} day", "{count} days", count),
    }[unit]


def one_line(text: str, width: int) -> str:
    """Collapse whitespace and cut the text to `width`, with an ellipsis if it was cut."""
    line = " ".join(text.split(maxsplit=width)[:width])
    return line if len(line) <= width else line[: width - 1] + "…"
