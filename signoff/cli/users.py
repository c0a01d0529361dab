"""`signoff user`: the people who sign in with a token."""

import math
import re
import time
from datetime import UTC, datetime
from typing import Annotated, Any

import typer

from signoff import config
from signoff.cli import output
from signoff.cli.command import AsJson
from signoff.config import users
from signoff.config.deployment import has_own_auth
from signoff.config.parsing import read_config_text
from signoff.errors import Invalid
from signoff.rules import value_parsers
from signoff.settings import ServerSettings
from signoff.translatable import moment

Name = Annotated[str, typer.Argument(metavar="NAME")]


def add(
    name: Name,
    role: Annotated[list[str] | None, typer.Option(help="Such as reviewer. Repeatable.")] = None,
    expires: Annotated[
        str | None, typer.Option(metavar="TIME", help="How long the token lasts, such as 90d.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Add a user. Unless your own auth signs people in, the last line is their token."""
    path = ServerSettings().config
    roles = [part for each in role or [] for part in re.split("[,，、]", each)]
    with_token, until = not has_own_auth(path, ServerSettings()), None
    if expires is not None:
        if not with_token:
            raise Invalid(
                "This deployment's own auth signs people in, so no token is made to expire."
            )
        seconds = math.ceil(time.time() + value_parsers.seconds(expires, "--expires"))
        until = datetime.fromtimestamp(seconds, UTC)
    token = users.add(path, name, roles, with_token=with_token, expires=until)
    if as_json:
        return output.print_json({"name": name.strip(), "token": token or None} | _expiry(until))
    if not token:
        return output.say(
            f"Added {name.strip()} to {path}, with no token: this deployment's own auth signs "
            "people in. The name must be just the identity that it gives."
        )
    output.say(f"Added {name.strip()} to {path}. Its server now asks everyone to sign in.")
    if not role:
        output.say("With no role, they can give agents tasks and see only their own threads.")
    if until:
        output.say(f"Their token{_describe_expiry(until)}.")
    return output.say(f"Their token is shown only this once:\n{token}")


def list_(as_json: AsJson = False) -> None:
    """List the users and their roles."""
    path = (settings := ServerSettings()).config
    people = config.parse(
        read_config_text(path), path, own_auth=has_own_auth(path, settings)
    ).policy.people
    if as_json:
        return output.print_json(
            [{"name": each.name, "roles": each.roles} | _expiry(each.expires) for each in people]
        )
    lines = [
        f"{each.name}  {', '.join(each.roles) or '(no role)'}{_describe_expiry(each.expires)}"
        for each in people
    ]
    return output.say("\n".join(lines) or "There are no users. Add one: signoff user add NAME")


def remove(name: Name, as_json: AsJson = False) -> None:
    """Remove a user. Their token stops working at once, and their votes no longer count."""
    left = users.remove(ServerSettings().config, name)
    if as_json:
        return output.print_json({"removed": name.strip(), "left": left})
    output.say(f"Removed {name.strip()}.")
    if not left:
        output.say(
            "No user is left. Unless something else signs people in, a running server now refuses "
            "everyone. It starts again, open to all, only with SIGNOFF_OPEN=true.",
            "yellow",
        )
    try:
        config.load()
    except Invalid as error:
        output.say(f"The server refuses every request until this is corrected:\n{error}", "yellow")
    return None


def _expiry(until: datetime | None) -> dict[str, Any]:
    return {"expires": until} if until else {}


def _describe_expiry(until: datetime | None) -> str:
    if not until:
        return ""
    return f" {'expires' if until > datetime.now(UTC) else 'expired'} {moment(until)}"
