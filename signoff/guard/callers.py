"""Identifies callers. Those that the platform has verified, such as Studio, skip `authenticate`."""

import asyncio
import contextlib
import functools
import ipaddress
import math
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from langgraph_sdk.auth.types import StudioUser
from starlette.types import Scope

from signoff.config import Config, users
from signoff.errors import Invalid, Refused, SignedOut
from signoff.guard import claims, configuration, oidc
from signoff.guard.configuration import log, settings
from signoff.reviews.json_values import Json
from signoff.rules import Caller, Person, value_parsers
from signoff.rules.people import BUILT_IN, SERVICE

STUDIO = re.compile(r"https://([a-z]+\.)?smith\.langchain\.com")
# As on a server without auth. A name here would become every run's `user_id`.
ANYONE = ""
_THE_SERVER = "(the server)"
_LONGEST_TOKEN = 16_384


async def authenticate(scope: Scope, *, local: bool = settings.local, cors: Any = None) -> Json:
    """Check a request's token, and return the user that the server keeps with each run.

    The user never holds the token.
    """
    config, headers = await configuration.for_request(scope), dict(scope["headers"])
    if not config.policy.team:
        return {"identity": admit_in_open_mode(headers, local=local, cors=cors)}
    scheme, _, token = headers.get(b"authorization", b"").decode("latin-1").strip().partition(" ")
    if scheme.lower() != "bearer" or not 0 < len(token := token.strip()) <= _LONGEST_TOKEN:
        raise _missing_token_error()
    if not (person := config.tokens.get(users.hash_token(token))):
        if not config.oidc or token.startswith(users.TOKEN_PREFIX):
            raise SignedOut("Sign-in needed: the token is not known, or its user was removed.")
        roles, names = _known_roles(config), config.policy.attribute_names
        person = await asyncio.to_thread(oidc.verify, token, config.oidc, roles, names)
    if person.expires and person.expires.timestamp() <= time.time():
        raise SignedOut(
            f"Sign-in needed: the token expired on {person.expires:%Y-%m-%d at %H:%M %Z}. Ask an "
            "admin for a new one."
        )
    signed_in = "listed" if person.listed else "with roles"
    user: Json = {"identity": person.name, "permissions": list(person.roles), "signoff": signed_in}
    profile = {"id": person.id, "label": person.label, "aliases": person.aliases}
    if not person.id:
        return user | ({"signoff_until": person.expires.timestamp()} if person.expires else {})
    user |= {"signoff_profile": profile, "signoff_attributes": person.attributes}
    return user | {"signoff_until": oidc.good_until(token)}


async def authenticate_inner_call(scope: Scope) -> Json | None:
    """Authenticate a call that a project's own route makes in process.

    Returns None under the project's own auth, which knows no user for those.
    """
    policy = (await configuration.for_request(scope)).policy
    if policy.own_auth:
        return None
    return await authenticate(scope) if policy.team else {"identity": ANYONE}


def has_expired(user: Any) -> bool:
    return bool(time.time() >= (getattr(user, "signoff_until", None) or math.inf))


def identify(user: Any, permissions: Sequence[str], config: Config) -> Caller:
    """Turn the server's user into a `Caller`, with their roles under the present configuration."""
    if (policy := config.policy).own_auth:
        you = _person_from_own_auth(user, permissions, config) if policy.team else Person("")
        return Caller(replace(policy, you=you), verified=policy.team)
    name, signed_in = str(user.identity), getattr(user, "signoff", None)
    # A local server takes Studio's header at its word.
    verified = bool(signed_in or (name != ANYONE and not settings.local))
    if not verified:
        if policy.team:
            raise _missing_token_error()
        return Caller(policy, verified=False)
    if signed_in == "with roles" and policy.oidc:
        profile, held = (getattr(user, f"signoff_{key}", {}) for key in ("profile", "attributes"))
        you = Person(name, tuple(permissions), listed=False, attributes=held, **profile)
        you = _with_configured_user(you, config)
    elif signed_in == "with roles":
        raise _missing_token_error()
    else:
        you = policy.person(name)
    return Caller(replace(policy, you=you), verified=True)


def _person_from_own_auth(user: Any, permissions: Sequence[str], config: Config) -> Person:
    if user is None:
        return Person(_THE_SERVER, (SERVICE,), listed=False)
    # A local server takes Studio's header at its word.
    if (isinstance(user, StudioUser) and settings.local) or not user.is_authenticated:
        raise SignedOut("Sign-in needed: this server has rules, so sign in as its own apps do.")
    try:
        name = value_parsers.name(str(user.identity))
    except Invalid as error:
        raise Refused(f"The identity that this server's auth gave {error}") from None
    named = getattr(user, "roles", None)
    groups = [*permissions, *(named if isinstance(named, list | tuple | set) else [named])]
    held = claims.attributes(lambda key: getattr(user, key, None), config.policy.attribute_names)
    roles = claims.roles(groups, _known_roles(config))
    return _with_configured_user(Person(name, roles, listed=False, attributes=held), config)


def _with_configured_user(person: Person, config: Config) -> Person:
    """Add the roles and attributes that `signoff.toml` gives the person.

    Whoever lacks the tenant's attribute has no role: a misspelt one would otherwise make all the
    tenants one.
    """
    entry = config.entries.get(person.name)
    held = {**(entry.attributes if entry else {}), **person.attributes}
    person = replace(person, attributes=held, tenant=held.get(config.policy.tenant, ""))
    if config.policy.tenant and not person.tenant:
        _warn_of_missing(config.policy.tenant, person.name)
        return replace(person, roles=())
    if not entry:
        return person
    if person.roles:
        return replace(person, roles=tuple(dict.fromkeys([*person.roles, *entry.roles])))
    return replace(person, roles=entry.roles, listed=True, key=entry.key)


@functools.lru_cache(maxsize=100)
def _warn_of_missing(tenant: str, name: str) -> None:
    log.warning("%r has no role, since they signed in with no %s. Check `tenant`.", name, tenant)


def _missing_token_error() -> SignedOut:
    return SignedOut(
        "Sign-in needed: this is a team server. Give your token with --token or SIGNOFF_TOKEN, "
        "or in the header Authorization: Bearer TOKEN."
    )


def _known_roles(config: Config) -> set[str]:
    named = (rule.named_roles for rule in config.policy.rules)
    return set(BUILT_IN).union(*named, *(person.roles for person in config.policy.people))


def admit_in_open_mode(headers: Mapping[bytes, bytes], *, local: bool, cors: Any = None) -> str:
    """Check a request's origin and host where nobody signs in, and return its identity.

    `cors` is the deployment's, which may name pages of its own.
    """
    if not local:
        raise Refused(
            "This server admits only callers that the platform has verified. Send a LangSmith API "
            "key as x-api-key, with the header x-auth-scheme: langsmith. A self-hosted server "
            "verifies nobody: run `signoff user add`, and deploy its signoff.toml"
        )
    origin, host = (headers.get(name, b"").decode("latin-1") for name in (b"origin", b"host"))
    if STUDIO.fullmatch(origin) or origin in set((cors or {}).get("allow_origins", ())) - {"*"}:
        return ANYONE
    if origin:
        raise Refused(
            "A web page other than Studio may not call this server, unless langgraph.json names "
            "it in http.cors.allow_origins"
        )
    if not _is_private(host):
        raise Refused("Call this server by its IP address or a local name, such as localhost")
    return ANYONE


def _is_private(host: str) -> bool:
    """Whether the host is a local name or an IP address.

    A page can point its own public name at this machine, and then reads without an origin.
    """
    with contextlib.suppress(ValueError):
        name = urlsplit(f"//{host}").hostname or ""
        if "." not in name or name.endswith((".localhost", ".local", ".internal")):
            return True
        return bool(ipaddress.ip_address(name))
    return False
