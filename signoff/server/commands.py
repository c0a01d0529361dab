"""The commands of `/threads/ID/commands` and of its socket that start a run.

Each is judged as the request for a run that the server would make of it.
"""

import contextlib
import uuid
from typing import Any

from langgraph_api.event_streaming.constants import (
    DEFAULT_RUN_STREAM_MODES,
    EVENT_STREAMING_V2_CONFIG_KEY,
)
from langgraph_sdk.client import LangGraphClient
from langgraph_sdk.errors import NotFoundError
from starlette.types import ASGIApp

from signoff.errors import Invalid, Refused, SignoffError, Stale
from signoff.reviews.review import Json
from signoff.runtime import runs
from signoff.runtime.connection import explained
from signoff.runtime.threads import Run
from signoff.server import admission, inprocess
from signoff.server.inprocess import Identity
from signoff.service import requests
from signoff.service.session import Session

_CODES = {Invalid: "invalid_argument", Stale: "no_such_interrupt", Refused: "permission_denied"}
_MODES = [mode for mode in DEFAULT_RUN_STREAM_MODES if mode not in ("tools", "lifecycle")]
_WATCHED = {"stream_subgraphs": True, "stream_resumable": True, "stream_mode": _MODES}


def starts_a_run(command: Json) -> bool:
    return command.get("method") in ("run.start", "input.respond")


async def answer(
    session: Session, thread_id: str, command: Json, server: ASGIApp, caller: Identity
) -> Json:
    made: list[Run] = []

    async def start(request: Json, identity: Identity | None) -> Run:
        made.append(await _start(inprocess.client(server, identity or caller), thread_id, request))
        return made[0]

    reply = {"id": command.get("id"), "meta": {"applied_through_seq": 0}}
    try:
        with explained("this address"):
            result = await admission.admit(
                session, thread_id, await _as_run(session, thread_id, command), start
            )
    except SignoffError as error:
        code = next((code for kind, code in _CODES.items() if isinstance(error, kind)), None)
        return reply | {"type": "error", "error": code or "unknown_error", "message": str(error)}
    finally:
        session.service.stirred.set()
    told = (
        {"run_id": made[0].id}
        if made or not result
        else {"detail": admission.without_a_run(result)}
    )
    return reply | {"type": "success", "result": told}


async def _as_run(session: Session, thread_id: str, command: Json) -> Json:
    params: Any = command.get("params")
    if not isinstance(params, dict):
        raise Invalid("The command needs params.")
    row = await requests.row_of(session.attempt(thread_id))
    run = {"assistant_id": params.get("assistant_id"), "if_not_exists": "create"}
    run |= {
        key: params[key] for key in ("config", "metadata", "langsmith_tracer") if params.get(key)
    }
    if strategy := params.get("multitaskStrategy", params.get("multitask_strategy")):
        run["multitask_strategy"] = strategy
    if command["method"] == "input.respond":
        await session.check_visible(thread_id)
        run["assistant_id"] = row["metadata"].get("assistant_id", "") if row else ""
        answers = params.get("responses", [params])
        try:
            resume = {each["interrupt_id"]: each.get("response") for each in answers}
        except (LookupError, TypeError):
            raise Invalid("input.respond requires an interrupt_id.") from None
        more = {key: params[key] for key in ("update", "goto") if params.get(key) is not None}
        return run | {"command": {"resume": resume, **more}}
    if params.get("input") is not None and row and await _has_interrupts(session, thread_id):
        return run | {"command": {"resume": params["input"]}}
    return run | {"input": params.get("input")}


async def _has_interrupts(session: Session, thread_id: str) -> bool:
    return bool((await session.service.client.threads.get_state(thread_id))["interrupts"])


async def _start(client: LangGraphClient, thread_id: str, request: Json) -> Run:
    """As a command again where that can say it all: only such a run has every kind of event."""
    config, command = dict(request.get("config") or {}), request.get("command") or {}
    config["configurable"] = (request.get("context") or {}) | config.get("configurable", {})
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
        config["configurable"][EVENT_STREAMING_V2_CONFIG_KEY] = True
        body = {key: value for key, value in request.items() if key != "context"}
        body |= _WATCHED | {"config": config}
        return Run(
            thread_id, (await client.http.post(f"/threads/{thread_id}/runs", json=body))["run_id"]
        )
    sent = {"id": 0, "method": "input.respond" if command else "run.start", "params": params}
    reply = await client.http.post(f"/threads/{thread_id}/commands", json=sent)
    if not (
        run := reply["type"] == "success"
        and runs.marked(await client.runs.list(thread_id), metadata[runs.MARK])
    ):
        raise SignoffError(f"The server started no run: {reply.get('message')}")
    return run


async def _was_cancelled(client: LangGraphClient, thread_id: str) -> bool:
    """The server would then take a task for an answer."""
    with contextlib.suppress(NotFoundError):
        return any(
            row["status"] == "interrupted" for row in await client.runs.list(thread_id, limit=1)
        )
    return False
