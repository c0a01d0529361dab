"""A thread's state in a few words, for a review's row and for finding it."""

from collections import deque
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from signoff.reviews import preview
from signoff.reviews.conversation import is_conversation
from signoff.reviews.frames import EDITED_CALLS
from signoff.reviews.json_values import Json
from signoff.reviews.messages import read_messages
from signoff.reviews.review import Review
from signoff.text import as_text, one_line

_LONGEST, _MOST_VALUES = 500, 200


def besides_conversation(state: Mapping[str, Any]) -> Json:
    """Return the state without its conversation.

    The actions show the previews and the middleware's edits, so those are left out too.
    """
    shown = ["messages"] if is_conversation(state.get("messages")) else []
    shown += (preview.STATE_KEY, EDITED_CALLS)
    return {key: value for key, value in state.items() if key not in shown}


def with_request(review: Review, messages: Any) -> Review:
    """Return the review with `request` set to the start of the user's last message."""
    for raw in reversed(messages) if isinstance(messages, list) else ():
        if (message := read_messages([raw])[0]).role == "user":
            return replace(review, request=one_line(message.text, _LONGEST))
    return review


def with_state(review: Review, state: Mapping[str, Any]) -> Review:
    """Add a summary of the state to a review that has no action to say what is at stake."""
    return replace(review, state_gist="" if review.actions else gist(besides_conversation(state)))


def gist(values: Mapping[str, Any]) -> str:
    """Write labelled values on one line, the outermost first."""
    pending, told = deque(values.items()), []
    for _ in range(_MOST_VALUES):
        if not pending:
            break
        name, value = pending.popleft()
        if isinstance(value, dict):
            pending += value.items()
        elif isinstance(value, list):
            pending += ((name, each) for each in value[:_MOST_VALUES])
        elif value not in (None, ""):
            told.append(f"{name}: {one_line(as_text(value), 30)}")
    return one_line(" · ".join(told), _LONGEST)
