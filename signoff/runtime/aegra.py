"""An adapter that makes an Aegra server answer as LangGraph's own server does."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import Any, get_args

import httpx

from signoff.errors import Invalid
from signoff.reviews.decisions import DecisionType
from signoff.reviews.json_values import Json
from signoff.reviews.preview import STATE_KEY
from signoff.runtime.constants import REHEARSAL, UNFINISHED
from signoff.translatable import words

# Aegra gives back a run's `config`, and neither its metadata nor its command.
_CARRIER, _CARRIED = "signoff_run", ("metadata", "command", "interrupt_before", "interrupt_after")
_PAGE, _READS_AT_ONCE = 1000, 8
_CALL: Json = {"edited_action": {"properties": {"args": {}}}}
_ANY_DECISION = {
    "oneOf": [{"properties": {"type": {"const": kind}} | _CALL} for kind in get_args(DecisionType)]
}
_UNREADABLE: Json = {"created_at": None, "values": {}, "next": ["?"], "tasks": []}
_ROUTES = {
    "POST /threads/(?:search|count)": "search",
    "POST /threads": "create",
    "GET /threads/([^/]+)": "thread",
    "GET /threads/([^/]+)/state": "state",
    "POST /threads/([^/]+)/copy": "copy",
    "POST /threads/([^/]+)/state": "update_state",
    "POST /threads/([^/]+)/state/checkpoint": "state_at",
    "POST /threads/([^/]+)/runs": "start",
    "GET /threads/([^/]+)/runs(?:/[^/]+)?": "runs",
    "GET /threads/([^/]+)/runs/[^/]+/join": "join",
    "POST /assistants/search": "assistants",
    "GET /store/items": "item",
    "POST /store/items/search": "items",
}


class Aegra:
    def __init__(
        self, http: httpx.AsyncClient, send: Callable[[httpx.Request], Awaitable[httpx.Response]]
    ) -> None:
        self._http, self._send = http, send
        self._reads = asyncio.Semaphore(_READS_AT_ONCE)
        self._known: dict[str, tuple[str, Json]] = {}
        self._listed: list[Json] = []
        self._copies: set[str] = set()

    async def answer(self, request: httpx.Request) -> httpx.Response | None:
        """Handle a request that Aegra treats differently. None for one that it takes as it is."""
        path = request.url.path.removeprefix(self._http.base_url.path.rstrip("/"))
        for pattern, name in _ROUTES.items():
            if found := re.fullmatch(pattern, f"{request.method} {path}"):
                body = json.loads(request.content or "null") or dict(request.url.params)
                try:
                    reply = await getattr(self, f"_{name}")(path, body, *found.groups())
                except httpx.HTTPStatusError as error:
                    return error.response
                return httpx.Response(200, content=json.dumps(reply), request=request)
        return None

    async def _call(self, method: str, path: str, body: Json | None = None) -> Any:
        given: Any = {"params" if method == "GET" else "json": body}
        response = await self._send(self._http.build_request(method, path, **given))
        return response.raise_for_status().json()

    async def _search(self, path: str, asked: Json) -> Any:
        """Search or count threads.

        A thread at a breakpoint may be listed as idle, and one that was ended as interrupted.
        """
        status, offset, wanted = (
            asked.get("status"),
            asked.get("offset", 0),
            asked.get("select", ()),
        )
        query: Json = {
            key: asked[key] for key in ("metadata", "sort_by", "sort_order") if key in asked
        }
        if ids := asked.get("ids"):
            rows = await _gather_found(self._thread(f"/threads/{each}", {}, each) for each in ids)
        elif status in ("interrupted", "idle"):
            if not offset:  # the later pages of a walk are cut from the same listing
                rows = await _gather_found(map(self._complete_row, await self._all(query)))
                self._listed = sorted(rows, key=lambda row: _time(row["updated_at"]))
                self._known = {row["thread_id"]: self._known[row["thread_id"]] for row in rows}
            rows = [row for row in self._listed if row["status"] == status]
            rows = rows[:: 1 if asked.get("sort_order") == "asc" else -1][offset:]
        elif path.endswith("count"):
            rows = await self._all(query | {"status": status})
        else:
            query |= {"status": status, "offset": offset, "limit": asked["limit"]}
            rows = await _gather_found(
                map(self._complete_row, await self._call("POST", path, query))
            )
        if path.endswith("count"):
            return len(rows)
        rows = rows[: asked["limit"]]
        if "values" in wanted:
            rows = await _gather_found(self._complete_row(row, whole=True) for row in rows)
        paths = asked.get("extract") or {}
        return [
            row | {"extracted": {k: _value_at(row, p) for k, p in paths.items()}} for row in rows
        ]

    async def _all(self, query: Json) -> list[Json]:
        rows: list[Json] = []
        query = query | {"sort_by": "created_at", "sort_order": "asc", "limit": _PAGE}
        while True:
            # Pages overlap, since a thread that is deleted shifts the later ones forward.
            page = await self._call(
                "POST", "/threads/search", query | {"offset": len(rows) * 99 // 100}
            )
            rows = list({row["thread_id"]: row for row in rows + page}.values())
            if len(page) < _PAGE:
                return rows

    async def _thread(self, path: str, _: Json, thread_id: str) -> Json:
        self._known.pop(thread_id, None)  # another client's edit leaves the row as it was
        return await self._complete_row(await self._call("GET", path))

    async def _complete_row(self, row: Json, *, whole: bool = False) -> Json:
        """Complete a thread's row with what Aegra leaves out, from its state."""
        path, version = f"/threads/{row['thread_id']}", f"{row['updated_at']} {row['status']}"
        known = self._known.get(row["thread_id"])
        if known and known[0] == version and not whole:
            return known[1]
        async with self._reads:
            try:
                state = await self._state(f"{path}/state", {}, row["thread_id"])
            except httpx.HTTPStatusError as error:
                if error.response.status_code != 500:
                    raise
                state = _UNREADABLE  # so it is listed, with the reason why it cannot be read
            made = state["created_at"] or row["updated_at"]
            if _time(made) > _time(row["updated_at"]):  # an edit, or a run that has just begun
                row = await self._call("GET", path)
            if row["status"] == "error":
                last = await self._call("GET", f"{path}/runs", {"limit": 1})
                row["error"] = {"message": last[0]["error_message"] if last else None}
        values, waits = state["values"], "interrupted" if state["next"] else "idle"
        messages = values.get("messages")
        brief = {
            STATE_KEY: values.get(STATE_KEY),
            "messages": isinstance(messages, list) and messages[-1:],
        }
        row = row | {
            "status": row["status"] if row["status"] in ("busy", "error") else waits,
            "updated_at": max(row["updated_at"], made, key=_time),
            "metadata": {key: v for key, v in row["metadata"].items() if v is not None},
            "interrupts": {
                task["id"]: task["interrupts"] for task in state["tasks"] if task["interrupts"]
            },
        }
        self._known[row["thread_id"]] = (version, row | {"values": brief})
        return row | {"values": values if whole else brief}

    async def _create(self, path: str, body: Json) -> Any:
        """Create a thread.

        Aegra ignores supersteps, so their values are written, without `goto`.
        """
        for step in body.pop("supersteps", ()):
            (write,), thread_id = step["updates"], body["thread_id"]
            given = {"values": write["command"]["update"], "as_node": write["as_node"]}
            await self._update_state(f"/threads/{thread_id}/state", given, thread_id)
        return await self._call("POST", path, body)

    async def _state(self, path: str, query: Json, _: str) -> Json:
        return _with_schemas(await self._call("GET", path, query))

    async def _copy(self, _: str, __: Json, thread_id: str) -> Json:
        """Make a new thread with the same values, to rehearse an edit. Aegra cannot copy one."""
        row = await self._call("GET", f"/threads/{thread_id}")
        state = await self._call("GET", f"/threads/{thread_id}/state")
        history = await self._call("POST", f"/threads/{thread_id}/history", {"limit": 20})
        metadata = row["metadata"] | {REHEARSAL: True}
        copy: Json = await self._call("POST", "/threads", {"metadata": metadata})
        self._copies.add(copy["thread_id"])
        for node in [task["name"] for each in history for task in each["tasks"]][:1]:
            seed = {"values": state["values"], "as_node": node}
            try:
                await self._call("POST", f"/threads/{copy['thread_id']}/state", seed)
            except httpx.HTTPStatusError:
                await self._http.delete(f"/threads/{copy['thread_id']}")
                raise Invalid(
                    words("Aegra cannot copy this state, to try the edit on it")
                ) from None
        return copy

    async def _update_state(self, path: str, body: Json, thread_id: str) -> Any:
        if thread_id in self._copies and (body.get("checkpoint") or body.get("checkpoint_id")):
            raise Invalid(
                words("Aegra cannot copy a thread, which a fork or an edit in a subgraph needs")
            )
        reply = await self._call("POST", path, body)
        await self._call("PATCH", f"/threads/{thread_id}", {})  # so that a listing shows the change
        return reply

    async def _state_at(self, path: str, body: Json, thread_id: str) -> Any:
        if body["checkpoint"].get("checkpoint_id"):
            return await self._call("POST", path, body)
        return await self._call("GET", f"/threads/{thread_id}/state", body["checkpoint"])

    async def _start(self, path: str, body: Json, thread_id: str) -> Json:
        # Aegra takes a second run even when told to reject one. Decisions also hold a claim.
        if any(run["status"] in UNFINISHED for run in await self._call("GET", path)):
            busy = {"detail": "The agent is at work on this thread. Try again when it has ended."}
            httpx.Response(409, json=busy, request=httpx.Request("POST", path)).raise_for_status()
        return _run(await self._call("POST", path, request_for_run(body)))

    async def _runs(self, path: str, query: Json, _: str) -> Any:
        found = await self._call("GET", path, query)
        return list(map(_run, found)) if isinstance(found, list) else _run(found)

    async def _join(self, path: str, _: Json, __: str) -> None:
        """Poll until a run ends.

        Aegra's own join polls every 2 s, and gives values that the desk does not use.
        """
        pause = 0.05
        while True:
            if (await self._call("GET", path.removesuffix("/join")))["status"] not in UNFINISHED:
                return
            await asyncio.sleep(pause := min(pause * 1.5, 2))

    async def _assistants(self, path: str, body: Json) -> Any:
        return await self._call("POST", path, body | {"limit": min(body["limit"], 100)})

    async def _item(self, path: str, query: Json) -> Any:
        return next(iter(await _gather_found([self._call("GET", path, query)])), None)

    async def _items(self, path: str, body: Json) -> Json:
        """Search the store, and strip the prefix that Aegra adds: `users` and the caller's name."""
        found = (await self._call("POST", path, body))["items"]
        return {"items": [item | {"namespace": item["namespace"][2:]} for item in found]}


def is_aegra(info: httpx.Response) -> bool:
    return bool(re.search(r'"name":\s*"Aegra"', info.text))


def request_for_run(body: Json) -> Json:
    """Convert a run's request for Aegra, so that `_run` can tell later what was asked."""
    carried = json.dumps({key: body.get(key) for key in _CARRIED})
    metadata = {  # for its traces, which take nothing else
        key: value
        for key, value in (body.get("metadata") or {}).items()
        if isinstance(value, str | int | float) and not key.startswith("signoff")
    }
    body = body | {"config": (body.get("config") or {}) | {_CARRIER: carried}, "metadata": metadata}
    if body.get("input") is None and not body.get("command"):
        # Aegra insists on a checkpoint. An empty one is the latest.
        body |= {"checkpoint": body.get("checkpoint") or {}, "command": None}
    return body


async def _gather_found(calls: Any) -> list[Json]:
    """Await the calls together, and leave out those that got a 404."""

    async def one(call: Awaitable[Json]) -> Json | None:
        try:
            return await call
        except httpx.HTTPStatusError as error:
            if error.response.status_code != 404:
                raise
            return None

    return list(filter(None, await asyncio.gather(*map(one, calls))))


def _with_schemas(state: Json) -> Json:
    """Put back the schema of what a per-call gate allows, which Aegra drops.

    The gate still checks.
    """
    for task in state["tasks"]:
        for interrupt in task["interrupts"]:
            match interrupt:
                case {"value": {"type": "tool_approval", "tool_call_id": _}}:
                    interrupt["response_schema"] = _ANY_DECISION
        if "tasks" in (task["state"] or ()):
            _with_schemas(task["state"])
    return state


def _run(row: Json) -> Json:
    config = row["config"] or {}
    carried = json.loads(config.pop(_CARRIER, "{}"))
    # Another client's resume may have answered anything.
    carried = carried or {"command": None if row["input"] else {"resume": "unknown"}}
    kwargs = carried | {"input": row["input"] or None, "context": row["context"], "config": config}
    status = "success" if row["status"] == "interrupted" else row["status"]  # its word for a pause
    return row | {"kwargs": kwargs, "metadata": carried.get("metadata") or {}, "status": status}


def _value_at(value: Any, path: str) -> Any:
    for step in re.findall(r"-?\w+", path):
        if isinstance(value, list) and step.lstrip("-").isdecimal():
            value = value[int(step)] if -len(value) <= int(step) < len(value) else None
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return value


def _time(text: str) -> datetime:
    return datetime.fromisoformat(text)
