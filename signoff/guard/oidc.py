"""Verifies bearer tokens from an OpenID Connect provider."""

import functools
import time
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from threading import Lock
from typing import Any

import httpx
import jwt

from signoff.config import Oidc
from signoff.config.oidc import provider_address
from signoff.errors import Closed, Invalid, SignedOut
from signoff.guard import claims
from signoff.guard.configuration import log
from signoff.rules import Person

# Never one with a shared secret: the provider's public key could then sign tokens.
_ALGORITHMS = [f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)] + [
    "EdDSA"
]
# Clocks differ. A token that seems early does no harm, so it is given longer than a late one.
_EARLY_SECONDS, _LATE_SECONDS = 300, 60
# The longest that a withdrawn key is trusted, and the least time between fetches by strangers.
KEYS_SECONDS, _REFETCH_SECONDS = 300.0, 1.0


def verify(
    token: str, oidc: Oidc, known_roles: Collection[str], attributes: Collection[str] = ()
) -> Person:
    """Verify a token and return its bearer, with the named claims as attributes. It blocks."""
    try:
        given = _decode_token(token, oidc)
        return replace(
            claims.person(given, oidc, known_roles),
            attributes=claims.attributes(given.get, attributes),
        )
    except jwt.ExpiredSignatureError:
        why = "the token has expired. Sign in again."
    except jwt.ImmatureSignatureError:
        why = "the token is not valid yet. Check the clocks of this server and of the provider."
    except jwt.InvalidIssuerError:
        why = "the token is from another issuer than the one under [oidc]."
    except jwt.PyJWTError as error:
        why = f"the token was not accepted ({error})."
    except Invalid as error:
        why = str(error)
    raise SignedOut(f"Sign-in needed: {why}")


def good_until(token: str) -> float:
    """Return the time at which an already verified token stops being accepted."""
    return float(jwt.decode(token, options={"verify_signature": False})["exp"]) + _LATE_SECONDS


def _decode_token(token: str, oidc: Oidc) -> dict[str, Any]:
    header = jwt.get_unverified_header(token)
    if header.get("alg") not in _ALGORITHMS:
        raise jwt.InvalidAlgorithmError("it is not signed with a public key")
    issuer = oidc.issuer.rstrip("/")
    # Some tokens name no key, so one that fails is the only sign that the keys have changed.
    for max_age in (KEYS_SECONDS, _REFETCH_SECONDS):
        for key in _keys(issuer).get(max_age):
            if header.get("kid") in (None, key.key_id) and key.public_key_use in (None, "sig"):
                try:
                    decoded = jwt.decode(
                        token,
                        key.key,
                        _ALGORITHMS,
                        issuer=[issuer, f"{issuer}/", issuer.removeprefix("https://")],  # Google
                        leeway=_EARLY_SECONDS,
                        options={"require": ["exp", "iss", "sub"], "verify_aud": False},
                    )
                except (jwt.InvalidSignatureError, jwt.InvalidKeyError, TypeError):
                    continue
                if int(decoded["exp"]) <= time.time() - _LATE_SECONDS:
                    raise jwt.ExpiredSignatureError
                return decoded
    raise jwt.InvalidSignatureError(
        "none of the provider's keys signed it, or it is an access token for the provider's own API"
    )


@dataclass
class _Keys:
    """The provider's public keys.

    Not `jwt.PyJWKClient`, which refuses a token that names no key, and which makes every caller
    wait behind each attempt to reach a provider that is down.
    """

    issuer: str
    keys: list[jwt.PyJWK] = field(default_factory=list)
    fetched: float = -KEYS_SECONDS
    tried: float = -KEYS_SECONDS
    lock: Lock = field(default_factory=Lock)

    def get(self, max_age: float) -> list[jwt.PyJWK]:
        due = time.monotonic() - self.fetched > max_age
        # Only one thread waits for the provider, unless there are no keys to go on with.
        if due and self.lock.acquire(timeout=0 if self._usable else 10):
            try:
                if time.monotonic() - self.tried > _REFETCH_SECONDS:
                    self._fetch()
            finally:
                self.lock.release()
        if not self._usable:
            raise Closed(
                "The guard is closed: it cannot get the identity provider's keys. Try again."
            )
        return self.keys

    @property
    def _usable(self) -> bool:
        return bool(self.keys) and time.monotonic() - self.fetched <= KEYS_SECONDS

    def _fetch(self) -> None:
        try:
            with httpx.Client(timeout=4, trust_env=self.issuer.startswith("https")) as web:
                found = web.get(f"{self.issuer}/.well-known/openid-configuration").json()
                keys = web.get(provider_address(found["jwks_uri"])).json()
            self.keys, self.fetched = jwt.PyJWKSet.from_dict(keys).keys, time.monotonic()
        except (httpx.HTTPError, jwt.PyJWTError, Invalid, ValueError, LookupError, TypeError):
            log.exception("The keys of %s cannot be fetched", self.issuer)
        self.tried = time.monotonic()


_keys = functools.cache(_Keys)
