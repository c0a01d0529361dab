"""One rule, and finding those that govern an action."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Annotated

from pydantic import StrictBool

from signoff.errors import Invalid
from signoff.reviews import Action
from signoff.reviews.review import Json
from signoff.rules import conditions, values
from signoff.rules.people import REVIEWER
from signoff.rules.values import needs_people
from signoff.text import folded
from signoff.wording import joined, stored, words

UNKNOWN_NODE = "?"


@dataclass(frozen=True)
class RuleTable:
    """The keys of a `[[rule]]`. pydantic reads them from the file, and sends them to clients."""

    name: values.Text = ""
    graph: values.Pattern = ""
    tool: values.Pattern = ""
    node: values.Pattern = ""
    when: values.Condition = ""
    deny: values.Text = ""
    roles: Annotated[values.SomeRoles, needs_people(unless=((REVIEWER,),))] = (REVIEWER,)
    approvals: Annotated[values.Approvals, needs_people(unless=(0, 1))] = 1
    self_approval: Annotated[StrictBool, needs_people(unless=(True,))] = False
    expires: values.Seconds | None = None
    notify: values.Addresses = field(default=(), repr=False)
    notify_args: StrictBool = True


@dataclass(frozen=True)
class Rule(RuleTable):
    number: int = 0
    """Its place in the configuration. 0 is the rule for what no other matches."""

    @property
    def label(self) -> str:
        if not self.number:
            return stored("the default rule")
        if self.name:
            return stored("rule {number} ({name})", number=self.number, name=self.name)
        return stored("rule {number}", number=self.number)

    @property
    def summary(self) -> str:
        """Whole, since its number may name another rule by the time that the trail is read."""
        parts = ("graph", "tool", "node", "when")
        where = [f"{part} {getattr(self, part)}" for part in parts if getattr(self, part)]
        people = words("{count} × {roles}", count=self.approvals, roles=self.any_role)
        people = (
            words("denied") if self.deny else people if self.approvals else words("no approval")
        )
        needs = joined([people, *where], ", ")
        return words("{rule}: {needs}", rule=self.label, needs=needs)

    @property
    def any_role(self) -> str:
        return joined(self.roles, words(" or "))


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
    """An edited action has no preview, though it may touch as much as one that has."""


@dataclass(frozen=True)
class Match:
    rule: Rule
    error: str = ""
    """Why its condition could not be worked out. Nothing may then be approved."""


def matches(rules: Sequence[Rule], subject: Subject) -> Iterator[Match]:
    """The first rule that matches, after each earlier one of which that cannot be told."""
    for rule in rules:
        try:
            applies = _applies(rule, subject)
        except Invalid as error:
            yield Match(rule, str(error))
            return
        if applies is not False:
            yield Match(rule)
        if applies:
            return
    yield Match(Rule())


def strictest(found: Iterable[Match]) -> list[Match]:
    """All must be satisfied, except one for any reviewer where another needs more people.

    Roles have no order, so of two rules that need as many, neither is the stricter.
    """

    def outdone(rule: Rule, other: Rule) -> bool:
        more = other.approvals > rule.approvals and other.self_approval <= rule.self_approval
        return rule.roles == (REVIEWER,) and not (rule.expires or rule.deny) and more

    every = list(dict.fromkeys(found))
    return [m for m in every if m.error or not any(outdone(m.rule, o.rule) for o in every)]


def fits(pattern: str, *names: str) -> bool:
    return not pattern or any(name and fnmatchcase(folded(name), folded(pattern)) for name in names)


def misfit(rule: Rule, subject: Subject) -> str:
    """The first of the rule's patterns that the subject does not fit, if any."""
    action, node = subject.action, subject.node
    if not fits(rule.graph, subject.graph):
        return "graph"
    if not fits(rule.tool, action.name if action else ""):
        return "tool"
    return "" if node == UNKNOWN_NODE or fits(rule.node, node, *node.split("/")) else "node"


def _applies(rule: Rule, subject: Subject) -> bool | None:
    """None where it may or may not."""
    if misfit(rule, subject):
        return False
    verdict = _condition_holds(rule, subject) if rule.when else True
    return None if rule.node and subject.node == UNKNOWN_NODE and verdict else verdict


def _condition_holds(rule: Rule, subject: Subject) -> bool | None:
    """None where it may or may not."""
    action = subject.action
    facts: Json = {"args": action.args if action else {}, "requester": subject.requester}
    facts |= {
        name: each for name, each in subject.facts.items() if conditions.uses(rule.when, name)
    }
    if not subject.edited:
        preview, approves = action.preview if action else None, not rule.approvals
        verdict = conditions.verdict(rule.when, facts, preview, approves=approves)
        return bool(verdict) if approves else verdict
    try:
        return conditions.holds(rule.when, facts)
    except Invalid:
        if conditions.uses(rule.when, "preview"):
            return None
        raise
