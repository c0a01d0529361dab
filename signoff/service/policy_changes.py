"""Putting a change of the users or the rules on record."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime

from signoff.errors import Invalid
from signoff.ledger import events, grants, key_values, threads, trail, votes, webhooks
from signoff.ledger.database import Transaction
from signoff.reviews import serialization
from signoff.reviews.events import Event
from signoff.reviews.json_values import Json
from signoff.reviews.profiles import Profile
from signoff.reviews.review import Vote
from signoff.rules import Person, Policy
from signoff.service import grant_lifecycle
from signoff.service.context import Service
from signoff.text import span

_IN_ANY_MODE = ("rule ", "webhook ", "retention")


async def load_and_record(service: Service) -> Policy | None:
    """Return the policy, after recording any change. Only one that this process saw is written."""
    async with service.noting_policy:
        policy = await service.policy()
        if policy and policy != service.noted_policy:
            await service.ledger.write(
                _record_policy if service.governed else _register_webhooks, policy
            )
        service.noted_policy = policy
    return policy


async def refuse_lost_users(service: Service) -> None:
    """Refuse to start if a team's server has lost its users and rules.

    A file that has gone missing must not open it to everyone.
    """
    policy, before = await service.policy(), await service.ledger.read(key_values.get, "policy")
    if policy and not policy.team and any(not key.startswith(_IN_ANY_MODE) for key in before or ()):
        raise Invalid(
            "This server has had users or rules for a team, and its signoff.toml is now missing or "
            "has none. Put the file back. To open the server to everyone, start it once with "
            "SIGNOFF_OPEN=true."
        )


def _register_webhooks(tx: Transaction, policy: Policy) -> None:
    webhooks.begin(tx, [hook.id for hook in policy.webhooks])


def _record_policy(tx: Transaction, policy: Policy) -> None:
    """Record a policy, and apply it to grants and votes. An unchanged one writes no event."""
    webhooks.keep_only(tx, [hook.id for hook in policy.webhooks])
    _register_webhooks(tx, policy)
    before, now = key_values.get(tx, "policy"), _described(policy)
    if before == now:
        return
    key_values.put(tx, "policy", now)
    if before is None or any(
        k.startswith("rule ") and before.get(k) != now.get(k) for k in before | now
    ):
        key_values.put(tx, "rules since", datetime.now(UTC).isoformat())
    if before is None:
        events.append(tx, "policy.loaded", now)
    else:
        edits = {key: {"before": before.get(key), "after": now.get(key)} for key in before | now}
        edits = {key: edit for key, edit in edits.items() if edit["before"] != edit["after"]}
        detail = " ".join(_sentences(edits))
        trail.add(
            tx,
            Event(
                "configuration", "applied", "signoff.toml", False, "", state=edits, detail=detail
            ),
        )
    grant_lifecycle.end_void(tx, policy)
    for thread_id, origin, ballot in votes.list_ballots(tx):
        if _proposer_has_gone(ballot, policy):
            _drop_proposal(tx, thread_id, origin, ballot)
        threads.touch(tx, thread_id, "decided", version="")
    for grant in grants.for_threads(tx):
        threads.touch(tx, grant.thread_id, "decided", version="")
    threads.announce(tx)


def _described(policy: Policy) -> Json:
    """Describe a policy for the trail, without addresses, which are secrets."""
    rules = {
        f"rule {rule.number}": rule.keys
        | ({"notify": len(rule.addresses)} if rule.addresses else {})
        for rule in policy.rules
    }
    users = {f"user {person.name}": _keys_of_user(person) for person in policy.people}
    hooks = {
        f"webhook {number}": {"url": hook.id[:8], "events": list(hook.events)}
        for number, hook in enumerate(policy.webhooks, 1)
    }
    others: Json = {"single sign-on": policy.oidc, "tenant": policy.tenant}
    others["retention"] = policy.retention and str.__str__(span(policy.retention))
    others["the deployment's own auth"] = policy.own_auth and policy.team
    return rules | users | hooks | {key: value for key, value in others.items() if value}


def _keys_of_user(person: Person) -> Json:
    more: Json = {"attributes": dict(person.attributes), "slack": person.slack}
    more |= {"expires": person.expires and person.expires.isoformat()}
    keys: Json = {"roles": list(person.roles), "token": person.key}
    return keys | {key: value for key, value in more.items() if value}


def _sentences(edits: Mapping[str, Json]) -> Iterator[str]:
    for key, edit in edits.items():
        done = (
            "added" if edit["before"] is None else "removed" if edit["after"] is None else "changed"
        )
        yield f"{key[0].upper()}{key[1:]} was {done}."


def _proposer_has_gone(ballot: Json, policy: Policy) -> bool:
    cast = serialization.load(tuple[Vote, ...], ballot["votes"])
    return any(
        vote.by == ballot["proposer"] and not policy.voter(vote, Profile(vote.by))
        for vote in cast
        if ballot["proposal"]
    )


def _drop_proposal(tx: Transaction, thread_id: str, origin: str, ballot: Json) -> None:
    """Void the edit that a removed user proposed, and its votes.

    Or an approval would go on agreeing to the edit of someone whose token was stolen.
    """
    undone: Json = {"proposal": None, "proposer": "", "votes": [], "earlier": [], "state_by": ""}
    votes.put(tx, thread_id, origin, ballot | undone | {"revision": ballot.get("revision", 0) + 1})
    detail = f"The edit that {ballot['proposer']} proposed is void, since that user was removed."
    trail.add(
        tx,
        Event(
            "configuration",
            "applied",
            "signoff.toml",
            False,
            thread_id,
            review_id=origin,
            detail=detail,
        ),
    )
