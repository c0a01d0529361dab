"""Finding the rules that govern an action, and the stages of theirs that apply to it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from signoff.errors import Invalid
from signoff.reviews import Action
from signoff.reviews.json_values import Json
from signoff.rules import conditions
from signoff.rules.rule import Rule
from signoff.rules.stages import Deciders, EscalationTable, Stage, StageTable
from signoff.text import folded

UNKNOWN_NODE = "?"


@dataclass(frozen=True)
class Subject:
    """What a rule is matched against."""

    graph: str
    action: Action | None
    node: str = ""
    requester: str = ""
    facts: Json = field(default_factory=dict)
    """The rest of what a condition can use."""
    edited: bool = False
    """Whether the action was edited. It then has no preview, though it may touch as much."""


@dataclass(frozen=True)
class Match:
    rule: Rule
    stages: tuple[Stage, ...]
    error: str = ""
    """Why a condition could not be worked out. Nothing may then be approved."""

    @property
    def approvals(self) -> int:
        return sum(stage.approvals for stage in self.stages)

    @property
    def lets_requester_approve(self) -> bool:
        return self.rule.self_approval or any(each.requester_confirms for each in self.stages)


def matches(rules: Sequence[Rule], subject: Subject) -> Iterator[Match]:
    """Yield the first rule that matches, after each earlier one that may or may not match."""
    for rule in rules:
        try:
            if (applies := _applies(rule, subject)) is not False:
                yield Match(rule, _stages(rule, subject))
        except Invalid as error:
            anyone = rule.stage or [rule]  # who may then reject it
            yield Match(rule, tuple(_stage(0, each, subject) for each in anyone), str(error))
            return
        if applies:
            return
    yield _DEFAULT


def strictest(found: Iterable[Match]) -> list[Match]:
    """Return the matches that must all be satisfied.

    One for any reviewer is dropped where another needs more people. Roles have no order, so of two
    rules that need as many, neither is the stricter.
    """

    def outdone(one: Match, other: Match) -> bool:
        rule, more = one.rule, other.approvals > one.approvals
        asks_more = rule.expires or rule.deny or rule.on_message == "refuse"
        as_strict = other.lets_requester_approve <= rule.self_approval
        return rule.needs_any_reviewer and more and as_strict and not asks_more

    every = _merged(found)
    return [m for m in every if m.error or not any(outdone(m, other) for other in every)]


def _merged(found: Iterable[Match]) -> list[Match]:
    """Merge the matches into one for each rule. An edit needs its own stages and the original's."""
    by_rule: dict[Rule, Match] = {}
    for match in found:
        if (first := by_rule.setdefault(match.rule, match)) != match:
            stages = sorted(dict.fromkeys(first.stages + match.stages), key=lambda s: s.number)
            by_rule[match.rule] = Match(match.rule, tuple(stages), first.error or match.error)
    return list(by_rule.values())


def matches_pattern(pattern: str, *names: str) -> bool:
    """Whether any of the names matches the glob pattern. An empty pattern matches everything."""
    return not pattern or any(name and fnmatchcase(folded(name), folded(pattern)) for name in names)


def mismatched_key(rule: Rule, subject: Subject) -> str:
    """Return the first of "graph", "tool" and "node" whose pattern does not match, or ""."""
    action, node = subject.action, subject.node
    if not matches_pattern(rule.graph, subject.graph):
        return "graph"
    if not matches_pattern(rule.tool, action.name if action else ""):
        return "tool"
    return (
        "" if node == UNKNOWN_NODE or matches_pattern(rule.node, node, *node.split("/")) else "node"
    )


def _applies(rule: Rule, subject: Subject) -> bool | None:
    """Whether the rule matches the subject. None where it may or may not."""
    if mismatched_key(rule, subject):
        return False
    verdict = _holds(rule.when, subject, approves=not rule.approvals)
    return None if rule.node and subject.node == UNKNOWN_NODE and verdict else verdict


def _stages(rule: Rule, subject: Subject) -> tuple[Stage, ...]:
    """Return the stages that apply or may apply. With none, one reviewer decides."""
    if not rule.stage:
        return (replace(_stage(0, rule, subject), name=""),)
    applying = ((n, s) for n, s in enumerate(rule.stage, 1) if _holds(s.when, subject) is not False)
    return tuple(_stage(*each, subject) for each in applying) or _DEFAULT.stages


def _stage(number: int, table: StageTable, subject: Subject) -> Stage:
    own = vars(_deciders(table, subject))
    stage = Stage(**own, number=number, name=table.name, approvals=table.approvals)
    if not (later := table.escalate):
        return stage
    return replace(stage, escalation=_deciders(later, subject), escalates_after=later.after)


def _deciders(table: StageTable | EscalationTable, subject: Subject) -> Deciders:
    deciders = Deciders(table.roles, notify=table.notify)
    if not table.people:
        return deciders
    try:
        people = conditions.names(table.people, _facts(table.people, subject))
    except Invalid as error:
        return replace(deciders, problem=str(error))
    confirms = conditions.lists_requester(table.people) and subject.requester in people
    return replace(deciders, people=people, requester_confirms=confirms)


def _facts(expression: str, subject: Subject) -> Json:
    every = {"args": subject.action.args if subject.action else {}, **subject.facts}
    used = {name: each for name, each in every.items() if conditions.uses(expression, name)}
    return used | {"requester": subject.requester}


def _holds(condition: str, subject: Subject, *, approves: bool = False) -> bool | None:
    """Evaluate a `when`, or return None if unsure. `approves` is for a rule that asks nobody."""
    if not condition:
        return True
    action = subject.action
    facts = {"args": action.args if action else {}} | _facts(condition, subject)
    if not subject.edited:
        preview = action.preview if action else None
        verdict = conditions.verdict(condition, facts, preview, approves=approves)
        return bool(verdict) if approves else verdict
    try:
        return conditions.holds(condition, facts)
    except Invalid:
        if conditions.uses(condition, "preview"):
            return None
        raise


_DEFAULT = Match(Rule(), (Stage(Rule().roles),))
