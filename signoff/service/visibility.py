"""Which threads a caller may read, and which pauses they have been sent."""

from collections.abc import Collection, Iterable

from signoff.ledger import sent_pauses, threads
from signoff.rules import Caller
from signoff.service.context import Service
from signoff.service.follower import Follower
from signoff.text import folded


def viewer(caller: Caller) -> threads.Viewer:
    """Return the stored names by which the caller sees threads, or None if they see all."""
    if not caller.reads_all:
        return folded(caller.name), as_named(caller)
    return (threads.tenant_key(caller.policy.you.tenant),) if caller.policy.tenant else None


def as_named(caller: Caller) -> str:
    return threads.named_person_key(
        caller.name, caller.policy.you.tenant if caller.policy.tenant else ""
    )


async def visible(service: Service, caller: Caller, thread_ids: Collection[str]) -> list[str]:
    if (names := viewer(caller)) is None:
        return list(thread_ids)
    return await _seen_by(service, names, thread_ids)


async def every_visible(service: Service, caller: Caller) -> list[str]:
    """Return the ids of all the threads visible to a caller who does not see all."""
    return await service.ledger.read(threads.seen_by, viewer(caller) or ())


async def own(service: Service, caller: Caller, thread_ids: Collection[str]) -> list[str]:
    """Return those of the threads on which the caller is a requester."""
    return await _seen_by(service, [folded(caller.name)], thread_ids)


async def threads_naming_caller(
    service: Service, caller: Caller, thread_ids: Collection[str]
) -> list[str]:
    """Return those of the threads for which a rule has named the caller."""
    return await _seen_by(service, [as_named(caller)], thread_ids)


async def of_no_other_tenant(
    service: Service, caller: Caller, thread_ids: Collection[str]
) -> list[str]:
    if not caller.policy.tenant:
        return list(thread_ids)
    allowed = {threads.tenant_key(tenant) for tenant in ("", caller.policy.you.tenant)}
    found = await service.ledger.read(threads.viewer_names_by_thread, thread_ids)
    return [each for each in found if not any(map(threads.is_tenant, found[each] - allowed))]


async def are_for_review(
    follower: Follower, service: Service, caller: Caller, thread_ids: Collection[str]
) -> bool:
    """Whether the caller has a role or is named, and each thread has stopped for a person."""
    if not (thread_ids and (caller.reads_all or caller.policy.names_people)):
        return False

    async def is_known() -> bool:
        theirs = await (visible if caller.reads_all else threads_naming_caller)(
            service, caller, thread_ids
        )
        stopped = await service.ledger.read(threads.have_stopped, thread_ids)
        return stopped and set(theirs) == set(thread_ids)

    if not await is_known():
        await follower.unless_still()
        return await is_known()
    return True


async def note_shown(service: Service, caller: Caller, marks: Iterable[tuple[str, str]]) -> None:
    """Record which pauses the caller was sent.

    Each mark is a thread's id, and an id by which a reply gives away its pause.
    """
    name = _recipient(caller)
    rows = ((thread_id, name, mark) for thread_id, mark in marks)
    if new := {row for row in rows if row not in service.noted_shown}:
        await service.ledger.write(sent_pauses.put, new)
        service.noted_shown.update(dict.fromkeys(new))


async def was_shown(
    service: Service, caller: Caller, thread_id: str, marks: Collection[str]
) -> bool:
    return await service.ledger.read(sent_pauses.has_any, thread_id, _recipient(caller), marks)


def _recipient(caller: Caller) -> str:
    """Return the name to store for a caller. Where nobody signs in, all callers are one."""
    return folded(caller.name) if caller.verified else ""


async def _seen_by(
    service: Service, names: Collection[str], thread_ids: Collection[str]
) -> list[str]:
    found = await service.ledger.read(threads.viewer_names_by_thread, thread_ids)
    return [thread_id for thread_id, askers in found.items() if askers.intersection(names)]
