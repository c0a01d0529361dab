"""Sentences that reach the console as plain strings, from code that does not mark them itself."""

from signoff.translatable import stored

SENTENCES = (
    stored("No preview: {why}", why=""),
    stored("working it out failed with {error}.", error=""),
    stored("{tool} takes no {names}, and will run without.", tool="", names=""),
    stored(
        "The server stopped during this step, so whether it had any effect is unknown. "
        "Check that first."
    ),
    stored(
        "The step was cancelled after it had been approved, so whether it had any effect is "
        "unknown. Check that first."
    ),
)
