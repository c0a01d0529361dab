"""The product's limits that tests scale down, since the real ones would cost minutes.

These are the only places where a test reaches inside the desk. A test of any other limit meets the
real one, or passes a smaller one as an argument.
"""

from signoff.runtime import listing, thread_search
from signoff.service import follower


def short_listing_pages(monkeypatch, size):
    monkeypatch.setattr(listing, "PAGE", size)


def short_searches(monkeypatch, size):
    """A search for words gives up after this many threads."""
    short_listing_pages(monkeypatch, size)
    monkeypatch.setattr(thread_search, "SEARCHED_AT_ONCE", size)


def short_passes(monkeypatch, changes, page):
    """The queue is read afresh, in pages, once so many threads have changed."""
    monkeypatch.setattr(follower, "_MOST_CHANGES", changes)
    monkeypatch.setattr(follower, "_PAGE", page)
