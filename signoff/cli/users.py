"""`signoff user`: the people who sign in with a token."""

import re
from typing import Annotated

import typer

from signoff import config
from signoff.cli import output
from signoff.cli.command import AsJson
from signoff.config import users
from signoff.config.deployment import has_own_auth
from signoff.config.reading import text_of
from signoff.errors import Invalid
from signoff.settings import ServerSettings

Name = Annotated[str, typer.Argument(metavar="NAME")]


def add(
    name: Name,
    role: Annotated[list[str] | None, typer.Option(help="Such as reviewer. Repeatable.")] = None,
    as_json: AsJson = False,
) -> None:
    """Add a user. Unless your own auth signs people in, the last line is their token."""
    path = ServerSettings().config
    roles = [part for each in role or [] for part in re.split("[,，、]", each)]
    token = users.add(path, name, roles, with_token=not has_own_auth(path, ServerSettings()))
    if as_json:
        return output.print_json({"name": name.strip(), "token": token or None})
    if not token:
        return output.say(
            f"Added {name.strip()} to {path}, with no token: this deployment's own auth signs "
            "people in. The name must be just the identity that it gives."
        )
    output.say(f"Added {name.strip()} to {path}. Its server now asks everyone to sign in.")
    if not role:
        output.say("With no role, they can give agents tasks and see only their own threads.")
    return output.say(f"Their token is shown only this once:\n{token}")


def list_(as_json: AsJson = False) -> None:
    """List the users and their roles."""
    path = (settings := ServerSettings()).config
    people = config.parse(text_of(path), path, own_auth=has_own_auth(path, settings)).policy.people
    if as_json:
        return output.print_json([{"name": each.name, "roles": each.roles} for each in people])
    lines = [f"{each.name}  {', '.join(each.roles) or '(no role)'}" for each in people]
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
