"""The wire shapes of a pause. Each has a module that reads it, and writes its answer."""

from signoff.reviews.shapes.answering import (
    after_edit,
    answer,
    check_answer,
    ends_run,
    frame_of,
    interrupt_of,
    refusal,
    rests_on_middleware,
    state_changes,
)
from signoff.reviews.shapes.reading import (
    EARLIER_IDS,
    REVISION,
    PauseLocation,
    first_id,
    id_of,
    read_breakpoint,
    read_failure,
    read_interrupt,
    unreadable,
)

__all__ = [
    "EARLIER_IDS",
    "REVISION",
    "PauseLocation",
    "after_edit",
    "answer",
    "check_answer",
    "ends_run",
    "first_id",
    "frame_of",
    "id_of",
    "interrupt_of",
    "read_breakpoint",
    "read_failure",
    "read_interrupt",
    "refusal",
    "rests_on_middleware",
    "state_changes",
    "unreadable",
]
