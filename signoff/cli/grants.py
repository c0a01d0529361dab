"""`signoff grants`: lists and revokes approvals that were given in advance."""

from typing import Annotated

import typer

from signoff.cli import output
from signoff.cli.command import AsJson, Token, Url
from signoff.desk import BlockingDesk


def grants(
    revoke: Annotated[str | None, typer.Option(metavar="ID", help="End this one now.")] = None,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """List the approvals that have been given ahead, or revoke one."""
    with BlockingDesk(url, token=token) as desk:
        if revoke is not None:
            desk.revoke(revoke)
            return output.print_json({"revoked": revoke}) if as_json else output.say("Revoked.")
        found = desk.grants()
    if as_json:
        return output.print_json(found)
    for grant in found:
        output.grant(grant)
    return output.say(
        "To end one: signoff grants --revoke ID" if found else "No grant is in force."
    )
