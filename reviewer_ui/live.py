"""A page that is drawn again whenever anything has changed."""

from dataclasses import dataclass

from reviewer_ui import session
from signoff.desk import Pulse


@dataclass
class Live:
    beat: int | None = None
    """At which the page was drawn. None for a page that looks after itself."""

    def is_outdated(self, pulse: Pulse) -> bool:
        return self.beat is not None and self.beat != pulse.beat and not pulse.error


def follow() -> None:
    """Call it before the page reads what it shows."""
    session.own(Live).beat = session.desk().pulse().beat
