"""Checks that sign-in and the gate are both installed. One alone would only seem to guard."""

import asyncio
import json
import os
import sys
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from signoff.config import load
from signoff.config.deployment import ADD_SIGN_IN, ADD_THE_GATE
from signoff.errors import Closed, Invalid
from signoff.rules.calls import Ending, Permit, Proposed
from signoff.settings import ServerSettings

REFUSAL = "signoff_refusal"
"""In the ASGI scope: why the caller was not let in."""

_NEEDS_THE_GATE = (
    f"signoff.guard:auth now only signs people in. For the rules to hold, {ADD_THE_GATE}."
)

has_auth = is_mounted = has_gate = False


@dataclass(frozen=True)
class Host:
    """The service of the server that this process is, for `Signoff()` to call."""

    loop: asyncio.AbstractEventLoop
    ask: Callable[[Proposed], Coroutine[Any, Any, Permit]]
    end: Callable[[str, str, Ending], Coroutine[Any, Any, None]]


host: Future[Host] = Future()
"""A future, since a run that was queued before the start can need it before it is set."""


def section(name: str) -> dict[str, Any]:
    """Return `auth` or `http` of the `langgraph.json` that this server runs."""
    return json.loads(os.environ.get(f"LANGGRAPH_{name.upper()}") or "{}") or {}


def has_own_auth() -> bool:
    return not has_auth and bool(section("auth").get("path"))


def check_app() -> None:
    """Raise unless `http.app` is set, and note that the guard is the server's auth.

    The server loads its auth first, so the gate itself cannot be checked yet.
    """
    global has_auth
    if not section("http").get("app"):
        raise Invalid(_NEEDS_THE_GATE)
    has_auth = True


def check_gate() -> None:
    if not has_gate:
        raise Closed(f"The guard is closed: {_NEEDS_THE_GATE}")


def check_auth() -> None:
    if not (has_auth or has_own_auth()):
        raise Invalid(f"Signoff's gate needs to know who is calling: {ADD_SIGN_IN}.")


def check_rules_hold() -> None:
    """Raise if a graph is being loaded into a LangGraph server that would not enforce the rules."""
    # An app may import a graph before it mounts the gate.
    app_to_come = section("http").get("app") and not hasattr(
        sys.modules.get("langgraph_api.server"), "app"
    )
    settings = ServerSettings()
    if is_mounted or app_to_come or settings.behind_gateway:
        return
    if load(settings=settings, own_auth=has_own_auth()).policy.team:
        steps = [ADD_THE_GATE, *([] if section("auth").get("path") else [ADD_SIGN_IN])]
        raise Invalid(
            f"Nothing in this server holds the rules of {settings.config}. Run `signoff up`, or "
            f"{', and '.join(steps)}. Behind `signoff gateway`, set SIGNOFF_BEHIND_GATEWAY=true."
        )
