"""The configuration as it is now. It is read for each request, so a change needs no restart."""

import asyncio
import functools
import logging
from typing import cast

from starlette.types import Scope

from signoff.config import Config, load
from signoff.errors import Closed, Invalid
from signoff.guard import installation
from signoff.settings import ServerSettings

settings = ServerSettings()
log = logging.getLogger("signoff.guard")
_IN_SCOPE = "signoff_config"
_was_team = False


async def current() -> Config:
    """Load the configuration. Raises `Closed` if it is invalid, or has lost all its users."""
    global _was_team
    config = await asyncio.to_thread(_read)
    if isinstance(config, str):
        # The mistake is not named, since the caller has not been identified.
        raise Closed(
            "The guard is closed: its configuration cannot be used. Run `signoff check` there."
        )
    if _was_team and not config.policy.team:
        raise Closed(
            "The guard is closed: its configuration no longer has any users. Add one, or "
            "restart the server with SIGNOFF_OPEN=true to run it without them."
        )
    _was_team = config.policy.team
    return config


async def for_request(scope: Scope) -> Config:
    """Load the configuration once for a request's sign-in and gate.

    A WebSocket lasts, so for one it is loaded at each call.
    """
    if scope["type"] != "http" or _IN_SCOPE not in scope:
        scope[_IN_SCOPE] = await current()
    return cast(Config, scope[_IN_SCOPE])


def _read() -> Config | str:
    try:
        return load(settings=settings, own_auth=installation.has_own_auth())
    except Invalid as error:
        return _log_once(str(error))


@functools.lru_cache(maxsize=1)
def _log_once(mistakes: str) -> str:
    log.error("Every request is refused until this is corrected:\n%s", mistakes)
    return mistakes
