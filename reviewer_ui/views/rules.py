"""A review's rules and votes, and why a control cannot be used."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from reviewer_ui import safe_html, session
from reviewer_ui.i18n import format_clock_time, format_time_left, t, translated
from reviewer_ui.last_approval import is_last
from reviewer_ui.safe_html import Html, Part, notice, tag
from reviewer_ui.views import actions, diff
from signoff import Edit, Respond, Review
from signoff.desk import Thread
from signoff.reviews import shapes
from signoff.reviews.decisions import identical
from signoff.rules import Need, RefusalReason, Rights
from signoff.rules.stages import format_names


def approval_status(rights: Rights | None) -> Part:
    """Render a review's rules, the approvals so far, and its deadline."""
    if not rights:
        return None
    several, team = bool(rights.review.actions[1:]), rights.policy.team
    told = [need for need in rights.standing.needs if team or need.error or need.denied]
    by_rule = groupby(told, key=lambda need: (need.position, need.rule))
    parts = [_rule(list(needs), several) for _, needs in by_rule]
    if is_last(rights.policy, rights.review):
        parts.append(tag("p.summary", t("Yours is the last approval. With it, this runs.")))
    if deadline := rights.standing.deadline:
        parts.append(
            tag(
                "p",
                t("Deadline: {time}", time=format_clock_time(deadline)),
                " · ",
                format_time_left(deadline),
            )
        )
    return tag("div.rules", parts) if parts else None


def _rule(needs: Sequence[Need], several: bool) -> Part:
    """Render one rule for one action. `needs` are its stages."""
    first, rule = needs[0], needs[0].rule
    label = t("Rule {number}", number=rule.number) if rule.number else t("Default rule")
    label += rule.name and f" ({rule.name})"
    if first.error:
        return notice(
            "bad", t("{rule} cannot be worked out.", rule=label), tag("p", translated(first.error))
        )
    if first.denied:
        return notice("bad", t("{rule} denies this.", rule=label), tag("p", rule.deny))
    heading = [f"{first.position + 1}. {first.what} · " if several else "", tag("strong", label)]
    if not needs[1:]:
        return [tag("p", heading, " · ", _facts(first)), _stuck(first)]
    return [tag("p", heading), tag("ol.steps", map(_step, needs))]


def _step(need: Need) -> Html:
    state, status = ("now", t("Its turn now")) if need.waits else ("later", t("Later"))
    state, status = (state, status) if need.missing else ("done", t("Done"))
    name = need.stage.name or t("Stage {number}", number=need.step[0])
    told = [tag("strong", name), " ", tag("span.status", status), tag("p", _facts(need))]
    return tag(f"li.{state}", told, _stuck(need), aria_current="step" if need.waits else "false")


def _facts(need: Need) -> str:
    deciders, later = need.deciders, need.stage.escalation
    count, due = len(need.approved), need.escalates_at
    granted = format_names(tuple(grant.giver.shown for grant in need.grants))
    facts = [
        t(
            "{count} of {total} approvals, from {roles}",
            count=count,
            total=count + need.missing,
            roles=" / ".join(deciders.people + deciders.roles) or t("nobody"),
        )
        if need.missing or count
        else t("No approval is needed"),
        need.approved_by and t("Approved by {names}", names=need.approved_by),
        granted and t("By a grant: {names}", names=granted),
    ]
    if need.waits and need.can and need.can != deciders.people:
        facts.append(t("Still can: {names}", names=format_names(need.can)))
    if need.escalated:
        facts.append(t("Escalated: {time}", time=format_clock_time(need.escalated)))
    if due and later:
        added = " / ".join(later.people + later.roles) or t("nobody")
        facts.append(t("From {time}, also {who}", time=format_clock_time(due), who=added))
    return " · ".join(filter(None, facts))


def _stuck(need: Need) -> Part:
    return notice("warning", translated(need.why_stuck)) if need.stuck else None


def proposal(review: Review, thread: Thread) -> Iterator[Html]:
    """Render what an approval agrees to, where that is not what the agent proposed."""
    if not (ballot := review.ballot):
        return
    original, choice, who = ballot.original, ballot.choice, review.profile(ballot.proposer).shown

    def what(position: int) -> str:
        several = original.actions[1:]
        return f"{position + 1}. {original.actions[position].name}" if several else original.title

    if choice.state_alone and not any(isinstance(d, Edit) and d.values for d in choice.decisions):
        for old, new in zip(original.results, review.results, strict=False):
            if old.call and old.text != new.text:
                headline = t(
                    "{who} proposes to edit {what}:",
                    who=who,
                    what=t("Result of {tool}", tool=old.call.name),
                )
                yield notice("warning", headline, diff.values(old.text, new.text))
    elif choice.edits_state and thread.review(review.id):  # or there is no state to compare
        changes = shapes.state_changes(original, thread.frames, choice)
        headline = t("{who} proposes to edit the state:", who=who)
        shown = diff.state(thread.state_at(original), changes)
        yield notice("warning", headline, actions.hidden_text_warning(changes), shown)
    for position, decision in enumerate(() if choice.state_alone else choice.decisions):
        if isinstance(decision, Edit):
            headline = t("{who} proposes to edit {what}:", who=who, what=what(position))
            sides = original.actions[position].args, decision.args
            both = sides[0].keys() & sides[1].keys()
            same = {key for key in both if identical(sides[0][key], sides[1][key])}
            was, now = ({k: v for k, v in side.items() if k not in same} for side in sides)
            yield notice("warning", headline, diff.arguments(was, now))
        elif isinstance(decision, Respond):
            headline = t("{who} proposes this answer to {what}:", who=who, what=what(position))
            value = decision.value
            yield notice(
                "warning", headline, actions.hidden_text_warning(value), safe_html.value(value)
            )
    for position, (by, why) in ballot.rejected.items():
        headline = t(
            "{who} rejected {what}. It will not run.",
            who=review.profile(by).shown,
            what=what(position),
        )
        yield notice("warning", headline, why and safe_html.value(why))


def refusal_message(bar: RefusalReason | None) -> str | None:
    """Put a reason for refusal into words."""
    return (
        bar
        and {
            "role": t("Your roles do not let you decide this."),
            "own": t("You asked for this, so someone else must approve it. You may withdraw it."),
            "turn": t("It is not your turn yet. An earlier stage must approve first."),
            "voted": t("You have approved this. It waits for someone else."),
            "broken": t("Its rule cannot be worked out, so it can only be rejected."),
            "denied": t("A rule denies this, so it can only be rejected."),
            "expired": t("It has expired, so it can only be rejected."),
            "rejected": t("This action has been rejected."),
        }[bar]
    )


def debuggers_only() -> str | None:
    """Say why this tab cannot use a developer's tool, or return None if it can."""
    policy = session.policy()
    return t("Only a debugger may do this.") if policy and not policy.bypasses_rules else None
