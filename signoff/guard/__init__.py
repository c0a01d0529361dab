"""The guard: auth handlers that run inside the server, so that they hold for every client.

In `langgraph.json`: `"auth": {"path": "signoff.guard:auth"}`.
"""

from typing import Any

from langgraph_sdk import Auth, get_client

from signoff.desk.connection import explained
from signoff.errors import Invalid, Refused, SignoffError, Stale
from signoff.guard import callers, resumes
from signoff.settings import ServerSettings

_STATUS: dict[type[SignoffError], int] = {Refused: 403, Stale: 409, Invalid: 422}

_settings = ServerSettings()
if _settings.config.exists():
    raise Invalid(
        f"This version of Signoff enforces no users or rules, and will not run as if it did. "
        f"Move {_settings.config} away to start without them."
    )

auth = Auth()
_client = get_client(api_key=None)  # with no address, it calls this server in-process


@auth.authenticate
async def _authenticate(headers: dict[bytes, bytes]) -> str:
    try:
        return callers.admit(headers, local=_settings.local)
    except Refused as error:
        raise Auth.exceptions.HTTPException(403, str(error)) from None


@auth.on
async def _anything_else(ctx: Auth.types.AuthContext, value: Any) -> None:
    """Whoever gets in has full power."""


@auth.on.threads.create_run
async def _create_run(ctx: Auth.types.AuthContext, value: Any) -> None:
    try:
        with explained("the guard"):
            await resumes.admit(_client, value)
    except SignoffError as error:
        raise Auth.exceptions.HTTPException(_STATUS.get(type(error), 500), str(error)) from None
