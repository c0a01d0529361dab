"""Names the server's routes by what they do. One that is not listed here is `UNKNOWN`."""

from typing import Any

from starlette.routing import Match, Route, Router
from starlette.types import Scope

ASSET, UNKNOWN = "asset", "a route that Signoff does not know"

_THREAD, _ASSISTANT = "/threads/{thread_id}", "/assistants/{assistant_id}"
_NAMED = {
    "threads.search": ["POST /threads/search"],
    "threads.count": ["POST /threads/count"],
    "threads.read": [
        *(f"GET {_THREAD}{end}" for end in ("", "/state", "/state/{at}", "/history", "/storage")),
        *(f"GET {_THREAD}/runs{end}" for end in ("", "/{run}")),
        *(f"POST {_THREAD}{end}" for end in ("/state/checkpoint", "/history")),
    ],
    "threads.stream": [f"GET {_THREAD}/stream", f"POST {_THREAD}/stream/events"],
    "runs.follow": [f"GET {_THREAD}/runs/{{run}}/{end}" for end in ("join", "stream")],
    "runs.create": [f"POST {_THREAD}/runs{end}" for end in ("", "/wait", "/stream")],
    "commands": [f"POST {_THREAD}/commands"],
    "threads.create": ["POST /threads"],
    "threads.prune": ["POST /threads/prune"],
    "threads.update": [f"PATCH {_THREAD}"],
    "threads.update_state": [f"POST {_THREAD}/state"],
    "threads.copy": [f"POST {_THREAD}/copy"],
    "threads.delete": [f"DELETE {_THREAD}"],
    "runs.cancel": [f"POST {_THREAD}/runs/{{run}}/cancel"],
    "runs.cancel_many": ["POST /runs/cancel"],
    "runs.delete": [f"DELETE {_THREAD}/runs/{{run}}"],
    "a run without a thread": [f"POST /runs{end}" for end in ("", "/wait", "/stream", "/batch")],
    "assistants.read": [
        *(f"POST /assistants/{end}" for end in ("search", "count", "{assistant_id}/versions")),
        *(f"GET {_ASSISTANT}{end}" for end in ("", "/graph", "/schemas", "/subgraphs")),
        f"GET {_ASSISTANT}/subgraphs/{{namespace}}",
        "POST /ui/{graph}",
    ],
    "assistants.write": [
        "POST /assistants",
        f"PATCH,DELETE {_ASSISTANT}",
        f"POST {_ASSISTANT}/latest",
    ],
    "crons.search": ["POST /runs/crons/search", "POST /runs/crons/count"],
    "crons.read": ["GET /runs/crons/{cron}"],
    "crons.write": ["POST /runs/crons", "PATCH,DELETE /runs/crons/{cron}"],
    "a cron on a thread": [f"POST {_THREAD}/runs/crons"],
    "store.read": ["GET /store/items", "POST /store/items/search", "POST /store/namespaces"],
    "store.write": ["PUT,DELETE /store/items"],
    # These call the server in their turn, and so meet the gate again.
    "protocols": [
        "GET,POST,DELETE /mcp{rest:path}",
        "GET,POST,DELETE /a2a/{rest:path}",
        "GET /.well-known/agent-card.json",
    ],
    ASSET: ["GET /ui/{rest:path}"],  # which the server serves without auth
}
THREAD_READS = {"threads.search", "threads.count", "threads.read", "threads.stream", "runs.follow"}
READS = {*THREAD_READS, "assistants.read", "protocols", "crons.search", "crons.read", "store.read"}

_ROUTES = [
    (name, Route(path, Router(), methods=methods.split(",")))
    for name, listed in _NAMED.items()
    for methods, path in map(str.split, listed)
]


def name_of(scope: Scope) -> tuple[str, dict[str, Any]]:
    """Return the name of a request's route, and its path parameters."""
    for name, route in _ROUTES:
        match, child = route.matches(scope)
        if match == Match.FULL:
            return name, child["path_params"]
    return UNKNOWN, {}
