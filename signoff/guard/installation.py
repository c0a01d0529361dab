"""Sign-in and the gate need each other. Either alone would only seem to guard a server."""

import json
import os

from signoff.errors import Closed, Invalid

REFUSAL = "signoff_refusal"
"""In the ASGI scope: why the caller was not let in."""

_ADD_THE_GATE = (
    'signoff.guard:auth now only signs people in. For the rules to hold, add "http": {"app": '
    '"signoff.server:app", "middleware_order": "auth_first"} to langgraph.json, or call '
    "signoff.server.mount(app) on the app that is there."
)

has_auth = has_gate = False


def check_app() -> None:
    """The server loads its auth first, so all that can be told yet is whether an app is to come."""
    global has_auth
    if not (json.loads(os.environ.get("LANGGRAPH_HTTP") or "{}") or {}).get("app"):
        raise Invalid(_ADD_THE_GATE)
    has_auth = True


def check_gate() -> None:
    if not has_gate:
        raise Closed(f"The guard is closed: {_ADD_THE_GATE}")


def check_auth() -> None:
    if not has_auth:
        raise Invalid(
            "Signoff's gate needs its sign-in. In langgraph.json, set "
            '"auth": {"path": "signoff.guard:auth"}.'
        )
