"""Who is calling. Callers that the platform has verified, such as Studio, skip `authenticate`."""

import asyncio
import contextlib
import ipaddress
import math
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from signoff.config import Config, users
from signoff.errors import Refused, SignedOut
from signoff.guard import configuration, oidc
from signoff.guard.configuration import settings
from signoff.rules import Caller, Person
from signoff.rules.people import BUILT_IN

_STUDIO = re.compile(r"https://([a-z]+\.)?smith\.langchain\.com")
# As on a server without auth. A name here would become every run's `user_id`.
ANYONE = ""
_LONGEST_TOKEN = 16_384


async def authenticate(headers: Mapping[bytes, bytes]) -> Any:
    """The user, as the server keeps it with each run. It never holds the token."""
    config = await configuration.current()
    if not config.policy.team:
        return admit(headers, local=settings.local)
    scheme, _, token = headers.get(b"authorization", b"").decode("latin-1").strip().partition(" ")
    if scheme.lower() != "bearer" or not 0 < len(token := token.strip()) <= _LONGEST_TOKEN:
        raise _no_token()
    if not (person := config.tokens.get(users.hash_of(token))):
        if not config.oidc or token.startswith(users.TOKEN_PREFIX):
            raise SignedOut("Sign-in needed: the token is not known, or its user was removed.")
        person = await asyncio.to_thread(oidc.verify, token, config.oidc, _known_roles(config))
    signed_in = "listed" if person.listed else "with roles"
    user = {"identity": person.name, "permissions": list(person.roles), "signoff": signed_in}
    profile = {"id": person.id, "label": person.label, "aliases": person.aliases}
    if not person.id:
        return user
    return user | {"signoff_profile": profile, "signoff_until": oidc.good_until(token)}


async def of_inner_call(headers: Mapping[bytes, bytes]) -> tuple[Any, Sequence[str]]:
    """The user and permissions of a call that a project's own route makes to the server."""
    team = (await configuration.current()).policy.team
    user = await authenticate(headers) if team else {"identity": ANYONE}
    return user, user.get("permissions", ())


def has_expired(user: Any) -> bool:
    return bool(time.time() >= (getattr(user, "signoff_until", None) or math.inf))


async def identify(user: Any, permissions: Sequence[str]) -> Caller:
    policy, name = (await configuration.current()).policy, str(user.identity)
    signed_in = getattr(user, "signoff", None)
    # A local server takes Studio's header at its word.
    verified = bool(signed_in or (name != ANYONE and not settings.local))
    if not verified:
        if policy.team:
            raise _no_token()
        return Caller(policy, verified=False)
    if signed_in == "with roles" and policy.oidc:
        profile = getattr(user, "signoff_profile", {})
        you = Person(name, tuple(permissions), listed=False, **profile)
    elif signed_in == "with roles":
        raise _no_token()
    else:
        you = policy.person(name)
    return Caller(replace(policy, you=you), verified=True)


def _no_token() -> SignedOut:
    return SignedOut(
        "Sign-in needed: this is a team server. Give your token with --token or SIGNOFF_TOKEN, "
        "or in the header Authorization: Bearer TOKEN."
    )


def _known_roles(config: Config) -> set[str]:
    named = [rule.roles for rule in config.policy.rules] + [p.roles for p in config.policy.people]
    return set(BUILT_IN).union(*named)


def admit(headers: Mapping[bytes, bytes], *, local: bool) -> str:
    """In open mode."""
    if not local:
        raise Refused(
            "This server admits only callers that the platform has verified. Send a LangSmith API "
            "key as x-api-key, with the header x-auth-scheme: langsmith. A self-hosted server "
            "verifies nobody: run `signoff user add`, and deploy its signoff.toml"
        )
    origin, host = (headers.get(name, b"").decode("latin-1") for name in (b"origin", b"host"))
    if _STUDIO.fullmatch(origin):
        return ANYONE
    if origin:
        raise Refused("A web page other than Studio may not call this server")
    if not _is_private(host):
        raise Refused("Call this server by its IP address or a local name, such as localhost")
    return ANYONE


def _is_private(host: str) -> bool:
    """A page can point its own public name at this machine, and then reads without an origin."""
    with contextlib.suppress(ValueError):
        name = urlsplit(f"//{host}").hostname or ""
        if "." not in name or name.endswith((".localhost", ".local", ".internal")):
            return True
        return bool(ipaddress.ip_address(name))
    return False
