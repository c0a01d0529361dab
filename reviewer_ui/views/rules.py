"""A review's rules and votes, and why a control cannot be used."""

from collections.abc import Iterator

from reviewer_ui import literal, session
from reviewer_ui.last_approval import is_last
from reviewer_ui.literal import Html, Part, notice, tag
from reviewer_ui.strings import clock, left, t, translated
from reviewer_ui.views import actions, diff
from signoff import Edit, Respond, Review
from signoff.desk import Thread
from signoff.reviews import shapes
from signoff.reviews.decisions import identical
from signoff.rules import Bar, Need, Rights
from signoff.rules.standing import names


def standing(rights: Rights | None) -> Part:
    if not rights:
        return None
    several, team = bool(rights.review.actions[1:]), rights.policy.team
    needs = [
        _need(need, several) for need in rights.standing.needs if team or need.error or need.denied
    ]
    if is_last(rights.policy, rights.review):
        needs.append(tag("p.summary", t("Yours is the last approval. With it, this runs.")))
    if deadline := rights.standing.deadline:
        needs.append(tag("p", t("Deadline: {time}", time=clock(deadline)), " · ", left(deadline)))
    return tag("div.rules", needs) if needs else None


def _need(need: Need, several: bool) -> Html:
    rule = need.rule
    label = t("Rule {number}", number=rule.number) if rule.number else t("Default rule")
    label += rule.name and f" ({rule.name})"
    if need.error:
        return notice(
            "bad", t("{rule} cannot be worked out.", rule=label), tag("p", translated(need.error))
        )
    if need.denied:
        return notice("bad", t("{rule} denies this.", rule=label), tag("p", rule.deny))
    facts = [
        t(
            "{count} of {total} approvals, from {roles}",
            count=len(need.approved),
            total=len(need.approved) + need.missing,
            roles=" / ".join(rule.roles),
        )
        if need.missing or need.approved
        else t("No approval is needed"),
        need.approved and t("Approved by {names}", names=need.approved_by),
        need.missing and need.can and t("Still can: {names}", names=names(need.can)),
    ]
    which = f"{need.position + 1}. {need.what} · " if several else ""
    return tag("p", which, tag("strong", label), [f" · {fact}" for fact in facts if fact])


def proposal(review: Review, thread: Thread) -> Iterator[Html]:
    """What an approval agrees to, where that is not what the agent proposed."""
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
        yield notice("warning", headline, actions.hiding(changes), shown)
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
            yield notice("warning", headline, actions.hiding(value), literal.value(value))
    for position, (by, why) in ballot.rejected.items():
        headline = t(
            "{who} rejected {what}. It will not run.",
            who=review.profile(by).shown,
            what=what(position),
        )
        yield notice("warning", headline, why and literal.value(why))


def why(bar: Bar | None) -> str | None:
    return (
        bar
        and {
            "role": t("Your roles do not let you decide this."),
            "own": t("You asked for this, so someone else must approve it. You may withdraw it."),
            "voted": t("You have approved this. It waits for someone else."),
            "broken": t("Its rule cannot be worked out, so it can only be rejected."),
            "denied": t("A rule denies this, so it can only be rejected."),
            "expired": t("It has expired, so it can only be rejected."),
            "rejected": t("This action has been rejected."),
        }[bar]
    )


def debuggers_only() -> str | None:
    """Why this tab cannot use a developer's tool."""
    policy = session.policy()
    return t("Only a debugger may do this.") if policy and not policy.free else None
