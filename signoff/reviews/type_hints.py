"""What a server's JSON does not show of a state: Python's own types, and values that it alters."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

from signoff.text import texts_in

# In a checkpoint's metadata as `signoff up` serves it. It is worked out at each reading.
KEY = "signoff_exactness"
# The server sends these in place of a NUL character, and of the six characters of its escape.
_REPLACEMENTS = ("\ufffd", "\\ufffd")
# As Python writes them in the middleware's own description of a call.
_NOT_FINITE = re.compile(r"[\[ ]-?(inf|nan)[,\]}]")

Path = tuple[str | int, ...]


@dataclass(frozen=True)
class Exactness:
    """What only the saver knows of a checkpoint."""

    typed: tuple[str, ...] = ()
    """The state keys, and the ids of messages, that would not come back the same from JSON."""
    altered: tuple[str, ...] = ()
    """The ids of the calls and the interrupts that the server does not show as they are."""
    worked: bool = False
    """Whether a `@task` of the next step has finished. A new checkpoint would forget that."""

    @classmethod
    def of(cls, metadata: Mapping[str, Any] | None) -> Self | None:
        match (metadata or {}).get(KEY):
            case {"typed": list(typed), "altered": list(altered), "worked": bool(worked)}:
                return cls(tuple(typed), tuple(altered), worked)
        return None


def looks_altered(value: Any, description: str = "") -> bool:
    """Whether the value, or the description that came with it, bears a sign of being altered."""
    if any(sign in text for text in texts_in(value) for sign in _REPLACEMENTS):
        return True
    written = description.partition("\nArgs: ")[2]
    unquoted = re.sub(r"""(["'])(?:\\.|(?!\1).)*+\1""", "", written)
    return bool(_NOT_FINITE.search(unquoted)) and any(leaf is None for _, leaf in leaves(value))


def leaves(value: Any) -> Iterator[tuple[Path, Any]]:
    """Yield the path and the value of everything within that is not a list or an object."""
    pending: list[tuple[Path, Any]] = [((), value)]
    while pending:
        path, item = pending.pop()
        if isinstance(item, dict | list):
            parts = item.items() if isinstance(item, dict) else enumerate(item)
            pending += [((*path, key), part) for key, part in parts]
        else:
            yield path, item
