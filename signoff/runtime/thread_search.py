"""Finding any thread, waiting or not. A server cannot search text, so that is done here."""

from dataclasses import dataclass
from datetime import datetime

from langgraph_sdk.client import LangGraphClient

from signoff.errors import Invalid
from signoff.reviews.messages import read_messages
from signoff.reviews.review_ids import parse_uuid
from signoff.runtime import listing
from signoff.runtime.constants import ORIGIN, REHEARSAL
from signoff.runtime.thread_rows import Row, pause_location
from signoff.text import folded, one_line, texts_in

PAGE = 25
SEARCHED_AT_ONCE = 1000


@dataclass(frozen=True)
class Summary:
    thread_id: str
    graph: str
    status: str
    changed: datetime
    gist: str
    """The first request, or else the start of the state."""
    forked: bool = False


@dataclass(frozen=True)
class ThreadPage:
    threads: tuple[Summary, ...]
    next: int | None
    """The `offset` at which to go on, unless every thread has been looked at."""


async def find(
    client: LangGraphClient, words: str, graph: str | None, status: str | None, offset: int
) -> ThreadPage:
    try:
        rows = await listing.search(client, "values", ids=[parse_uuid(words, "thread")])
        return ThreadPage(tuple(map(_summary, rows)), None)
    except Invalid:
        wanted = folded(words).split()
    request = {"status": status, "metadata": {"graph_id": graph} if graph else {}}
    request |= {"sort_by": "updated_at", "sort_order": "desc"}
    found: list[Summary] = []
    size = listing.PAGE if wanted else PAGE + 1
    for start in range(offset, offset + SEARCHED_AT_ONCE, size):
        rows = await listing.search(client, "values", **request, limit=size, offset=start)
        for position, row in enumerate(rows, start):
            if _matches(row, wanted):
                if len(found) == PAGE:
                    return ThreadPage(tuple(found), position)
                found.append(_summary(row))
        if len(rows) < size:
            return ThreadPage(tuple(found), None)
    return ThreadPage(tuple(found), start + size)


def _matches(row: Row, words: list[str]) -> bool:
    # A thread that never ran, such as a desk's claim, has no graph.
    if row["metadata"].get(REHEARSAL) or not pause_location(row).graph:
        return False
    text = folded("\n".join([row["thread_id"], *_texts(row)])) if words else ""
    return all(word in text for word in words)


def _texts(row: Row) -> list[str]:
    values = row.get("values")
    if not isinstance(values, dict):
        return list(texts_in(values))
    messages = read_messages(values.get("messages"))
    said = sorted(messages, key=lambda message: message.role != "user")
    rest = [value for key, value in values.items() if key != "messages" or not messages]
    calls = [[call.name, call.args] for message in messages for call in message.calls]
    return [*(message.text for message in said), *texts_in([calls, rest])]


def _summary(row: Row) -> Summary:
    place, gist = pause_location(row), next(filter(None, _texts(row)), "")
    gist, forked = one_line(gist, 120), ORIGIN in row["metadata"]
    return Summary(place.thread_id, place.graph, row["status"], place.since, gist, forked)
