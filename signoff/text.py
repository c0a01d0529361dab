"""Text from users, models and tools, made safe to show."""

import json
import re
import unicodedata
from typing import Any

_NOT_PLAIN_ASCII = re.compile(r"[^\t\n -~]")
_HIDDEN_CATEGORIES = {"Cc", "Cf", "Cs", "Zl", "Zp"}
# Unicode files these under letters, marks and symbols, yet they draw nothing.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0d\uffa0"
    "\U000e0100-\U000e01ef]"
)


def visible(text: str) -> str:
    """Mark the characters that hide, reorder text or drive a terminal, as in `⟨U+202E⟩`."""
    return _NOT_PLAIN_ASCII.sub(_marked, text.replace("\r\n", "\n"))


def _marked(match: re.Match[str]) -> str:
    char = match[0]
    hidden = unicodedata.category(char) in _HIDDEN_CATEGORIES or _BLANK.match(char)
    return f"⟨U+{ord(char):04X}⟩" if hidden else char


def as_text(value: Any) -> str:
    """A string as it is, and anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def one_line(text: str, width: int) -> str:
    """The start of a text, with an ellipsis where some was left out."""
    line = " ".join(text.split())
    return line if len(line) <= width else line[: width - 1] + "…"
