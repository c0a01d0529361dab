"""Restricts and records the developer's requests that can get round a gate."""

from typing import Any

from signoff.errors import Refused
from signoff.server import read_requests, routes
from signoff.server.exchange import Exchange
from signoff.service.attempts import Attempt

_INSTEAD = {
    "threads.update_state": " Send a state edit with the decision, as command.update.",
    "runs.cancel": " Anyone may cancel their own task, without a rollback.",
    "threads.delete": " Anyone may delete their own thread, unless it is busy or has failed.",
    "a run without a thread": " It would lose its pause, so create a thread first.",
    "a cron on a thread": " Its runs would pass no gate. Make one that has no thread.",
}


def require_debugger(attempt: Attempt, what: str) -> None:
    """Raise `Refused` unless the caller may bypass the rules."""
    if not attempt.caller.bypasses_rules:
        raise Refused(f"On a team server, {what} needs the role debugger.{_INSTEAD.get(what, '')}")


async def forward_debug_request(exchange: Exchange, attempt: Attempt, body: Any = None) -> None:
    """Pass on a developer's request if the caller may make it, and record it.

    In open mode, only those that touch a run are recorded.
    """
    name, policy = exchange.name, attempt.caller.policy
    require_debugger(attempt, name)
    if policy.tenant and not exchange.thread_id:
        raise Refused(f"With tenants, nobody may use {name}: it would reach across them.")
    if policy.tenant:
        await read_requests.check_readable(exchange)
    if name.startswith("runs.cancel"):
        await attempt.record(attempt.event("cancellation", "runs.cancel"))
    elif name not in routes.READS and (policy.team or name == "threads.update_state"):
        await attempt.record(attempt.event("debugging", name))
    await exchange.begin(body)
