"""`signoff check`: what is wrong with the configuration, and which rule governs an action."""

import contextlib
import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from pathspec import GitIgnoreSpec

from signoff import config
from signoff.channels.slack import api as slack
from signoff.cli import output
from signoff.cli.command import AsJson, Token
from signoff.config import addresses
from signoff.config.deployment import ADD_SIGN_IN, ADD_THE_GATE, Deployment
from signoff.desk import BlockingDesk
from signoff.errors import Invalid, Unreachable
from signoff.protocol import Tools
from signoff.reviews import Preview
from signoff.reviews.arguments import check_schema, parse_object
from signoff.rules import Policy, examples
from signoff.rules.conditions import PREVIEW
from signoff.rules.matching import matches_pattern
from signoff.settings import ServerSettings, read_text

_PREVIEW_TYPES = {
    "properties": {
        "kind": {"type": "string"},
        "tables": {"type": "array", "items": {"type": "string"}},
    }
}
_GATE_UNKNOWN_NOTE = (
    "That holds if the call pauses, or if its agent has Signoff(). This file cannot tell: to see "
    "which tools are gated, add --url with a running server."
)
_GATES = {
    "signoff": "gated by Signoff()",
    "middleware": "pauses",
    "condition": "pauses when its gate says so",
    "breakpoint": "pauses at a breakpoint",
    "none": "has no gate",
    "unknown": "is in a node built by hand, whose gate cannot be seen",
}
Part = Annotated[str, typer.Option(help="Of an example action.", show_default=False)]
Values = Annotated[str, typer.Option(metavar="JSON", help="Of its run or its requester.")]


def check(
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="Default: SIGNOFF_CONFIG, signoff.toml.")
    ] = None,
    graph: Part = "",
    tool: Part = "",
    node: Part = "",
    args: Annotated[str, typer.Option(metavar="JSON", help="Its arguments.")] = "{}",
    rows: Annotated[int | None, typer.Option(help="The rows in its preview.")] = None,
    preview: Annotated[str, typer.Option(metavar="JSON", help="More of its preview.")] = "{}",
    requester: Part = "",
    agent: Part = "",
    context: Values = "{}",
    metadata: Values = "{}",
    attributes: Values = "{}",
    explain: Annotated[
        bool, typer.Option("--explain", help="Say why no earlier rule matches.")
    ] = False,
    url: Annotated[
        str, typer.Option(help="Compare with this server's tools.", show_default=False)
    ] = "",
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Say what is wrong with signoff.toml, and which rule governs an example."""
    path = file or ServerSettings().config
    loaded = config.load(path)
    policy, ruling, served = loaded.policy, None, list[Tools]()
    example = examples.Example(
        *(tool, parse_object(args, "--args"), graph, node, _parse_preview(rows, preview)),
        *(requester, agent, parse_object(context, "--context")),
        *(parse_object(metadata, "--metadata"), parse_object(attributes, "--attributes")),
    )
    if explain or example != examples.Example():
        if not (tool or node):
            raise Invalid("An example needs --tool, or --node for a breakpoint or a question.")
        if not graph and any(rule.graph for rule in policy.rules):
            raise Invalid("Some rules are for one graph, so the example needs --graph.")
        ruling = examples.ruling(policy, example)
    if url:
        with BlockingDesk(url, token=token) as desk:
            served = desk.tools()
    notes = [*(doubt.words for doubt in loaded.notes), *_rule_mismatches(policy, served)]
    notes += _check_slack(policy, path)
    deploying = list(_check_deployment(path)) if policy.team else []
    governed, why = (ruling.rules, ruling.passed_over * explain) if ruling else ((), ())
    stages = ruling.stages if ruling else ()
    mode = "team" if policy.team else "open"
    if as_json:
        told: dict[str, Any] = {
            "mode": mode,
            "notes": [*notes, *deploying],
            "governed_by": governed,
        }
        told |= {"stages": stages} if stages else {}
        told |= {"passed_over": why} if explain else {}
        return output.print_json(told | ({"graphs": served} if url else {}))
    counts = f"{mode} mode, users: {len(policy.people)}, rules: {len(policy.rules)}"
    output.say(
        f"{path} is sound ({counts})." if path.exists() else f"There is no {path}: {counts}."
    )
    for line in [*_tool_lines(served), *why]:
        output.say(line)
    for rule in governed:
        output.say(f"The example is governed by {rule}", "bold")
    for line in stages:
        output.say(f"  {line}")
    if tool and not url:
        output.say(_GATE_UNKNOWN_NOTE)
    for note in itertools.chain(notes, deploying):
        output.say(note, "yellow")
    return None


def _tool_lines(served: Sequence[Tools]) -> Iterator[str]:
    for each in served:
        yield f"{each.graph}:" + " some of its tools cannot be seen." * (not each.complete)
        yield from (f"  {name} {_GATES[gate]}" for name, gate in each.gates.items())


def _rule_mismatches(policy: Policy, served: Sequence[Tools]) -> Iterator[str]:
    """Yield a warning for each rule that names a tool which is missing or has no gate."""
    for rule in (each for each in policy.rules if each.tool and served):
        graphs = [each for each in served if matches_pattern(rule.graph, each.graph)]
        named = [(g, n) for g in graphs for n in g.gates if matches_pattern(rule.tool, n)]
        if not named:
            unless = "" if all(each.complete for each in graphs) else " that can be seen"
            yield f"{rule.label} names {rule.tool}, and the server has no such tool{unless}."
        for graph, name in named if rule.deny or rule.approvals else ():
            if graph.gates[name] == "none":
                lead = f"{rule.label} names {name}, which in {graph.graph}"
                yield f"{lead} has no gate, and so may run unasked. Give the agent Signoff()."


def _check_slack(policy: Policy, path: Path) -> list[str]:
    """Try the Slack settings, and return notes.

    Raises `Invalid` for credentials or a channel that Slack refuses.
    """
    if not policy.slack or addresses.unset_variables("".join(vars(policy.slack).values())):
        return []
    channels = {channel: None for rule in policy.rules for channel in rule.cards}
    try:
        if found := list(slack.find_setup_problems(policy.slack, channels)):
            raise Invalid("\n".join(f"{path}, slack: {each}" for each in found))
    except Unreachable as error:
        return [f"{error} Its credentials and channels have not been tried."]
    lacking = "No user has slack = …, so nobody can decide there."
    tried = f"Slack has accepted the tokens, and the app is in its channels ({len(channels)})."
    return [tried] + ([] if any(person.slack for person in policy.people) else [lacking])


def _check_deployment(path: Path) -> Iterator[str]:
    """Yield warnings about deploying the rules.

    Raises `Invalid` where the deployment seems to enforce them, and would not.
    """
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


def _parse_preview(rows: int | None, typed: str) -> Preview | None:
    known = parse_object(typed, "--preview") | ({} if rows is None else {"rows": rows})
    if known.keys() - set(PREVIEW):
        raise Invalid(f"--preview takes {', '.join(PREVIEW)}.")
    given: dict[str, Any] = {"summary": "", **known}
    check_schema(known, _PREVIEW_TYPES, "--preview")
    return Preview(**given) if known else None
