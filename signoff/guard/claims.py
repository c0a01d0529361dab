"""Reads a person from a verified token's claims, allowing for each provider's differences."""

import re
from collections.abc import Callable, Collection, Iterable
from typing import Any
from uuid import UUID

from signoff.config.oidc import CHOSEN_NAMES, Oidc
from signoff.errors import Invalid
from signoff.rules import Person, value_parsers
from signoff.text import folded, one_line, visible

Claims = dict[str, Any]

_MAY_BE_VERIFIED = ("email", "phone_number")
_KEYCLOAK_ROLES = ("realm_access", "resource_access")


def person(claims: Claims, oidc: Oidc, known_roles: Collection[str]) -> Person:
    """Build the person that the claims describe.

    Raises `Invalid` if they may not sign in. A group is a role only if it is a known one.
    """
    _check_audience(claims, oidc)
    if oidc.domain and claims.get("hd") != oidc.domain:
        raise Invalid(f"the account is not in {oidc.domain}. Sign in with one that is.")
    name, others = _name(claims, oidc.name_claim), _other_names(claims)
    return Person(
        name,
        roles(_groups(claims, oidc.roles_claim), known_roles),
        listed=False,
        id=_id(claims),
        label="" if oidc.name_claim in _MAY_BE_VERIFIED else _label(name, others),
        aliases=tuple(dict.fromkeys([*others, claims["sub"], _id(claims)])),
    )


def roles(groups: Iterable[Any], known_roles: Collection[str]) -> tuple[str, ...]:
    named = {folded(each).strip() for each in groups if isinstance(each, str)}
    return tuple(sorted(named.intersection(known_roles)))


def attributes(read: Callable[[str], Any], names: Iterable[str]) -> dict[str, str]:
    """Read those of the named attributes that a person has, as text."""
    given = {name: read(name) for name in names}
    return {
        name: str(value).lower() if isinstance(value, bool) else str(value)
        for name, value in given.items()
        if isinstance(value, str | int | UUID) and value != ""
    }


def _check_audience(claims: Claims, oidc: Oidc) -> None:
    audiences = _texts(claims.get("aud"))
    # Keycloak's access tokens name their client only as azp. One for another API stays that API's.
    if claims.get("typ") == "Bearer" and set(audiences) <= {"account"}:
        audiences += _texts(claims.get("azp"))
    if not set(audiences).intersection(oidc.audience):
        raise Invalid(
            f"Audience doesn't match: the token is for {one_line(', '.join(audiences), 200)!r}. "
            "Have the provider issue it for an audience that is listed under [oidc]."
        )


def _subject(claims: Claims) -> str:
    """Return the token's stable subject.

    In Okta's access tokens, sub is the login, which can change. uid is its ID tokens' sub.
    """
    return str(claims["uid" if claims.keys() >= {"uid", "cid"} else "sub"])


def _id(claims: Claims) -> str:
    """Return the person's stable id.

    Entra gives a person another sub for each application, and one oid.
    """
    return str(claims["oid"]) if claims.keys() >= {"oid", "tid"} else _subject(claims)


def _name(claims: Claims, claim: str) -> str:
    if claim in _MAY_BE_VERIFIED and claims.get(f"{claim}_verified") not in (True, "true"):
        raise Invalid(
            f"the token's {claim} has not been verified by the provider. Verify it there. If the "
            "provider never says so, as Entra, delete name_claim under [oidc] in signoff.toml."
        )
    try:
        return value_parsers.name(_subject(claims) if claim == "sub" else claims.get(claim))
    except Invalid:
        raise Invalid(
            f"the token has no {claim} that can be a name. Check name_claim under [oidc]."
        ) from None


def _other_names(claims: Claims) -> list[str]:
    given = [claims.get(claim) for claim in ("email", *CHOSEN_NAMES, "phone_number")]
    given += [claims["sub"]] if claims["sub"] != _subject(claims) else []
    return [
        visible(each).strip()[: value_parsers.LONGEST_NAME]
        for each in _texts(given)
        if each.strip()
    ]


def _label(name: str, others: list[str]) -> str:
    """Build a display name.

    It ends with a part of the id, since the rest may be anything that the person typed.
    """
    if not others or others[0] == name:
        return ""
    chosen = one_line(re.sub(r"[(),（）]", " ", others[0]), 40)
    return f"{chosen} ({name if len(name) <= 12 else '…' + name[-8:]})"


def _groups(claims: Claims, claim: str) -> list[str]:
    """Read the groups from a claim, whose name may hold dots or be a path: `realm_access.roles`."""
    path = [claim] if claim in claims else claim.split(".")
    if claims.get("typ") == "ID" and path[0] in _KEYCLOAK_ROLES and path[0] not in claims:
        raise Invalid(
            f"this is an ID token, and Keycloak puts {path[0]} in the access token. Send that: for "
            'the console, set expose_tokens = ["access"] in .streamlit/secrets.toml.'
        )
    found: Any = claims
    for part in path:
        found = found.get(part) if isinstance(found, dict) else None
    return _texts(found)


def _texts(value: Any) -> list[str]:
    """Return the strings of a claim, which may be one string or a list."""
    given = value if isinstance(value, list) else [value]
    return [each for each in given if isinstance(each, str)]
