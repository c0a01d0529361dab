"""The tables and keys of the file. pydantic reads them as they are declared here."""

import contextlib
import re
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Annotated, Any

from pydantic import Field

from signoff.config.oidc import Oidc
from signoff.errors import Invalid
from signoff.rules.chats import Slack, SlackAccount
from signoff.rules.rule import RuleTable
from signoff.rules.value_parsers import Name, Roles, Seconds, needs_people, parsed_with, text
from signoff.rules.webhooks import Webhook

FORMAT = 1
MOST_RULES, MOST_WEBHOOKS = 500, 50


def _format(value: Any) -> int:
    if value != FORMAT:
        raise Invalid(f"must be {FORMAT}. A higher one needs a newer Signoff.")
    return FORMAT


def _token_hash(value: Any) -> str:
    if not re.fullmatch("[0-9a-f]{64}", digits := text(value).lower()):
        raise Invalid("must be the 64 digits that `signoff user add` wrote, and never the token.")
    return digits


def _attribute_name(value: Any) -> str:
    if not re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", name := text(value)):
        raise Invalid('must name an attribute in letters, digits and _, such as "org_id".')
    return name


def _attribute(value: Any) -> str:
    return str(value) if type(value) is int else text(value)


def _parse_datetime(value: Any) -> datetime:
    """Parse a date or a time. A date means its start. With no zone, it is the server's."""
    with contextlib.suppress(ValueError, OverflowError):
        if isinstance(value, date | str):
            return datetime.fromisoformat(str(value).strip()).astimezone()
    raise Invalid("must be a date such as 2027-03-31, or a time such as 2027-03-31T18:00:00Z.")


@dataclass(frozen=True)
class User:
    roles: Roles = ()
    attributes: dict[str, Annotated[str, parsed_with(_attribute)]] = field(default_factory=dict)
    token_sha256: Annotated[str | None, parsed_with(_token_hash)] = None
    expires: Annotated[datetime | None, parsed_with(_parse_datetime)] = None
    slack: SlackAccount = ""


@dataclass(frozen=True)
class File:
    format: Annotated[int, parsed_with(_format)] = FORMAT
    tenant: Annotated[str, parsed_with(_attribute_name), needs_people()] = ""
    retention: Seconds | None = None
    users: dict[Name, User] = field(default_factory=dict)
    oidc: Oidc | None = None
    slack: Slack | None = None
    rule: Annotated[tuple[RuleTable, ...], Field(max_length=MOST_RULES)] = ()
    webhook: Annotated[tuple[Webhook, ...], Field(max_length=MOST_WEBHOOKS)] = ()
