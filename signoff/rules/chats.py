"""The configuration's `[slack]`, and the names of its channels and accounts."""

import re
import unicodedata
from dataclasses import dataclass, field
from typing import Annotated, Any

from signoff.errors import Invalid
from signoff.rules import value_parsers


@dataclass(frozen=True)
class Slack:
    bot_token: value_parsers.Text = field(repr=False)
    signing_secret: value_parsers.Text = field(default="", repr=False)
    app_token: value_parsers.Text = field(default="", repr=False)


def _channels(value: Any) -> tuple[str, ...]:
    typed = [
        re.fullmatch(r"SLACK: ?([CG][A-Z0-9]{2,20})", _normalize(e))
        for e in value_parsers.addresses(value)
    ]
    if not typed or not all(typed):
        raise Invalid(
            'must name channels by their ids, as in ["slack:C0123ABCD"]. In Slack, the id is at '
            "the foot of a channel's details."
        )
    return tuple(dict.fromkeys(f"slack:{found[1]}" for found in typed if found))


def _account(value: Any) -> str:
    if not re.fullmatch("[UW][A-Z0-9]{2,20}", member := _normalize(value_parsers.text(value))):
        raise Invalid(
            'must be a member id, such as "U012AB3CD". In a profile, choose Copy member ID.'
        )
    return member


def _normalize(typed: str) -> str:
    return unicodedata.normalize("NFKC", typed).upper()


Channels = Annotated[
    tuple[str, ...], value_parsers.parsed_with(_channels), value_parsers.needs_people()
]
SlackAccount = Annotated[str, value_parsers.parsed_with(_account)]
