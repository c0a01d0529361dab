"""`signoff check`: what is wrong with the configuration, and which rule governs an action."""

import contextlib
import os
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

import typer
from pathspec import GitIgnoreSpec

from signoff import config
from signoff.cli import output
from signoff.cli.command import AsJson
from signoff.config.deployment import ADD_SIGN_IN, ADD_THE_GATE, Deployment
from signoff.errors import Invalid
from signoff.reviews import Action, Preview, Review
from signoff.reviews.arguments import check_schema, parse_object
from signoff.rules import Policy
from signoff.rules.conditions import PREVIEW
from signoff.settings import ServerSettings, read_text
from signoff.text import folded

_PREVIEW_TYPES = {
    "properties": {
        "kind": {"type": "string"},
        "tables": {"type": "array", "items": {"type": "string"}},
    }
}
Example = Annotated[str, typer.Option(help="Of an example action.", show_default=False)]


def check(
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="Default: SIGNOFF_CONFIG, signoff.toml.")
    ] = None,
    graph: Example = "",
    tool: Example = "",
    node: Example = "",
    args: Annotated[str, typer.Option(metavar="JSON", help="Its arguments.")] = "{}",
    rows: Annotated[int | None, typer.Option(help="The rows in its preview.")] = None,
    preview: Annotated[str, typer.Option(metavar="JSON", help="More of its preview.")] = "{}",
    requester: Example = "",
    as_json: AsJson = False,
) -> None:
    """Say what is wrong with signoff.toml, and which rule governs an example. Needs no server."""
    path = file or ServerSettings().config
    loaded = config.load(path)
    policy = loaded.policy
    governed = []
    if graph or tool or node or requester or args + preview != "{}{}" or rows is not None:
        if not (tool or node):
            raise Invalid("An example needs --tool, or --node for a breakpoint or a question.")
        if not graph and any(rule.graph for rule in policy.rules):
            raise Invalid("Some rules are for one graph, so the example needs --graph.")
        action = Action(
            tool, parse_object(args, "--args"), ("approve",), preview=_preview(rows, preview)
        )
        governed = _governed(policy, graph, action if tool else None, node, requester)
    mode, notes = "team" if policy.team else "open", [doubt.words for doubt in loaded.notes]
    notes += _on_deploying(path) if policy.team else []
    if as_json:
        return output.print_json({"mode": mode, "notes": notes, "governed_by": governed})
    counts = f"{mode} mode, users: {len(policy.people)}, rules: {len(policy.rules)}"
    output.say(
        f"{path} is sound ({counts})." if path.exists() else f"There is no {path}: {counts}."
    )
    for note in notes:
        output.say(note, "yellow")
    for rule in governed:
        output.say(f"The example is governed by {rule}", "bold")
    return None


def _on_deploying(path: Path) -> Iterator[str]:
    """Raises `Invalid` where the deployment seems to hold the rules, and would not."""
    settings = ServerSettings()
    deployment = Deployment.beside(path, settings)
    if settings.behind_gateway or not deployment.given:
        return
    if deployment.has_auth != deployment.has_gate:
        raise Invalid(
            f"Only `signoff up` would hold the rules of {path}. For any other server, "
            f"{ADD_THE_GATE if deployment.has_auth else ADD_SIGN_IN}. If `signoff gateway` holds "
            "them, set SIGNOFF_BEHIND_GATEWAY=true."
        )
    if not deployment.has_gate:
        yield f"Only `signoff up` and `signoff gateway` hold the rules. Else {ADD_THE_GATE}."
        return
    for name in (".gitignore", ".dockerignore"):
        with contextlib.suppress(OSError):
            ignored = GitIgnoreSpec.from_lines(read_text(deployment.folder / name).splitlines())
            if ignored.match_file(os.path.relpath(path, deployment.folder)):
                yield f"{name} names {path.name}, so a build would deploy no rules. Take it out."


def _preview(rows: int | None, typed: str) -> Preview | None:
    known = parse_object(typed, "--preview") | ({} if rows is None else {"rows": rows})
    if known.keys() - set(PREVIEW):
        raise Invalid(f"--preview takes {', '.join(PREVIEW)}.")
    given: dict[str, Any] = {"summary": "", **known}
    check_schema(known, _PREVIEW_TYPES, "--preview")
    return Preview(**given) if known else None


def _governed(
    policy: Policy, graph: str, action: Action | None, node: str, requester: str
) -> list[str]:
    standing = policy.standing(
        Review(
            "",
            "",
            graph,
            datetime.now(UTC),
            kind="breakpoint" if node else "actions",
            actions=(action,) if action else (),
            next=(node,) if node else (),
            requesters=(folded(requester),),
        )
    )
    if any(need.error for need in standing.needs):
        raise Invalid(standing.words)
    return list(standing.rules)
