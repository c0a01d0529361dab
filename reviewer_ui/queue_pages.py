"""The rows of the queue that a tab shows. They are read again only after a change."""

from concurrent import futures
from dataclasses import dataclass, field

from reviewer_ui import session
from signoff import SignoffError
from signoff.desk import Query, Window, WindowRequest, in_background

# How long to wait for newer rows of the same query (not at all after a click), and for another's.
_NEWER_SECONDS, _OTHER_SECONDS = 0.08, 5.0


@dataclass
class QueuePages:
    error: SignoffError | None = None
    _shown: Window = field(default_factory=Window)
    _asked: tuple[Query, WindowRequest] | None = None
    _beat: int = 0
    _coming: futures.Future[Window] | None = None

    def show(self, query: Query, span: WindowRequest, *, hurried: bool = False) -> Window:
        """Return the queue's rows for a query, reading them in the background if they may differ.

        The last rows are returned until newer ones arrive. `hurried` does not wait for those.
        """
        desk, seconds = session.desk(), 0 if hurried else _NEWER_SECONDS
        pulse, other = desk.pulse(), (query, span) != self._asked
        self._collect_result(0)
        outdated = pulse.beat != self._beat or self.error
        if pulse.beat and not pulse.error and (other or (outdated and not self._coming)):
            if other:
                self._shown, seconds = Window(), _OTHER_SECONDS
            self._asked, self._beat = (query, span), pulse.beat
            self._coming = in_background(desk.desk.window(query, span))
            self._collect_result(seconds)
        return self._shown

    def _collect_result(self, seconds: float) -> None:
        if self._coming and futures.wait([self._coming], seconds).done:
            try:
                self._shown, self.error = self._coming.result(), None
            except SignoffError as error:
                self.error = error
            self._coming = None
