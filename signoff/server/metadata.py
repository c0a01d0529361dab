"""Checks and sets the metadata of threads and runs, where Signoff keeps what it later trusts."""

from collections.abc import Mapping
from typing import Any

from signoff import protocol
from signoff.errors import Invalid, Refused
from signoff.reviews import ballots, profiles
from signoff.reviews.ballots import ATTRIBUTES, REQUESTERS, TENANT
from signoff.reviews.profiles import PROFILES
from signoff.rules import Caller, value_parsers
from signoff.rules.people import SERVICE
from signoff.runtime import runs
from signoff.server.run_request import RunRequest
from signoff.service.upgrade import BALLOTS
from signoff.text import folded, one_line

PEOPLE = (REQUESTERS, PROFILES, TENANT, ATTRIBUTES)
_PUBLIC_KEYS = (protocol.FOR, protocol.BY, runs.MARK)


def drop_reserved_keys(given: dict[str, Any]) -> None:
    """Remove the keys that only Signoff may set.

    They are not refused, since a client may send back all the metadata that it has read.
    """
    for key in (BALLOTS, *PEOPLE):
        given.pop(key, None)


def check(caller: Caller, given: dict[str, Any]) -> None:
    """Drop Signoff's own keys, and refuse other reserved ones unless the caller bypasses rules."""
    drop_reserved_keys(given)
    for key in () if caller.bypasses_rules else given:
        if key.startswith("signoff") and key not in _PUBLIC_KEYS:
            raise Refused(f"The metadata key {one_line(key, 60)} is the guard's. Leave it out.")


def check_run(caller: Caller, request: RunRequest) -> None:
    """Check a run's metadata and its config's: a thread that the run creates takes both."""
    for given in (request.metadata, request.config.get("metadata") or {}):
        check(caller, given)
        if not caller.bypasses_rules:
            given.pop("graph_id", None)


def set_requesters(caller: Caller, given: dict[str, Any], stored: Mapping[str, Any]) -> None:
    """Write the requesters, and their profiles, tenant and attributes, into `given`.

    Whoever has ever asked on a thread stays among them, and so cannot approve there. `stored` is
    the thread's metadata so far.
    """
    earlier = ballots.requesters(stored)
    caller, person = caller.declared(given.pop(protocol.BY, None)), given.pop(protocol.FOR, None)
    policy = caller.policy
    names = [*earlier, caller.name] if caller.verified and earlier else [caller.name, *earlier]
    if person is not None:
        if policy.team and not policy.you.has(SERVICE):
            raise Refused(f"To act for someone else, {caller.name} needs the role service.")
        try:
            names.insert(0, value_parsers.name(person))
        except Invalid as error:
            raise Invalid(f"{protocol.FOR} {error}") from None
    if known := list(dict.fromkeys(folded(name) for name in names if name)):
        given[REQUESTERS] = known
    if people := profiles.including(profiles.load(stored), policy.you):
        given[PROFILES] = profiles.dump(people)
    if policy.tenant:
        given[TENANT] = policy.you.tenant
    if policy.attribute_names - {policy.tenant}:
        if policy.you.among(known[:1]):
            given[ATTRIBUTES] = dict(policy.you.attributes)
        elif person is not None:
            given[ATTRIBUTES] = dict(policy.person(names[0]).attributes)
        else:
            given[ATTRIBUTES] = stored.get(ATTRIBUTES) or {}
