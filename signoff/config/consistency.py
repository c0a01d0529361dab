"""Checks across a whole configuration, once each of its values is valid on its own."""

import contextlib
import difflib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from signoff.config import addresses, webhooks
from signoff.config.line_numbers import LineNumbers, Where
from signoff.errors import Invalid
from signoff.rules import Policy, Rule, conditions
from signoff.rules.matching import matches_pattern
from signoff.rules.people import ADMIN, BUILT_IN, MIDDLEWARE, REVIEWER
from signoff.rules.stages import EscalationTable, StageTable
from signoff.text import folded, span

_SHORT_RETENTION_SECONDS = 86400
_KEYS_UNUSED_WITH_DENY = (
    *("roles", "people", "approvals", "stage", "escalate"),
    *("self_approval", "expires", "grant", "on_message", "cards"),
)


@dataclass(frozen=True)
class ConfigFinding:
    words: str
    mistake: bool = True
    """Whether it is an error. False for a warning, such as a role that too few people have yet."""


def check_policy(
    policy: Policy, places: LineNumbers, graphs: Collection[str]
) -> Iterator[ConfigFinding]:
    """Yield the policy's errors and warnings. `graphs` are the deployment's, where known."""
    yield from _check_attributes(policy, places)
    if policy.own_auth and policy.oidc:
        said = "the deployment's own auth signs people in, so this would do nothing. Delete it."
        yield ConfigFinding(f"{places.of(('oidc',))}: {said}")
    if policy.retention and policy.retention < _SHORT_RETENTION_SECONDS:
        said = f"content is erased for good after only {span(policy.retention)}. m means minutes."
        yield ConfigFinding(f"{places.of((), 'retention')}: {said}", mistake=False)
    for rule in policy.rules:
        where: Where = ("rule", rule.number)
        for key, doubt in _check_rule(rule, policy, graphs):
            yield ConfigFinding(f"{places.of(where, key)}: {doubt.words}", doubt.mistake)
        for within, table in rule.tables.items():
            for key, doubt in (*_check_deciders(table, policy), *_check_stage(table, rule, policy)):
                yield ConfigFinding(
                    f"{places.of(where + within, key)}: {doubt.words}", doubt.mistake
                )
    yield from _check_users(policy, places)
    yield from _check_webhooks(policy, places)
    yield from _check_slack(policy, places)


def _check_rule(
    rule: Rule, policy: Policy, graphs: Collection[str]
) -> Iterator[tuple[str, ConfigFinding]]:
    """Yield a rule's findings, each with the key that it is about."""
    if graphs and not matches_pattern(rule.graph, *graphs):
        near = difflib.get_close_matches(rule.graph, graphs, n=1)
        hint = f"Did you mean {near[0]}?" if near else f"It has: {', '.join(graphs)}."
        yield "graph", ConfigFinding(f"langgraph.json has no graph {rule.graph!r}. {hint}")
    for first in [r for r in policy.rules[: rule.number - 1] if _covers(r, rule)][:1]:
        said = f"{first.label} matches all that this does, and comes first. Move this above it."
        yield "", ConfigFinding(said)
    for key in _KEYS_UNUSED_WITH_DENY if rule.deny else ():
        if getattr(rule, key) != getattr(Rule(), key) and (rule.roles or key != "roles"):
            said = f"nobody is asked where a rule denies, so {key} would do nothing. Delete one."
            yield key, ConfigFinding(said)
    if rule.grant and not rule.approvals:
        yield (
            "grant",
            ConfigFinding("the rule approves by itself, so no grant is needed. Delete one."),
        )
    by_name = [stage for stage in rule.stage if not (stage.roles or stage.when or stage.escalate)]
    fixed = [stage for stage in by_name if _certain_names(stage.people)]
    named = {name for stage in fixed for name in _certain_names(stage.people)}
    if fixed[1:] and len(named) < (needed := sum(stage.approvals for stage in fixed)):
        said = f"its stages need {needed} different people, and name {len(named)}. Add more."
        yield "", ConfigFinding(said)
    if rule.stage and all(stage.when for stage in rule.stage):
        said = "each stage has a when. Where none holds, any one reviewer decides."
        yield "", ConfigFinding(said, mistake=False)


def _check_stage(
    table: StageTable | EscalationTable, rule: Rule, policy: Policy
) -> Iterator[tuple[str, ConfigFinding]]:
    if isinstance(table, EscalationTable):
        if not (table.roles or table.people):
            yield (
                "",
                ConfigFinding(
                    'it adds nobody. Give it roles or people, as in roles = ["director"].'
                ),
            )
        if rule.expires and table.after >= rule.expires:
            yield (
                "after",
                ConfigFinding("the review expires first. Shorten after, or lengthen expires."),
            )
        return
    if not table.approvals and table is not rule:
        said = "a stage needs at least 1 approval. To skip it for some calls, give it a when."
        yield "approvals", ConfigFinding(said)
    named = _certain_names(table.people)
    unknown = (table.roles and policy.has_unlisted_people) or (table.people and not named)
    if policy.team and not (unknown or rule.deny or (table is rule and rule.stage)):
        able = len({*named, *(folded(p.name) for p in policy.people if p.has(*table.roles))})
        if able < table.approvals and table.roles:
            said = f"it needs {table.approvals} with the role {' or '.join(table.roles)}, and "
            said += f"{able} can approve. Add more: signoff user add NAME --role {table.roles[0]}"
            yield "roles", ConfigFinding(said, mistake=False)
        elif able < table.approvals:
            yield (
                "people",
                ConfigFinding(f"it needs {table.approvals} people, and names {able}. Add more."),
            )


def _check_deciders(
    table: StageTable | EscalationTable, policy: Policy
) -> Iterator[tuple[str, ConfigFinding]]:
    if MIDDLEWARE in table.roles:
        said = f"the role {MIDDLEWARE} is for an agent's token, which cannot vote. Name another."
        yield "roles", ConfigFinding(said)
    for source in ("args", "context", "metadata"):
        if conditions.uses(table.people, source):
            said = f"a requester can set {source}, and so may choose who approves. Use attributes."
            yield "people", ConfigFinding(said, mistake=False)
    for address in table.notify:
        try:
            addresses.sender(address)
        except Invalid as error:  # only the watcher's machine needs the variables
            yield "notify", ConfigFinding(str(error), not addresses.unset_variables(address))
    if policy.has_unlisted_people:
        return
    held = {*BUILT_IN, *(role for person in policy.people for role in person.roles)}
    for role in set(table.roles) - held:
        for meant in difflib.get_close_matches(role, held, n=1, cutoff=0.8):
            # Where rules name both, they may be two roles, of which one has nobody at present.
            both = any(meant in rule.named_roles for rule in policy.rules)
            yield (
                "roles",
                ConfigFinding(f"nobody has the role {role!r}. Did you mean {meant}?", not both),
            )
    for name in (name for name in _plain_names(table.people) if not policy.person(name).key):
        said = f"there is no user {name!r}. Correct the name, or run: signoff user add NAME"
        yield "people", ConfigFinding(said, mistake=False)


def _certain_names(people: str) -> tuple[str, ...]:
    """Like `_plain_names`, but `[requester]` gives a placeholder that is nobody's name."""
    return ("\t",) if people.replace(" ", "") == "[requester]" else _plain_names(people)


def _plain_names(people: str) -> tuple[str, ...]:
    """Return the fixed names in a `people` expression. Empty where they depend on the call."""
    with contextlib.suppress(Invalid):
        return conditions.names(people, {}) if people else ()
    return ()


def _check_users(policy: Policy, places: LineNumbers) -> Iterator[ConfigFinding]:
    held = {role for person in policy.people for role in person.roles}
    governs_all = any(_covers(rule, Rule()) for rule in policy.rules)
    if policy.team and not (policy.has_unlisted_people or governs_all or held & {REVIEWER, ADMIN}):
        said = "nobody has the role reviewer, so nobody can approve what no rule matches."
        yield ConfigFinding(f"{places.of(())}: {said}", mistake=False)
    needed = {*BUILT_IN, MIDDLEWARE}.union(*(rule.named_roles for rule in policy.rules))
    for person in policy.people:
        where = ("users", person.name)
        if MIDDLEWARE in person.roles and person.roles[1:]:
            said = f"the role {MIDDLEWARE} is for an agent's token, and goes with no other."
            yield ConfigFinding(f"{places.of(where, 'roles')}: {said}")
        for role in set(person.roles) - needed:
            for meant in difflib.get_close_matches(role, needed, n=1, cutoff=0.8):
                said = f"no rule names the role {role!r}. Did you mean {meant}?"
                yield ConfigFinding(f"{places.of(where, 'roles')}: {said}")
        if person.expires and person.expires <= datetime.now(UTC):
            said = "this token has expired. Give a later date, or remove the user."
            yield ConfigFinding(f"{places.of(where, 'expires')}: {said}", mistake=False)


def _check_webhooks(policy: Policy, places: LineNumbers) -> Iterator[ConfigFinding]:
    for number, hook in enumerate(policy.webhooks, 1):
        where = ("webhook", number)
        if hook.url in (each.url for each in policy.webhooks[: number - 1]):
            said = "an earlier webhook has this url. Give one of them all the events."
            yield ConfigFinding(f"{places.of(where, 'url')}: {said}")
        for key, read in (("url", webhooks.url_of), ("secret", webhooks.signing_keys)):
            try:
                read(hook)
            except Invalid as error:  # only the sender's machine needs the variables
                unset = addresses.unset_variables("".join(getattr(hook, key)))
                yield ConfigFinding(f"{places.of(where, key)}: {error}", not unset)


def _check_slack(policy: Policy, places: LineNumbers) -> Iterator[ConfigFinding]:
    for rule in (each for each in policy.rules if each.cards):
        where = places.of(("rule", rule.number), "cards")
        if not policy.slack:
            yield ConfigFinding(f"{where}: there is no [slack] table. Add one with its bot_token.")
        if policy.tenant and policy.tenant not in conditions.keys_in(rule.when, "attributes"):
            yield ConfigFinding(f"{where}: {_cross_tenant_message(policy.tenant)}")
    accounts: dict[str, str] = {}
    for person in (each for each in policy.people if each.slack):
        if (first := accounts.setdefault(person.slack, person.name)) != person.name:
            said = f"{first} has this Slack account, and one person must not count twice."
            yield ConfigFinding(f"{places.of(('users', person.name), 'slack')}: {said}")
    if not (slack := policy.slack):
        return
    if not (slack.signing_secret or slack.app_token):
        said = "no click could arrive. Add app_token for Socket Mode, or signing_secret."
        yield ConfigFinding(f"{places.of(('slack',))}: {said}")
    for key, typed in vars(slack).items():
        for name in addresses.unset_variables(typed):
            said = f"{name} is not set. Put it in .env or the environment, and restart."
            yield ConfigFinding(f"{places.of(('slack',), key)}: {said}", mistake=False)


def _cross_tenant_message(key: str) -> str:
    said = "this would be told of every tenant's reviews. Give the rule one tenant, as in "
    return said + f"when = \"attributes.{key} == 'acme'\"."


def _check_attributes(policy: Policy, places: LineNumbers) -> Iterator[ConfigFinding]:
    key, held = policy.tenant, {name for person in policy.people for name in person.attributes}
    if key and not (policy.has_unlisted_people or any(each.tenant for each in policy.people)):
        said = f'no user has {key}. Give each one attributes = {{ {key} = "…" }}.'
        yield ConfigFinding(f"{places.of((), 'tenant')}: {said}")
    for rule in policy.rules:
        for within, table in rule.tables.items():
            where = ("rule", rule.number, *within)
            for part in () if policy.has_unlisted_people else ("when", "people"):
                named = conditions.keys_in(getattr(table, part, ""), "attributes")
                for name in named - held - {key}:
                    said = f"no user has {name}. "
                    said += f'Give it to them as attributes = {{ {name} = "…" }}.'
                    yield ConfigFinding(f"{places.of(where, part)}: {said}")
            if key and table.notify and key not in conditions.keys_in(rule.when, "attributes"):
                yield ConfigFinding(f"{places.of(where, 'notify')}: {_cross_tenant_message(key)}")


def _covers(first: Rule, later: Rule) -> bool:
    """Whether `first` is sure to match everything that `later` does."""

    def wider(one: str, other: str) -> bool:
        return not one or one == other or (not set("?[") & set(one) and matches_pattern(one, other))

    pairs = [(first.graph, later.graph or "*"), (first.tool, later.tool), (first.node, later.node)]
    return first.when in ("", later.when) and all(wider(*pair) for pair in pairs)
