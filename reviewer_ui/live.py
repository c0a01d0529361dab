"""Redraw a page whenever the server reports a change."""

import time
from dataclasses import dataclass

from reviewer_ui import session
from signoff.desk import ChangeFeed


@dataclass
class Live:
    beat: int | None = None
    """The change feed's counter when the page was drawn. None if the page refreshes itself."""
    not_before: float = 0.0

    def is_outdated(self, pulse: ChangeFeed) -> bool:
        changed = self.beat is not None and self.beat != pulse.beat and not pulse.error
        return changed and time.monotonic() >= self.not_before


def follow(seconds: float = 1.0) -> int:
    """Have this page redrawn after any change, at most once in `seconds`.

    Call it before the page reads what it shows. Returns a number that differs after any change.
    """
    live = session.per_tab(Live)
    live.beat, live.not_before = session.desk().pulse().beat, time.monotonic() + seconds
    return live.beat
