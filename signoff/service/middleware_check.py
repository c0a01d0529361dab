"""Checking that a graph still has `Signoff()` when a decision needs it. A release may remove it."""

from dataclasses import replace

from signoff.errors import Invalid
from signoff.reviews import ballots, gates, shapes
from signoff.rules import Settled
from signoff.runtime.threads import Thread
from signoff.service.context import Service
from signoff.translatable import words


async def ensure_enforceable(service: Service, thread: Thread, settled: Settled) -> Settled:
    """Make sure that a decision which relies on `Signoff()` is enforced.

    Unless the middleware is sure to be there, a rejection ends the run, and anything else is
    refused.
    """
    intent = settled.intent
    review = ballots.ballot_of(intent.review).original
    rests = shapes.rests_on_middleware(review, thread.frames, intent.choice)
    if not rests or thread.graph in service.graphs_asking:
        return settled
    drawing = await service.client.assistants.get_graph(thread.assistant, xray=True)
    if any(str(node["id"]).endswith(gates.OWN_NODE) for node in drawing["nodes"]):
        return settled
    if not intent.choice.rejects:
        raise Invalid(
            words(
                "Since a restart or behind a gateway, it cannot be seen that this graph still has "
                "Signoff(), without which the call would run as it was proposed. Approve it, or "
                "reject it and say what to do instead: that ends the run."
            )
        )
    stopping = replace(intent, choice=intent.choice.stopping())
    return replace(settled, intent=stopping, event=replace(settled.event, stopped=True))
