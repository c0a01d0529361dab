"""Making a review's id, and reading ids as people paste them."""

import re
import uuid
from typing import Any

from signoff.errors import Invalid
from signoff.reviews.json_values import digest
from signoff.text import bare, one_line
from signoff.translatable import words

_ID = re.compile(r"([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})\.[0-9a-f]{16}")


def parse_uuid(typed: str, what: str) -> str:
    """Parse a pasted thread or checkpoint id. A review's id gives its thread's."""
    try:
        return str(uuid.UUID(bare(typed).partition(".")[0]))
    except ValueError:
        known = {
            "thread": words("thread"),
            "checkpoint": words("checkpoint"),
            "review": words("review"),
        }
        facts = {"typed": one_line(typed, 80), "what": known.get(what, what)}
        raise Invalid(
            words("{typed!r} is not the id of a {what}, which is a UUID.", **facts)
        ) from None


def review_id(thread_id: str, pause: Any) -> str:
    """An id that names this pause with this content, and never anything else."""
    return f"{thread_id}.{digest(pause)[:16]}"


def parse_id(typed: str) -> tuple[str, str]:
    """Parse a pasted review id into the tidied id and the thread id in it."""
    match = _ID.fullmatch(bare(typed).lower())
    if not match:
        raise Invalid(
            words(
                "{typed!r} is not a review id. Copy the whole id from: signoff list",
                typed=one_line(typed, 80),
            )
        )
    return match[0], match[1]
