"""The standing approval that the Numbers page suggests."""

import glob
import json
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

import tomlkit

from signoff.config.parsing import parse
from signoff.errors import Invalid
from signoff.reviews.json_values import Json
from signoff.rules import Rule, conditions
from signoff.rules.matching import matches_pattern
from signoff.rules.people import REVIEWER
from signoff.text import hidden

MOST_CALLS = 10
LONGEST_CALL = 500


def stricter_rule(rules: Sequence[Rule], graph: str, tool: str) -> Rule | None:
    """Find the first rule that may match the tool and is stricter than the default.

    One that singles out some calls for approval counts as stricter.
    """

    def stricter(rule: Rule) -> bool:
        singles_out = bool(rule.approvals and (rule.when or rule.node))
        return (
            REVIEWER not in rule.roles
            or bool(rule.stage or rule.escalate)
            or rule.approvals > 1
            or bool(rule.expires or rule.deny)
            or singles_out
        )

    return next(filter(stricter, _matching(rules, graph, tool)), None)


def standing_rule(rules: Sequence[Rule], graph: str, tool: str, calls: Iterable[Json]) -> str:
    """A rule for `signoff.toml` that approves exactly those arguments and no others.

    It is empty where it could override one of `rules`, or `signoff check` would refuse it.
    """
    if stricter_rule(rules, graph, tool):
        return ""
    if not (literals := list(islice(filter(None, map(_cel_literal, calls)), MOST_CALLS))):
        return ""
    when = f"args in [{', '.join(literals)}]"
    if any(rule.when == when for rule in _matching(rules, graph, tool)):
        return ""
    keys = {"graph": _escape_pattern(graph), "tool": _escape_pattern(tool)}
    keys |= {"when": tomlkit.string(when, literal=True, multiline="'" in when)}
    text = tomlkit.dumps({"rule": [keys | {"approvals": 0}]})
    try:
        (rule,) = parse(text, Path()).policy.rules
    except Invalid:
        return ""
    return text if _matching([rule], graph, tool) else ""


def _matching(rules: Sequence[Rule], graph: str, tool: str) -> list[Rule]:
    return [
        rule
        for rule in rules
        if matches_pattern(rule.graph, graph) and matches_pattern(rule.tool, tool)
    ]


def _escape_pattern(name: str) -> str:
    """Escape a name, so that it is no pattern even in full-width signs: a model names the tools."""
    return glob.escape(unicodedata.normalize("NFKC", name))


def _cel_literal(args: Json) -> str:
    """Write arguments in CEL, with hidden characters escaped. Empty if too long or inexact."""
    text = json.dumps(args, ensure_ascii=False)
    if len(text) > LONGEST_CALL:
        return ""
    escapes = {ord(char): f"\\U{ord(char):08x}" for char in hidden(text)}
    text = text.translate(escapes).replace("''", "'\\x27")  # three would end the TOML string
    try:
        return text if conditions.holds(f"args in [{text}]", {"args": args}) else ""
    except Invalid:
        return ""
