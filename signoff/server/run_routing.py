"""Routes every request for a run on a thread to its handler, as a task or as a resume."""

import contextlib
import json
from functools import partial
from typing import Any

from starlette.responses import Response

from signoff import protocol
from signoff.errors import Invalid, SignoffError, Unreachable, Unsaved
from signoff.protocol import Result
from signoff.reviews.ids import new_id
from signoff.reviews.json_values import Json
from signoff.runtime import runs
from signoff.runtime.threads import Run
from signoff.server import metadata, resumes, tasks
from signoff.server.asgi import ProblemResponse
from signoff.server.exchange import Exchange
from signoff.server.run_request import RunRequest, Start
from signoff.server.upstream import Identity

_OLD_DECISION = "signoff_decision"


async def from_http(exchange: Exchange) -> Response | None:
    """Handle an HTTP request for a run. If one starts, the caller gets the server's own reply."""
    thread_id, session, made = exchange.thread_id, exchange.session, list[Run]()

    async def start(request: Json, identity: Identity | None) -> Run:
        if exchange.upstream.is_aegra:  # which does not always say what it has made
            request["metadata"] = {runs.MARK: new_id()} | (request.get("metadata") or {})
        starting = _pass_on(exchange, request, identity)
        made.append(await runs.confirmed(session.service.client, thread_id, request, starting))
        if request.get("webhook"):  # it will be told of the next pause
            with contextlib.suppress(Unsaved):  # the run has started, so this is no failure
                await session.note_shown([(thread_id, made[0].id)])
        return made[0]

    try:
        result = await route_run(exchange, exchange.given(), start)
    except Unreachable as error:  # which says more than a proxy's own error
        return None if exchange.is_accepted else ProblemResponse(error)
    if made and not exchange.is_accepted:
        said = f"Run {made[0].id} has started, although the server answered with an error."
        return ProblemResponse(SignoffError(f"{said} Do not send this again: join that run."))
    return await _reply_without_run(exchange, result) if result and not result.run else None


async def _pass_on(exchange: Exchange, request: Json, identity: Identity | None) -> Run:
    """Send the request to the server, and find out which run it has started."""
    headers = await exchange.begin(request, identity)
    if where := headers.get("content-location"):
        return Run(exchange.thread_id, where.rpartition("/")[2])
    mark = (request.get("metadata") or {}).get(runs.MARK, "")
    if run := await runs.find_started(exchange.session.service.client, exchange.thread_id, mark):
        return run
    raise Unreachable("The server does not say which run it has started.")


def status_of(result: Result) -> Json:
    """Describe a decision that has started no run."""
    if result.needs:
        return {"status": "counted", "detail": f"Counted: {result.needs}"}
    return {"status": "applied", "detail": "Applied: the decision needed no run."}


async def route_run(exchange: Exchange, body: Json, start: Start) -> Result | None:
    """Handle the request as a task or a resume. Returns None if it went on as it was asked for."""
    request, attempt = RunRequest.checked(body), exchange.session.attempt(exchange.thread_id)
    attempt.caller = attempt.caller.declared(request.metadata.get(protocol.BY))
    attempt.tried = [attempt.event("decision")]
    if not request.is_task:
        await exchange.session.catch_up_with_names()
    async with attempt.recorded():
        if _OLD_DECISION in request.metadata:
            raise Invalid(
                f"{_OLD_DECISION} is gone. Upgrade the client, or send the decision to POST "
                f"{protocol.API}/reviews/ID/decisions. Nothing was decided."
            )
        metadata.check_run(attempt.caller, request)
        is_task = request.is_task or tasks.cancels_for_a2a(exchange, request)
        admitting = tasks.handle_task if is_task else resumes.handle_resume
        return await attempt.once_idle(partial(admitting, exchange, attempt, request, start))


async def _reply_without_run(exchange: Exchange, result: Result) -> Response:
    """Build the reply to a decision that started no run, in the form that the caller expects."""
    reply, client, thread_id = (
        status_of(result),
        exchange.session.service.client,
        exchange.thread_id,
    )
    streams = exchange.request.scope["path"].endswith("/stream")
    if not (streams or exchange.from_within):
        return Response(json.dumps(reply), 202, media_type="application/json")
    # A2A goes on to read the run, so it is given the one that paused.
    paused = (await runs.list_runs(client, thread_id))[-1:]
    ids = {"thread_id": thread_id, "run_id": paused[0]["run_id"] if paused else ""}
    if not streams:
        return Response(json.dumps(reply | ids), 202, media_type="application/json")
    state: Any = await client.threads.get_state(thread_id)
    raised = [interrupt for task in state["tasks"] for interrupt in task["interrupts"]]
    values = dict(state["values"]) | ({"__interrupt__": raised} if raised else {})
    events = {"metadata": ids, "signoff": reply, "values": values}
    text = "".join(f"event: {name}\ndata: {json.dumps(data)}\n\n" for name, data in events.items())
    return Response(text, media_type="text/event-stream")
