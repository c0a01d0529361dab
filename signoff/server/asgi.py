"""What the gate and `durable/` both need of ASGI."""

import json
from collections.abc import Callable
from typing import Any

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Router
from starlette.types import ASGIApp, Message, Receive

from signoff import problems
from signoff.errors import Invalid, SignoffError
from signoff.reviews import nesting


class ProblemResponse(Response):
    def __init__(self, error: SignoffError) -> None:
        super().__init__(json.dumps(problems.dump(error)), error.status, None, problems.MEDIA_TYPE)


def servers_api(app: Starlette) -> Mount:
    """By the time of its lifespan, the server has added its own routes to the app. Last is this."""
    api = app.router.routes[-1] if app.router.routes else None
    if not isinstance(api, Mount) or api.path:
        raise SignoffError("Signoff cannot find this server's routes, so no rule would hold.")
    return api


def wrap_api(app: Starlette, middleware: Callable[[ASGIApp], ASGIApp]) -> None:
    """Put it after the server's auth and any middleware of the project's, whatever their order."""
    routes = servers_api(app).routes
    routes[:] = [Mount("", middleware(Router(list(routes))))]


def replaying(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def again() -> Message:
        return unread.pop() if unread else await receive()

    return again


async def checked_body(request: Request) -> bytes:
    nesting.check_body(body := await request.body())
    return body


def parsed(body: bytes) -> dict[str, Any]:
    try:
        value = json.loads(body)
    except ValueError:
        value = None
    if not isinstance(value, dict):
        raise Invalid("The request's body must be a JSON object.")
    return value
