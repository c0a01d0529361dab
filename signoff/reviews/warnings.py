"""What a review tells its reviewer to beware of."""

from signoff.translatable import words

ALTERED = words(
    "The server cannot show one of these values exactly (a NUL character, its escape, infinity or "
    "NaN), so this can only be rejected."
)
CALL_CHANGED = words("A state edit has changed this call, so it has no preview.")
CROSSED_ANSWERS = words(
    "Several calls run in this one step. If more than one of them asks, LangGraph can hand your "
    "answer to another, and run a call twice. Rejecting is safe only where it ends the run."
)
STARTS_AGAIN = words(
    "This step starts again from its beginning, and may repeat what it did before it asked."
)
