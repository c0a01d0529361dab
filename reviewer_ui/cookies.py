"""The console's cookies. The server sets them, so that no script in the page can read one."""

import secrets

from starlette.requests import Request
from starlette.responses import Response

from reviewer_ui.accounts import TICKET_SECONDS, accounts

TICKET, BROWSER = "signoff_ticket", "signoff_browser"
TICKET_ROUTE = "keep-sign-in"
_BROWSER_SECONDS = 400 * 86400  # the most that browsers allow


def new_browser() -> str:
    """Make a `Set-Cookie` value with a new browser id. It grants nothing, and only groups tabs."""
    name = secrets.token_urlsafe(24)
    return f"{BROWSER}={name}; HttpOnly; Max-Age={_BROWSER_SECONDS}; Path=/; SameSite=lax"


async def keep_ticket(request: Request) -> Response:
    """Trades the code of a sign-in for its ticket. A WebSocket cannot set a cookie."""
    if not (ticket := accounts().redeem(request.headers.get("x-signoff-code", ""))):
        return Response("This code is not valid. Sign in again.", 403)
    return with_ticket(Response(status_code=204), ticket)


def with_ticket(response: Response, ticket: str) -> Response:
    response.headers["Cache-Control"] = "no-store"
    response.set_cookie(TICKET, ticket, TICKET_SECONDS, httponly=True, samesite="strict")
    return response
