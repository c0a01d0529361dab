"""The commands of `/threads/ID/commands` and of its socket that start a run.

Each is judged as the request for a run that the server would make of it.
"""

import contextlib
import uuid
from typing import Any

from langgraph_sdk.client import LangGraphClient
from langgraph_sdk.errors import NotFoundError
from starlette.responses import JSONResponse, Response

from signoff.errors import Invalid, Refused, SignoffError, Stale
from signoff.reviews.json_values import Json
from signoff.runtime import runs
from signoff.runtime.connection import translate_errors
from signoff.runtime.threads import Run
from signoff.server import read_requests, run_routing
from signoff.server.exchange import Exchange
from signoff.server.run_request import STREAMING_V2
from signoff.server.upstream import Identity
from signoff.service import requests
from signoff.service.attempts import not_found
from signoff.service.session import Session

_CODES = {Invalid: "invalid_argument", Stale: "no_such_interrupt", Refused: "permission_denied"}
_READING = ("subscription.", "agent.get", "state.get", "state.list")
_MODES = ["values", "updates", "messages", "custom", "tasks", "checkpoints"]
_WATCHED = {"stream_subgraphs": True, "stream_resumable": True, "stream_mode": _MODES}


def starts_a_run(command: Json) -> bool:
    return command.get("method") in ("run.start", "input.respond")


async def from_http(exchange: Exchange) -> Response | None:
    if starts_a_run(command := exchange.given()):
        return JSONResponse(await answer(exchange, command))
    await read_requests.check_readable(exchange)
    if not (exchange.caller.bypasses_rules or str(command.get("method")).startswith(_READING)):
        raise Refused("On a team server, a command that Signoff does not know needs a debugger.")
    await exchange.begin(command)
    return None


async def answer(exchange: Exchange, command: Json) -> Json:
    """Handle a command that starts a run, and return the protocol's success or error reply."""
    session, thread_id, made = exchange.session, exchange.thread_id, list[Run]()

    async def start(request: Json, identity: Identity | None) -> Run:
        client = exchange.upstream.client(identity or exchange.identity)
        # Aegra's commands would not carry our metadata.
        send = _start_run if exchange.upstream.is_aegra else _start_as_command
        starting = send(client, thread_id, request)
        made.append(await runs.confirmed(session.service.client, thread_id, request, starting))
        return made[0]

    reply = {"id": command.get("id"), "meta": {"applied_through_seq": 0}}
    try:
        with translate_errors(session.scheduler.address):
            request = await _to_run_request(session, thread_id, command)
            result = await run_routing.route_run(exchange, request, start)
    except SignoffError as error:
        code = next((code for kind, code in _CODES.items() if isinstance(error, kind)), None)
        return reply | {"type": "error", "error": code or "unknown_error", "message": str(error)}
    finally:
        session.service.stirred.set()
    told = run_routing.status_of(result) if result and not made else {"run_id": made[0].id}
    return reply | {"type": "success", "result": told}


async def _to_run_request(session: Session, thread_id: str, command: Json) -> Json:
    params: Any = command.get("params")
    if not isinstance(params, dict):
        raise Invalid("The command needs params.")
    row = await requests.find_thread_row(session.attempt(thread_id))
    run = {"assistant_id": params.get("assistant_id"), "if_not_exists": "create"}
    run |= {
        key: params[key] for key in ("config", "metadata", "langsmith_tracer") if params.get(key)
    }
    if strategy := params.get("multitaskStrategy", params.get("multitask_strategy")):
        run["multitask_strategy"] = strategy
    if command["method"] == "input.respond":
        if not row:
            raise not_found(thread_id)
        run["assistant_id"] = row["metadata"].get("assistant_id", "")
        answers = params.get("responses", [params])
        try:
            resume = {each["interrupt_id"]: each.get("response") for each in answers}
        except (LookupError, TypeError):
            raise Invalid("input.respond requires an interrupt_id.") from None
        more = {key: params[key] for key in ("update", "goto") if params.get(key) is not None}
        return run | {"command": {"resume": resume, **more}}
    given = params.get("input")
    # The server would take a new message for an answer too, and jam on it.
    answers = given is not None and not (isinstance(given, dict) and "messages" in given)
    if answers and row and await _has_interrupts(session, thread_id):
        return run | {"command": {"resume": given}}
    return run | {"input": given}


async def _has_interrupts(session: Session, thread_id: str) -> bool:
    return bool((await session.service.client.threads.get_state(thread_id))["interrupts"])


async def _start_as_command(client: LangGraphClient, thread_id: str, request: Json) -> Run:
    """Start the run, as a command if one can express it: only then has it every kind of event."""
    config, command = dict(request.get("config") or {}), request.get("command") or {}
    config["configurable"] = (request.get("context") or {}) | config.get("configurable", {})
    config["configurable"] |= request.get("checkpoint") or {}
    metadata = {runs.MARK: uuid.uuid4().hex} | (request.get("metadata") or {})
    params: Json = {
        key: request[key] for key in ("assistant_id", "input", "langsmith_tracer") if key in request
    }
    params |= {
        "config": config,
        "metadata": metadata,
        "multitaskStrategy": request.get("multitask_strategy"),
    }
    if "resume" in command:
        answers = [
            {"interrupt_id": key, "response": each} for key, each in command["resume"].items()
        ]
        params |= {
            "responses": answers,
            "update": command.get("update"),
            "goto": command.get("goto"),
        }
    said_otherwise = any(map(request.get, runs.BREAKPOINTS)) or (
        command and "resume" not in command
    )
    if said_otherwise or (
        request.get("input") is not None and await _was_cancelled(client, thread_id)
    ):
        config["configurable"][STREAMING_V2] = True
        return await _start_run(client, thread_id, request | {"config": config, "context": {}})
    sent = {"id": 0, "method": "input.respond" if command else "run.start", "params": params}
    reply = await client.http.post(f"/threads/{thread_id}/commands", json=sent)
    if not (
        run := reply["type"] == "success"
        and await runs.find_started(client, thread_id, metadata[runs.MARK])
    ):
        raise SignoffError(f"The server started no run: {reply.get('message')}")
    return run


async def _start_run(client: LangGraphClient, thread_id: str, request: Json) -> Run:
    made = await client.http.post(f"/threads/{thread_id}/runs", json=request | _WATCHED)
    return Run(thread_id, made["run_id"])


async def _was_cancelled(client: LangGraphClient, thread_id: str) -> bool:
    """Whether the last run was cancelled. The server would then take a task for an answer."""
    with contextlib.suppress(NotFoundError):
        return any(
            row["status"] == "interrupted" for row in await client.runs.list(thread_id, limit=1)
        )
    return False
