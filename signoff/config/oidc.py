"""The `[oidc]` table: the identity provider."""

import re
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import Field, ValidationInfo, field_validator

from signoff.errors import Invalid
from signoff.pasted import LOOPBACK
from signoff.rules.value_parsers import Text, parsed_with, text

GOOGLE = "https://accounts.google.com"
# No provider vouches for these, and many let people choose them. The most telling come first.
CHOSEN_NAMES = ["preferred_username", "upn", "unique_name", "username", "name", "nickname"]
CHOSEN_NAMES += ["given_name", "family_name"]


def provider_address(value: Any) -> str:
    address = text(value)
    if "/.well-known/" in address:
        raise Invalid("is the address of the provider's metadata. Delete from /.well-known on.")
    if re.match(r"https://login\.microsoftonline\.com/(common|organizations|consumers)\b", address):
        raise Invalid("names no tenant, so no token would match it. Write your tenant's id there.")
    try:
        url = urlsplit(address)
        loopback = url.hostname in LOOPBACK
        if url.hostname and (url.scheme == "https" or (url.scheme == "http" and loopback)):
            return address
    except ValueError:
        pass
    raise Invalid('must be the provider\'s address, such as "https://login.example.com".')


def _audiences(value: Any) -> tuple[str, ...]:
    if value == []:
        raise Invalid('names no audience. Write the client id, as in "signoff", or several in [ ].')
    return tuple(map(text, value if isinstance(value, list) else [value]))


def _domain(value: Any) -> str | None:
    return None if value is None else text(value).lower()


def _name_claim(value: Any) -> str:
    if (claim := text(value)) in CHOSEN_NAMES:
        raise Invalid(
            "names a claim that can be changed, so one person could pass for another. Delete the "
            "line: people are then known by the provider's id, and still shown by name."
        )
    return claim


@dataclass(frozen=True)
class Oidc:
    issuer: Annotated[str, parsed_with(provider_address)]
    audience: Annotated[tuple[str, ...], parsed_with(_audiences)]
    roles_claim: Text = "roles"
    name_claim: Annotated[str, parsed_with(_name_claim)] = "sub"
    domain: Annotated[str | None, parsed_with(_domain), Field(validate_default=True)] = None
    """The Google Workspace to which people must belong."""

    @field_validator("domain")
    @classmethod
    def _needed_for_google(cls, domain: str | None, info: ValidationInfo) -> str | None:
        if not domain and info.data.get("issuer", "").rstrip("/") == GOOGLE:
            raise ValueError(
                'is missing, so any Google account could sign in. Add domain = "example.com", '
                "with the domain of your Google Workspace."
            )
        return domain
