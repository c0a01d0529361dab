"""What is wrong with a configuration whose every value is sound on its own."""

import difflib
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from signoff.config import addresses
from signoff.config.places import Places
from signoff.errors import Invalid
from signoff.rules import Policy, Rule, conditions
from signoff.rules.people import ADMIN, BUILT_IN, MIDDLEWARE, REVIEWER
from signoff.rules.rule import fits


@dataclass(frozen=True)
class Doubt:
    words: str
    mistake: bool = True
    """False for what may only be unfinished, such as a role that too few people have yet."""


def doubts(policy: Policy, places: Places, graphs: Collection[str]) -> Iterator[Doubt]:
    """`graphs` are those of the deployment, where they are known."""
    yield from _of_attributes(policy, places)
    if policy.own_auth and policy.oidc:
        said = "the deployment's own auth signs people in, so this would do nothing. Delete it."
        yield Doubt(f"{places.of(('oidc',))}: {said}")
    held = {role for person in policy.people for role in person.roles}
    named = {role for rule in policy.rules for role in rule.roles}
    needed = {*named, *BUILT_IN, MIDDLEWARE}
    for rule in policy.rules:
        where = ("rule", rule.number)
        if graphs and not fits(rule.graph, *graphs):
            near = difflib.get_close_matches(rule.graph, graphs, n=1)
            hint = f"Did you mean {near[0]}?" if near else f"It has: {', '.join(graphs)}."
            said = f"langgraph.json has no graph {rule.graph!r}. {hint}"
            yield Doubt(f"{places.of(where, 'graph')}: {said}")
        for first in [r for r in policy.rules[: rule.number - 1] if _covers(r, rule)][:1]:
            said = f"{first.label} matches all that this does, and comes first. Move this above it."
            yield Doubt(f"{places.of(where)}: {said}")
        for key in ("roles", "approvals", "self_approval", "expires") if rule.deny else ():
            if getattr(rule, key) != getattr(Rule(), key):
                said = (
                    f"nobody is asked where a rule denies, so {key} would do nothing. Delete one."
                )
                yield Doubt(f"{places.of(where, key)}: {said}")
        if MIDDLEWARE in rule.roles:
            said = (
                f"the role {MIDDLEWARE} is for an agent's token, which cannot vote. Name another."
            )
            yield Doubt(f"{places.of(where, 'roles')}: {said}")
        for address in rule.notify:
            try:
                addresses.sender(address)
            except Invalid as error:  # only the watcher's machine needs the variables
                yield Doubt(f"{places.of(where, 'notify')}: {error}", not addresses.unset(address))
        able = (
            rule.approvals
            if rule.deny
            else sum(person.has(*rule.roles) for person in policy.people)
        )
        if policy.team and not policy.has_unlisted_people and able < rule.approvals:
            said = f"it needs {rule.approvals} with the role {' or '.join(rule.roles)}, and {able} "
            said += f"can approve. Add more: signoff user add NAME --role {rule.roles[0]}"
            yield Doubt(f"{places.of(where, 'roles')}: {said}", mistake=False)
        for role in () if policy.has_unlisted_people else set(rule.roles) - held - set(BUILT_IN):
            for meant in difflib.get_close_matches(role, held | set(BUILT_IN), n=1, cutoff=0.8):
                said = f"nobody has the role {role!r}. Did you mean {meant}?"
                # Where rules name both, they may be two roles, of which one has nobody at present.
                yield Doubt(f"{places.of(where, 'roles')}: {said}", mistake=meant not in named)
    governs_all = any(_covers(rule, Rule()) for rule in policy.rules)
    if policy.team and not (policy.has_unlisted_people or governs_all or held & {REVIEWER, ADMIN}):
        said = "nobody has the role reviewer, so nobody can approve what no rule matches."
        yield Doubt(f"{places.of(())}: {said}", mistake=False)
    for person in policy.people:
        if MIDDLEWARE in person.roles and person.roles[1:]:
            said = f"the role {MIDDLEWARE} is for an agent's token, and goes with no other."
            yield Doubt(f"{places.of(('users', person.name), 'roles')}: {said}")
        for role in set(person.roles) - needed:
            for meant in difflib.get_close_matches(role, needed, n=1, cutoff=0.8):
                said = f"no rule names the role {role!r}. Did you mean {meant}?"
                yield Doubt(f"{places.of(('users', person.name), 'roles')}: {said}")


def _of_attributes(policy: Policy, places: Places) -> Iterator[Doubt]:
    key, held = policy.tenant, {name for person in policy.people for name in person.attributes}
    if key and not (policy.has_unlisted_people or any(each.tenant for each in policy.people)):
        said = f'no user has {key}. Give each one attributes = {{ {key} = "…" }}.'
        yield Doubt(f"{places.of((), 'tenant')}: {said}")
    for rule in policy.rules:
        where, named = ("rule", rule.number), conditions.keys_in(rule.when, "attributes")
        for name in () if policy.has_unlisted_people else named - held - {key}:
            said = f'no user has {name}. Give it to them as attributes = {{ {name} = "…" }}.'
            yield Doubt(f"{places.of(where, 'when')}: {said}")
        if key and rule.notify and key not in named:
            said = "this would be told of every tenant's reviews. Give the rule one tenant, as in "
            said += f"when = \"attributes.{key} == 'acme'\"."
            yield Doubt(f"{places.of(where, 'notify')}: {said}")


def _covers(first: Rule, later: Rule) -> bool:
    def wider(one: str, other: str) -> bool:
        return not one or one == other or (not set("?[") & set(one) and fits(one, other))

    pairs = [(first.graph, later.graph or "*"), (first.tool, later.tool), (first.node, later.node)]
    return first.when in ("", later.when) and all(wider(*pair) for pair in pairs)
