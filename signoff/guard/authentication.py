"""The `Auth` handler that the server calls to authenticate each request."""

from typing import Any

from langgraph_sdk import Auth

from signoff.errors import SignedOut, SignoffError
from signoff.guard import callers, installation

auth = Auth()


@auth.authenticate
async def _authenticate(scope: dict[str, Any]) -> Any:
    try:
        installation.check_gate()
        return await callers.authenticate(scope, cors=installation.section("http").get("cors"))
    except SignoffError as error:
        scope[installation.REFUSAL] = error
        status = 401 if isinstance(error, SignedOut) else 403
        raise Auth.exceptions.HTTPException(status, str(error)) from None
