"""The LangGraph server behind the gate: this process, or another behind a gateway."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from langgraph_sdk.client import LangGraphClient
from starlette.types import Receive, Scope, Send

from signoff.runtime import runs


@dataclass(frozen=True)
class Identity:
    """The user as whom a request is made. A run's graph sees the user, and the `x-` headers."""

    user: Any = None
    """If None, no handler of the deployment's auth runs."""
    permissions: Sequence[str] = ()
    headers: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of_requester(cls, rows: Sequence[runs.RunRow]) -> "Identity":
        task, given = runs.task_of(rows), runs.settings_of_task(rows)
        context = (task["kwargs"].get("context") or {}) if task else {}
        headers = {k: v for k, v in given.items() if k.startswith("x-") and k not in context}
        permissions = given.get("langgraph_auth_permissions") or ()
        return cls(given.get("langgraph_auth_user"), permissions, headers)


class Upstream(Protocol):
    in_process: bool
    is_aegra: bool

    async def sign_in(self, scope: Scope) -> Identity:
        """Who has made the request."""

    async def call(self, identity: Identity, scope: Scope, receive: Receive, send: Send) -> None:
        """Pass a request on. Only in a task of its own, or in the caller's with their identity."""

    def client(self, identity: Identity) -> LangGraphClient: ...
