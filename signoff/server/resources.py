"""Requests about the store, crons and assistants, and runs that have no thread.

For a team, what is not allowed here is a developer's tool, and so is any route that is not known.
"""

from typing import Any

from starlette.responses import JSONResponse, Response

from signoff.errors import Invalid, NotFound, Refused, Stale
from signoff.reviews.json_values import Json
from signoff.reviews.review_ids import parse_uuid
from signoff.server import debugging, metadata, routes
from signoff.server.exchange import Exchange
from signoff.server.run_request import RunRequest
from signoff.service.attempts import Attempt
from signoff.service.upgrade import TRAIL
from signoff.text import folded

_OWNER = "signoff_owner"


async def handle_resource_request(exchange: Exchange) -> Response | None:
    """Check a request. Returns the gate's own reply, or None once it has been passed on."""
    attempt, name, policy = (
        exchange.session.attempt(exchange.thread_id),
        exchange.name,
        exchange.caller.policy,
    )
    attempt.tried = [] if name in routes.READS else [attempt.event("attempt")]
    async with attempt.recorded():
        if name == "store.write" and _namespace_text(exchange.given()).startswith(".".join(TRAIL)):
            raise Refused("Nobody can write there: a new ledger would import it as the trail.")
        # A gateway cannot know that its server gives a cron's threads their requester.
        crons = name.startswith("crons.") and exchange.upstream.in_process
        held = not policy.bypasses_rules or policy.tenant
        if held and name.startswith("store."):
            return await _handle_store(exchange)
        if held and crons:
            await _handle_cron(exchange, attempt)
        elif held and policy.own_auth and name == "assistants.write":
            await _handle_assistant(exchange, attempt)
        elif held and policy.own_auth and name == "a run without a thread":
            await _handle_threadless_run(exchange, attempt)
        else:
            await debugging.forward_debug_request(exchange, attempt)
    return None


async def _handle_store(exchange: Exchange) -> Response | None:
    """Limit a store request to the caller's items.

    The handlers of a deployment's auth say whose an item is. Without those, its namespace's first
    part does.
    """
    request, caller = exchange.request, exchange.caller

    def allowed(namespace: Any) -> bool:
        first = next(iter(namespace), "") if isinstance(namespace, list) else ""
        if not isinstance(first, str) or folded(first).partition(".")[0] == "signoff":
            return False
        return caller.policy.own_auth or first == caller.name

    if request.scope["path"].endswith("/items"):
        named = [each.split(".") for each in request.query_params.getlist("namespace")]
        given = None if request.method == "GET" else exchange.given()
        if not all(map(allowed, [given.get("namespace")] if given else named or [[]])):
            raise Refused(
                "On a team server, that part of the store needs the role debugger. Use a namespace "
                "that begins with your name."
            )
        await exchange.begin(given)
        return None
    # A database may match a prefix more loosely than it was meant.
    searches = request.scope["path"].endswith("/search")
    route = "/store/items/search" if searches else "/store/namespaces"
    found = await exchange.client.http.post(route, json=exchange.given())
    if searches:
        return JSONResponse({"items": [i for i in found["items"] if allowed(i["namespace"])]})
    return JSONResponse({"namespaces": list(filter(allowed, found["namespaces"]))})


async def _handle_cron(exchange: Exchange, attempt: Attempt) -> None:
    """Limit a cron request to the caller's own crons.

    Each run of a cron is a task of its maker's, on a new thread that is kept.
    """
    caller, request, stored = attempt.caller, exchange.request, dict[str, Any]()
    owner = {_OWNER: folded(caller.name)}
    if named := request.path_params.get("cron"):
        cron = await attempt.service.client.http.get(f"/runs/crons/{parse_uuid(named, 'cron')}")
        stored = cron["metadata"] or {}
        # One from before there were rules is left to the handlers.
        theirs = caller.policy.own_auth and _OWNER not in stored
        if not (theirs or stored.items() >= owner.items()):
            raise NotFound(f"Cron {named} was not found, or is not yours to see.")
        if cron["thread_id"] and request.method == "PATCH":
            debugging.require_debugger(attempt, "a cron on a thread")
    given = exchange.given() if request.method in ("POST", "PATCH") else None
    if given is not None and exchange.name == "crons.write":
        given = _as_task(attempt, given, stored) | {"on_run_completed": "keep"}
    if given is not None and not (caller.policy.own_auth and exchange.name == "crons.search"):
        given["metadata"] = (
            given["metadata"] if isinstance(given.get("metadata"), dict) else {}
        ) | owner
    attempt.tried = []
    await exchange.begin(given)


async def _handle_threadless_run(exchange: Exchange, attempt: Attempt) -> None:
    if exchange.request.scope["path"].endswith("/batch"):
        debugging.require_debugger(attempt, "a batch of runs")
    given = _as_task(attempt, exchange.given(), {})
    attempt.tried = []
    await exchange.begin(given)


async def _handle_assistant(exchange: Exchange, attempt: Attempt) -> None:
    """Check a change to an assistant.

    An assistant's settings reach each resume, so they stay while one of its threads waits.
    """
    request = exchange.request
    given = exchange.given() if exchange.body and request.method != "DELETE" else None
    _check_safe(RunRequest(given or {}))
    if named := request.path_params.get("assistant_id"):
        client = attempt.service.client
        stored = await client.assistants.get(parse_uuid(named, "assistant"))
        if (given or {}).get("graph_id", stored["graph_id"]) != stored["graph_id"]:
            debugging.require_debugger(attempt, "another graph for an assistant")
        for status in ("busy", "interrupted", "error"):
            used: Any = {"status": status, "metadata": {"assistant_id": stored["assistant_id"]}}
            if await client.threads.count(**used):
                raise Stale("A thread of this assistant has not ended. Change it once that has.")
    attempt.tried = []
    await exchange.begin(given)


def _as_task(attempt: Attempt, given: Json, stored: Json) -> Json:
    _check_safe(request := RunRequest(given))
    request.metadata.pop(_OWNER, None)
    metadata.check_run(attempt.caller, request)
    metadata.set_requesters(attempt.caller, request.metadata, stored)
    return given


def _check_safe(request: RunRequest) -> None:
    try:
        unsafe = ", ".join(request.unsafe_in_a_task())
        _ = {**request.metadata, **(request.config.get("metadata") or {})}
    except (TypeError, AttributeError):
        raise Invalid("config, context and metadata must be objects.") from None
    if unsafe:
        raise Refused(f"On a team server, a task with {unsafe} needs the role debugger.")


def _namespace_text(item: Json) -> str:
    """Join an item's namespace into text, as loosely as any database might match it."""
    parts = named if isinstance(named := item.get("namespace"), list) else [named]
    return folded(".".join(map(str, parts)))
