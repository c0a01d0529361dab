"""The cards of a page's rows, read ahead. The browser shows one the moment that its row is opened.

Such a card has no buttons, and gives way to the review as it is read from its thread.
"""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

from cachetools import LRUCache

from reviewer_ui import session
from reviewer_ui.i18n import language
from reviewer_ui.safe_html import Html, Part, tag
from reviewer_ui.screens import layout
from reviewer_ui.views import actions, rules
from reviewer_ui.views.cards import card
from signoff import Review
from signoff.desk import Entry, in_background, key_of

_LONGEST = 30_000


@dataclass
class PrefetchedCards:
    _asked: LRUCache[tuple[Entry, str], None] = field(default_factory=lambda: LRUCache(200))
    _coming: Future[list[Review]] | None = None

    def new(self, entries: Sequence[Entry]) -> dict[str, Html]:
        """Return the cards that the browser has not been given yet, by row key. It never waits."""
        coming, arrived = self._coming, list[Review]()
        if coming and not coming.done():
            return {}
        if coming and not coming.exception():
            arrived = coming.result()
        lacking = [entry for entry in entries if (entry, language()) not in self._asked]
        self._asked.update(((entry, language()), None) for entry in lacking)
        self._coming = in_background(session.desk().desk.listed(lacking)) if lacking else None
        drawn = {key_of(review): _render_card(review) for review in arrived}
        return {key: html for key, html in drawn.items() if len(html) <= _LONGEST}


def cards(review: Review) -> Part:
    """Render what a review asks, as far as that can be told without its thread."""
    count = len(review.actions)
    bodies: list[Part] = [
        [actions.heading(action, None, f"{n}/{count}" if count > 1 else ""), card(action)]
        for n, action in enumerate(review.actions, 1)
    ]
    return [tag("div.literal.card", each) for each in bodies or [_pause(review)]]


def _pause(review: Review) -> Part:
    return [actions.pause(review, None), review.state_gist and tag("p", review.state_gist)]


def _render_card(review: Review) -> Html:
    request, byline = review.request or actions.title(review), layout.byline(review)
    parts = [
        layout.heading_of(review.thread_id, review.graph, request, byline),
        rules.approval_status(session.rights(review)),
        actions.background(review, None) if review.agent else None,
    ]
    return tag("div.glance", (tag("div.literal", each) for each in parts if each), cards(review))
