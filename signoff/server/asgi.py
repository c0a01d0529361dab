"""ASGI helpers that the gate and `durable/` share."""

import json
from typing import Any

from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Mount, Router
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from signoff import problems
from signoff.errors import Invalid, SignoffError, TooLarge
from signoff.reviews import nesting

MOST_BYTES = 25_000_000  # as on the hosted platform


class ProblemResponse(Response):
    def __init__(self, error: SignoffError) -> None:
        super().__init__(json.dumps(problems.dump(error)), error.status, None, problems.MEDIA_TYPE)


def find_api_mount(app: Starlette) -> Mount:
    """Find the mount of the server's own routes, which it adds last, before the app's lifespan."""
    api = app.router.routes[-1] if app.router.routes else None
    if not isinstance(api, Mount) or api.path:
        raise SignoffError("Signoff cannot find this server's routes, so no rule would hold.")
    return api


def behind_auth(app: Starlette) -> ASGIApp:
    """The server's routes, after its auth and the project's middleware, whatever their order."""
    return Router(list(find_api_mount(app).routes))


def put_behind_auth(app: Starlette, inner: ASGIApp) -> None:
    """Replace the server's routes with `inner`, which then runs after its auth."""
    find_api_mount(app).routes[:] = [Mount("", inner)]


async def always_reply(app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
    """Call the app, and reply with 503 if it has not replied.

    A stream never begins if its client has left or the server is stopping, and the server's
    middleware would log that as a crash.
    """
    replied = False

    async def watched(message: Message) -> None:
        nonlocal replied
        await send(message)
        replied = True

    await app(scope, receive, watched)
    if not replied:
        await Response(status_code=503)(scope, receive, send)


def replay_body(body: bytes, receive: Receive) -> Receive:
    """Return a `receive` that first gives a body which has already been read."""
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def again() -> Message:
        return unread.pop() if unread else await receive()

    return again


async def checked_body(request: Request, most: int = MOST_BYTES) -> bytes:
    """Read a body, and check its size and nesting.

    One too large is refused before it is all read.
    """
    body, declared = bytearray(), request.headers.get("content-length", "")
    _check_size(int(declared) if declared.isdecimal() else 0, most)
    try:
        async for chunk in request.stream():
            body += chunk
            _check_size(len(body), most)
    except ClientDisconnect:
        raise Invalid("The client left before its request was whole.") from None
    nesting.check_body(whole := bytes(body))
    return whole


def _check_size(size: int, most: int) -> None:
    if size > most:
        raise TooLarge(f"The request is over the limit of {most:,} bytes. Nothing was saved.")


def parse_json_body(body: bytes) -> dict[str, Any]:
    try:
        value = json.loads(body)
    except ValueError:
        value = None
    if not isinstance(value, dict):
        raise Invalid("The request's body must be a JSON object.")
    return value
