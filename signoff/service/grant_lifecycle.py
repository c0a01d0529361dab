"""Recording grants, listing them and ending them."""

from dataclasses import replace

from signoff.errors import NotFound, Refused
from signoff.ledger import grants, threads, trail
from signoff.ledger.database import Transaction
from signoff.reviews.events import Event
from signoff.reviews.grants import Grant
from signoff.rules import Caller, Person, Policy, grant_rules
from signoff.rules.people import ADMIN
from signoff.service.context import Service
from signoff.text import folded, one_line
from signoff.translatable import stored, words


def give(tx: Transaction, grant: Grant, approval: Event) -> None:
    """Store a grant, and record it on the trail.

    `approval` is the entry of the vote with which it is given.
    """
    entry = Event("grant", "applied", approval.by, approval.self_declared, approval.thread_id)
    entry = replace(entry, review_id=approval.review_id, labels=approval.labels)
    entry = entry.on(approval.graph, [approval.requester, *approval.via])
    grants.put(tx, grant)
    trail.add(tx, grant_rules.entry_for("grant", grant, entry))


def revoke(tx: Transaction, caller: Caller, viewer: threads.Viewer, grant_id: str) -> Grant:
    """Revoke a grant. Only its giver, the thread's requester or an admin may."""
    grant = next((each for each in grants.visible_to(tx, viewer) if each.id == grant_id), None)
    if not grant:
        said = words(
            "There is no grant {id!r} in force. See: signoff grants", id=one_line(grant_id, 40)
        )
        raise NotFound(said)
    you, asked = caller.policy.you, threads.viewer_names(tx, grant.thread_id)
    if caller.policy.team and not (
        you.may_be(grant.giver) or you.has(ADMIN) or folded(you.name) in asked
    ):
        raise Refused(words("Only its giver, the requester or an admin can revoke a grant."))
    end(
        tx, grant, stored("It was revoked."), caller.event("revocation", "applied", grant.thread_id)
    )
    return grant


def end(tx: Transaction, grant: Grant, why: str, entry: Event | None = None) -> None:
    entry = entry or Event("revocation", "applied", "Signoff", False, grant.thread_id)
    grants.remove(tx, grant)
    trail.add(tx, grant_rules.entry_for("revocation", grant, entry, why))


def end_with_thread(tx: Transaction, thread_id: str) -> None:
    """End all of a thread's grants, since its id can be used again."""
    for grant in grants.for_threads(tx, [thread_id]):
        end(tx, grant, stored("Its thread was deleted or erased."))


def end_lapsed(tx: Transaction) -> None:
    for grant in grants.lapsed(tx):
        end(tx, grant, stored("Its time is over."))


def end_void(tx: Transaction, policy: Policy, giver: Person | None = None) -> None:
    """End the grants that the policy makes void: anyone's, or those of `giver`, who just signed in.

    None comes back with the role.
    """
    for grant in grants.given_by(tx, giver.name) if giver else grants.for_threads(tx):
        if why := grant_rules.why_void(policy, grant, giver):
            end(tx, grant, why)


async def note_roles(service: Service, caller: Caller) -> None:
    """End the caller's void grants if their roles have changed.

    We learn only from requests of the roles that a provider or a deployment's auth gives.
    """
    you, policy = caller.policy.you, caller.policy
    if not (policy.has_unlisted_people and policy.allows_grants):
        return
    if service.roles_seen.get(you.name) != you.roles:
        if await service.ledger.read(grants.given_by, you.name):
            await service.ledger.write(end_void, policy, you)
        service.roles_seen[you.name] = you.roles
