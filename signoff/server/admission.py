"""Every request for a run on a thread comes here: it is a task, or a resume."""

import json
from functools import partial

from langgraph_api.graph import get_assistant_id
from langgraph_api.validation import RunCreateStreamingStateful, sanitize_reserved_keys
from starlette.responses import Response

from signoff import protocol
from signoff.errors import Invalid
from signoff.protocol import Result
from signoff.reviews.review import Json
from signoff.runtime.threads import Run
from signoff.server import metadata, resumes, tasks
from signoff.server.inprocess import Exchange, Identity, encoded
from signoff.server.request import Request, Start
from signoff.service.session import Session
from signoff.text import one_line

_OLD_DECISION = "signoff_decision"


async def from_http(
    session: Session, thread_id: str, body: Json, exchange: Exchange
) -> Response | None:
    """The caller gets the server's own reply, if there is a run."""

    async def start(request: Json, identity: Identity | None) -> Run:
        headers = await exchange.begin(encoded(request), identity)
        return Run(thread_id, headers["content-location"].rpartition("/")[2])

    result = await admit(session, thread_id, body, start)
    if not result or result.run:
        return None
    reply = {"status": "counted" if result.needs else "applied", "detail": without_a_run(result)}
    return Response(json.dumps(reply), 202, media_type="application/json")


def without_a_run(result: Result) -> str:
    return f"Counted: {result.needs}" if result.needs else "Applied: the decision needed no run."


async def admit(session: Session, thread_id: str, body: Json, start: Start) -> Result | None:
    """None where it went to the server as it was asked for."""
    request = await _checked(session, body)
    attempt = session.attempt(thread_id)
    attempt.caller = attempt.caller.declared(request.metadata.get(protocol.BY))
    attempt.tried = [attempt.event("decision")]
    async with attempt.recorded():
        if _OLD_DECISION in request.metadata:
            raise Invalid(
                f"{_OLD_DECISION} is gone. Upgrade the client, or send the decision to POST "
                f"{protocol.API}/reviews/ID/decisions. Nothing was decided."
            )
        # A thread that the run creates takes its metadata from both.
        for given in (request.metadata, request.config.get("metadata") or {}):
            metadata.check(attempt.caller, given)
            if not attempt.caller.free:
                given.pop("graph_id", None)
        admitting = tasks.admit if request.is_task else resumes.admit
        return await attempt.in_turn(partial(admitting, attempt, request, start))


async def _checked(session: Session, body: Json) -> Request:
    """What the server would refuse must not withdraw a review first."""
    sanitize_reserved_keys(body, strip_metadata=True)
    for error in RunCreateStreamingStateful.iter_errors(body):
        where = ".".join(map(str, error.instance_path))
        why = one_line(error.message, 300)
        raise Invalid(f"The request for a run is not valid at {where or 'the top'}: {why}")
    request = Request(body)
    if body.get("context") and request.config.get("configurable"):
        raise Invalid("Cannot specify both configurable and context. Give the context alone.")
    if not isinstance(request.config.get("metadata") or {}, dict):
        raise Invalid("config.metadata must be an object.")
    body["assistant_id"] = get_assistant_id(body["assistant_id"])
    await session.service.client.assistants.get(body["assistant_id"])
    return request
