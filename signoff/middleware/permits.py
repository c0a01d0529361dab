"""Asks the service, in process or at a gateway, whether a call may run. All of it blocks."""

import asyncio
import contextlib
import functools
import logging
import os
from collections.abc import Callable, Coroutine
from typing import Any, Protocol, TypeVar

import httpx
from langgraph.errors import GraphInterrupt
from langgraph.store.base import BaseStore

from signoff import pasted, problems
from signoff.errors import Invalid, for_log
from signoff.guard import installation
from signoff.middleware import standalone
from signoff.middleware.standalone import Pause
from signoff.protocol import API
from signoff.reviews import serialization
from signoff.rules.calls import Ending, Permit, Proposed
from signoff.settings import ServerSettings

T = TypeVar("T")

_TIMEOUT_SECONDS = 30
_CALLS = f"{API}/calls"
log = logging.getLogger("signoff.middleware")


class _Service(Protocol):
    def ask(self, proposed: Proposed) -> Permit: ...

    def end(self, thread_id: str, key: str, ending: Ending) -> None: ...


def obtain(
    proposed: Proposed, pause: Pause, store: BaseStore, task_id: str
) -> tuple[Permit, Callable[[Ending], None]]:
    """Return a permit to run, skip or replay the call, and a function that reports its end.

    It pauses the run if the call must wait.
    """
    service, permit = _service(), Permit("unguarded")
    try:
        permit = service.ask(proposed) if service else permit
    except Exception as error:
        log.warning(
            "%s pauses, since Signoff did not answer: %s", proposed.call.name, for_log(error)
        )
        permit = Permit("pause")
    if not service or permit.verdict == "unguarded":
        return standalone.decide(proposed, pause, store, task_id), lambda _: None
    # A resume value proves no approval. It is consumed only so that no later `interrupt()` gets it.
    while permit.verdict == "pause":
        pause()
    if permit.has_paused:
        with contextlib.suppress(GraphInterrupt):
            pause()

    def report(ending: Ending) -> None:
        try:
            service.end(proposed.thread_id, proposed.key, ending)
        except Exception as error:  # it stays as started, and so is not repeated
            log.warning("The end of %s is not on record: %s", proposed.call.name, for_log(error))

    return permit, report


def _service() -> _Service | None:
    if installation.is_mounted and "LANGSERVE_GRAPHS" in os.environ:
        return _InProcess()
    settings = ServerSettings()
    if settings.gateway_url:
        token = settings.gateway_token and settings.gateway_token.get_secret_value()
        return _gateway(settings.gateway_url, token or "")
    if settings.behind_gateway:
        raise Invalid(
            "Signoff() must ask the gateway about each call. Set SIGNOFF_GATEWAY_URL on this "
            "server, and SIGNOFF_GATEWAY_TOKEN to the token from: "
            "signoff user add agents --role middleware"
        )
    return None


class _InProcess:
    def ask(self, proposed: Proposed) -> Permit:
        return self._run(lambda host: host.ask(proposed))

    def end(self, thread_id: str, key: str, ending: Ending) -> None:
        self._run(lambda host: host.end(thread_id, key, ending))

    def _run(self, work: Callable[[installation.Host], Coroutine[Any, Any, T]]) -> T:
        host = installation.host.result(_TIMEOUT_SECONDS)
        return asyncio.run_coroutine_threadsafe(work(host), host.loop).result(_TIMEOUT_SECONDS)


class _Gateway:
    def __init__(self, url: str, token: str) -> None:
        address = pasted.address(url, "SIGNOFF_GATEWAY_URL")
        headers = {"content-type": "application/json"}
        if token:
            headers["authorization"] = f"Bearer {pasted.key(token, 'SIGNOFF_GATEWAY_TOKEN')}"
        self._http = httpx.Client(
            base_url=address,
            headers=headers,
            timeout=httpx.Timeout(_TIMEOUT_SECONDS, connect=5),
            limits=httpx.Limits(keepalive_expiry=2),  # a server closes a connection after 5 s
            trust_env=httpx.URL(address).host not in pasted.LOOPBACK,
        )

    def ask(self, proposed: Proposed) -> Permit:
        return serialization.load(Permit, self._post(_CALLS, content=serialization.dumps(proposed)))

    def end(self, thread_id: str, key: str, ending: Ending) -> None:
        self._post(f"{_CALLS}/{key}/ending", params={"thread_id": thread_id, "ending": ending})

    def _post(self, path: str, **request: Any) -> Any:
        reply = self._http.post(path, **request)
        if reply.is_error and (problem := problems.load(reply.json())):
            raise problem
        return reply.raise_for_status().json()


_gateway = functools.cache(_Gateway)
