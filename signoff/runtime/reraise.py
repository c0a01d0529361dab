"""Having the server raise a kept pause again, which it must before it can take the answer."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from langgraph_sdk.client import LangGraphClient

from signoff.errors import RunFailed, Stale
from signoff.reviews import gates, shapes
from signoff.reviews.decisions import identical
from signoff.reviews.json_values import Json
from signoff.reviews.shapes import EARLIER_IDS, REVISION
from signoff.runtime import runs
from signoff.runtime.threads import Run, Thread, read_thread
from signoff.translatable import words


@dataclass(frozen=True)
class Raised:
    thread: Thread
    answers: Json
    """The answers, by their interrupts' new ids. A call that no gate asked about has run."""


async def rekeyed(
    client: LangGraphClient, run: Run, before: Thread, shown: Sequence[Json], answers: Json
) -> Raised:
    """Wait for the run that begins the step again, and key the answers by the new ids.

    Raises `Stale` if an answered question has changed.
    """
    await runs.finish(client, run)
    after = await read_thread(client, before.id)
    if after.error:
        raise RunFailed(
            words(
                "The step was begun again for this decision, and failed: {error}", error=after.error
            )
        )
    raised = [interrupt for frame in after.frames for interrupt in frame.interrupts]
    ids = _new_ids(shown, raised)
    unasked = {each["id"]: each for each in shown if each["id"] in answers.keys() - ids}
    if not all(map(gates.is_per_call, unasked.values())):
        await client.threads.update(before.id, metadata={REVISION: uuid.uuid4().hex})
        raise Stale(
            words(
                "The step was begun again, with any edit that was saved, and that changed what is "
                "asked. The decision was not sent."
            ),
            waiting=[review.id for review in (await read_thread(client, before.id)).reviews],
        )
    # The reviews that still wait keep their ids, and so their votes.
    if others := [each for each in shown if each["id"] in ids.keys() - answers]:
        earlier = {each["id"]: shapes.first_id(each, before.metadata) for each in raised}
        earlier |= {ids[each["id"]]: shapes.first_id(each, before.metadata) for each in others}
        await client.threads.update(before.id, metadata={EARLIER_IDS: earlier})
    return Raised(after, {ids.get(k, k): v for k, v in answers.items() if k not in unasked})


def _new_ids(shown: Sequence[Json], raised: Sequence[Json]) -> dict[str, str]:
    """Map the id of each interrupt that was shown to that of the one that now asks the same."""
    ids: dict[str, str] = {}
    for old in shown:
        free = (each for each in raised if each["id"] not in ids.values())
        same = [each["id"] for each in free if identical(_asks(each), _asks(old))]
        if same:
            ids[old["id"]] = old["id"] if old["id"] in same else same[0]
    return ids


def _asks(interrupt: Json) -> Any:
    # An edit gives a call another description and another preview.
    value = gates.call_asked(interrupt) if gates.is_per_call(interrupt) else interrupt["value"]
    return [interrupt["node"], value, interrupt.get("response_schema")]
