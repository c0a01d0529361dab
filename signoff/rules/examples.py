"""What the rules make of an example, and why: for `signoff check`, and for a project's tests."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from signoff.errors import Invalid
from signoff.reviews import Action, Preview, Review
from signoff.reviews.masking import masked
from signoff.rules import conditions
from signoff.rules.matching import mismatched_key
from signoff.rules.policy import Policy
from signoff.rules.rule import Rule
from signoff.rules.stages import format_names
from signoff.rules.standing import Need, Standing
from signoff.text import folded, span


@dataclass(frozen=True)
class Example:
    tool: str = ""
    args: Mapping[str, Any] = field(default_factory=dict)
    graph: str = ""
    node: str = ""
    """The node's name, for a breakpoint or a question."""
    preview: Preview | None = None
    requester: str = ""
    agent: str = ""
    context: Mapping[str, Any] = field(default_factory=dict)
    metadata: Mapping[str, Any] = field(default_factory=dict)
    attributes: Mapping[str, str] = field(default_factory=dict)
    """The requester's attributes, besides those that the file gives them."""


@dataclass(frozen=True)
class Ruling:
    approvals: int
    """How many people must approve. 0 where nobody is asked."""
    roles: tuple[str, ...]
    denied: str
    """The reason, if a rule denies it."""
    rules: tuple[str, ...]
    passed_over: tuple[str, ...]
    """For each earlier rule, why it does not match."""
    people: tuple[str, ...] = ()
    """The people whom the rules name as approvers."""
    stages: tuple[str, ...] = ()
    """In words: whose turn it is in each, or why it is skipped."""

    @property
    def allowed(self) -> bool:
        """Whether it runs with nobody asked."""
        return not (self.approvals or self.denied)


def ruling(policy: Policy, example: Example) -> Ruling:
    """Apply the rules to an example. Raises `Invalid` if a condition cannot be worked out."""
    standing = policy.standing(_example_review(policy, example))
    if any(need.error for need in standing.needs):
        raise Invalid(standing.words)
    denial = standing.denials.get(0)
    asking = [] if denial else [need for need in standing.needs if need.missing]
    rules = {need.rule: [each for each in asking if each.rule == need.rule] for need in asking}
    return Ruling(
        approvals=max((sum(need.missing for need in own) for own in rules.values()), default=0),
        roles=tuple(dict.fromkeys(role for need in asking for role in need.stage.roles)),
        people=tuple(dict.fromkeys(name for need in asking for name in need.stage.people)),
        stages=tuple(
            line for each in rules.items() for line in _describe_stages(*each, standing, example)
        ),
        denied=denial.deny if denial else "",
        rules=standing.rules,
        passed_over=tuple(_passed_over(policy, standing, example)),
    )


def _example_review(policy: Policy, example: Example) -> Review:
    if not example.graph and any(rule.graph for rule in policy.rules):
        raise Invalid("Some rules are for one graph, so the example needs its graph.")
    action = Action(example.tool, dict(example.args), ("approve",), preview=example.preview)
    attributes = {**policy.person(example.requester).attributes, **example.attributes}
    return Review(
        *("", "", example.graph, datetime.now(UTC)),
        kind="breakpoint" if example.node else "actions",
        actions=(action,) if example.tool else (),
        next=(example.node,) if example.node else (),
        requesters=(folded(example.requester),),
        agent=example.agent,
        attributes={name: str(value) for name, value in attributes.items()},
        tenant=str(attributes.get(policy.tenant, "")),
        context=masked(dict(example.context), in_settings=True),
        metadata=masked(dict(example.metadata), in_settings=True),
    )


def _passed_over(policy: Policy, standing: Standing, example: Example) -> Iterator[str]:
    review, governing = standing.review, [need.rule for need in standing.needs]
    subject = policy.subject(review)
    subject = replace(subject, action=next(iter(review.actions), None), node=example.node)
    last = max(rule.number or len(policy.rules) for rule in governing)
    for rule in (each for each in policy.rules[:last] if each not in governing):
        if key := mismatched_key(rule, subject):
            given = repr(getattr(example, key)) if getattr(example, key) else "none"
            yield f"{rule.label} is for the {key} {getattr(rule, key)}, and this has {given}."
        else:
            yield f"{rule.label} {_describe_unmet(rule.when, review, example)}"


def _describe_stages(
    rule: Rule, needs: list[Need], standing: Standing, example: Example
) -> Iterator[str]:
    by_number = {need.stage.number: need for need in needs}
    for number, table in enumerate(rule.stage, 1):
        lead = f"Stage {number}{table.name and f' ({table.name})'}"
        if number in by_number:
            yield f"{lead}: {_describe_need(by_number[number])}"
        else:
            yield f"{lead} is skipped. It {_describe_unmet(table.when, standing.review, example)}"
    if 0 in by_number and (rule.stage or rule.people or rule.escalate or by_number[0].stuck):
        yield f"It needs {_describe_need(by_number[0])}"


def _describe_need(need: Need) -> str:
    stage = need.stage
    said = [f"{need.missing} from {stage.words}."]
    said += [f"Who can: {format_names(need.can)}."] * bool(need.can and stage.roles)
    if stage.escalation:
        said.append(f"After {span(stage.escalates_after)}, also {stage.escalation.words}.")
    return " ".join(filter(None, [*said, need.why_stuck]))


def _describe_unmet(condition: str, review: Review, example: Example) -> str:
    """Say that the condition does not hold, with the values that it names."""
    facts: dict[str, Any] = {"args": example.args, "requester": review.requesters[0]}
    facts |= {"context": review.context, "metadata": review.metadata}
    facts |= {"attributes": review.attributes, "agent": review.agent}
    facts["preview"] = conditions.preview_variables(example.preview)
    told = []
    for name, given in facts.items():
        if isinstance(given, Mapping):
            for key in sorted(conditions.keys_in(condition, name)):
                told.append(f"{name}.{key} is {repr(given[key]) if key in given else 'missing'}")
        elif conditions.uses(condition, name):
            told.append(f"{name} is {given!r}")
    return f"needs {condition}, which does not hold{': ' * bool(told)}{', '.join(told)}."
