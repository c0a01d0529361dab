"""How deep a request to the server may be. At about twice this, it could not be stored or sent."""

import json
from typing import Any

from signoff.errors import Invalid
from signoff.reviews.limits import DEEPEST

DEEPEST_REQUEST = DEEPEST + 20  # room for what a decision wraps round a value
_TOO_DEEP = (
    f"The request is nested deeper than the limit of {DEEPEST_REQUEST} levels. Nothing was saved. "
    "Send the deep part as text."
)


def check_request(value: Any) -> None:
    """Raise `Invalid` if the parsed request is too deep."""
    level = [value]
    for _ in range(DEEPEST_REQUEST):
        inside = (each.values() if isinstance(each, dict) else each for each in level)
        level = [part for parts in inside for part in parts if isinstance(part, dict | list)]
        if not level:
            return
    raise Invalid(_TOO_DEEP)


def check_body(body: bytes) -> None:
    """Like `check_request`, for raw bytes. What is not JSON is left for the server to refuse."""
    if body.count(b"{") + body.count(b"[") <= DEEPEST_REQUEST:
        return
    try:
        value = json.loads(body)
    except RecursionError:
        raise Invalid(_TOO_DEEP) from None
    except ValueError:
        return
    if isinstance(value, dict | list):
        check_request(value)
