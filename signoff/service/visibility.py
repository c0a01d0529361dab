"""Which threads a caller may read, and which pauses they have been sent."""

from collections.abc import Collection, Iterable

from signoff.ledger import shown, threads
from signoff.rules import Caller
from signoff.service.clock import Clock
from signoff.service.context import Service
from signoff.text import folded


def asker(caller: Caller) -> str | None:
    """The person or the tenant whose requests alone may be seen. None for all."""
    if not caller.reads_all:
        return folded(caller.name)
    return threads.as_asker(caller.policy.you.tenant) if caller.policy.tenant else None


async def visible(service: Service, caller: Caller, thread_ids: Collection[str]) -> list[str]:
    if (name := asker(caller)) is None:
        return list(thread_ids)
    return await _asked_by(service, name, thread_ids)


async def every_visible(service: Service, caller: Caller) -> list[str]:
    """For a caller who does not see all."""
    return await service.ledger.read(threads.asked_by, asker(caller) or "")


async def own(service: Service, caller: Caller, thread_ids: Collection[str]) -> list[str]:
    return await _asked_by(service, folded(caller.name), thread_ids)


async def of_no_other_tenant(
    service: Service, caller: Caller, thread_ids: Collection[str]
) -> list[str]:
    if not caller.policy.tenant:
        return list(thread_ids)
    allowed = {threads.as_asker(tenant) for tenant in ("", caller.policy.you.tenant)}
    found = await service.ledger.read(threads.askers_of_each, thread_ids)
    return [each for each in found if not any(map(threads.is_tenant, found[each] - allowed))]


async def are_for_review(clock: Clock, caller: Caller, thread_ids: Collection[str]) -> bool:
    """Whether the caller has a role, and each thread has stopped for a person of their tenant."""
    service = clock.service
    if not (caller.reads_all and thread_ids):
        return False
    if not await service.ledger.read(threads.have_stopped, thread_ids):
        await clock.follower.unless_still()
        if not await service.ledger.read(threads.have_stopped, thread_ids):
            return False
    return set(await visible(service, caller, thread_ids)) == set(thread_ids)


async def note_shown(service: Service, caller: Caller, marks: Iterable[tuple[str, str]]) -> None:
    """Each is a thread's id, and an id by which a reply gives away its pause."""
    name = _recipient(caller)
    rows = ((thread_id, name, mark) for thread_id, mark in marks)
    if new := {row for row in rows if row not in service.noted_shown}:
        await service.ledger.write(shown.put, new)
        service.noted_shown.update(dict.fromkeys(new))


async def was_shown(
    service: Service, caller: Caller, thread_id: str, marks: Collection[str]
) -> bool:
    return await service.ledger.read(shown.has_any, thread_id, _recipient(caller), marks)


def _recipient(caller: Caller) -> str:
    """Where nobody signs in, all callers are one."""
    return folded(caller.name) if caller.verified else ""


async def _asked_by(service: Service, name: str, thread_ids: Collection[str]) -> list[str]:
    found = await service.ledger.read(threads.askers_of_each, thread_ids)
    return [thread_id for thread_id, askers in found.items() if name in askers]
