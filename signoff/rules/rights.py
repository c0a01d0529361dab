"""What one person may do about a review. The guard refuses by these, and the console says why."""

from datetime import datetime
from typing import Literal

from signoff.errors import Refused
from signoff.reviews import Reject, Review, ballots
from signoff.reviews.choices import Choice
from signoff.rules.people import ADMIN
from signoff.rules.policy import Policy
from signoff.rules.standing import Need, answers_own_question, is_own_question
from signoff.translatable import joined, words

RefusalReason = Literal["role", "own", "turn", "broken", "denied", "expired", "rejected", "voted"]


class Rights:
    """The rights of the policy's `you`. Each decision's method returns a refusal, or None."""

    def __init__(self, policy: Policy, review: Review, now: datetime) -> None:
        self.policy, self.review, self.you, self.now = policy, review, policy.you, now
        self.standing = policy.standing(review)
        self._needs = list(self.standing.needs)
        # Whoever proposed an edit that falls under a stricter rule can still take it back.
        if (ballot := ballots.ballot_of(review)).proposal:
            before = policy.standing(ballot.original).needs
            self._needs += [need for need in before if need.position not in ballot.rejected]

    def reject(self) -> RefusalReason | None:
        """Check a rejection.

        Whoever has a say in one action may stop any, and the requester may withdraw.
        """
        entitled = any(need.deciders.include(self.you) for need in self._needs)
        own = self.you.among(self.review.requesters)
        clears = self.you.has(ADMIN) and any(need.stuck or need.error for need in self._needs)
        return None if entitled or own or clears or not self.policy.team else "role"

    @property
    def may_comment(self) -> bool:
        return not self.reject() or self.you.has(ADMIN)

    @property
    def withdraws(self) -> bool:
        """Whether their rejection is a withdrawal: they asked, and could not have approved."""
        needs = self.standing.needs
        judges = any(self.policy.may(self.you, need, self.review) for need in needs)
        return not judges and self.you.among(self.review.requesters)

    def edit(self, position: int | None = None) -> RefusalReason | None:
        """Check an edit of the action at `position`, or with None of the state."""
        bar = self._refusal_for([need for need in self._needs if position in (None, need.position)])
        # An edit starts again from the first stage, and its proposer may still amend it.
        return (
            None
            if bar == "turn" and self.you.among([ballots.ballot_of(self.review).proposer])
            else bar
        )

    def respond(self, position: int) -> RefusalReason | None:
        bar, own = self.edit(position), is_own_question(self.you, self.review, position)
        return None if own and bar not in ("denied", "expired", "rejected") else bar

    def approve(self) -> RefusalReason | None:
        needs = self.standing.needs
        if bar := self._refusal_for(list(needs)):
            return bar
        lacking = [need for need in needs if need.missing and not need.counts(self.you)]
        if self.standing.met or not self._refusal_for(lacking):
            return None
        if self._refusal_for(lacking) == "turn":
            return "turn"
        return "voted" if any(need.counts(self.you) for need in needs) else "role"

    @property
    def awaited(self) -> bool:
        """Whether the review waits for this person."""
        lacking = (need.position for need in self.standing.needs if need.missing)
        if any(is_own_question(self.you, self.review, position) for position in lacking):
            return True
        if self.you.has(ADMIN) and self.standing.lacks_named_people:
            return True
        bar = self.approve()
        return not (self.reject() if bar in ("broken", "expired") else bar)

    def require(self, choice: Choice) -> None:
        """Raises `Refused` unless this person may cast the choice, as `ballots.resolve` gave it."""
        ballot = ballots.ballot_of(self.review)
        was, new = (each.marks(ballot.original.count) for each in (ballot.choice, choice))
        if choice.rejects:
            bars = [self.reject()]
        elif self.standing.expired(self.now):
            bars = ["expired"]
        elif self.standing.denials:
            bars = ["denied"]
        elif was == new:  # a repeat is harmless, and may be a retry
            own = (answers_own_question(self.you, self.review, choice, n) for n in range(len(new)))
            bars = [None if (bar := self.approve()) == "voted" or any(own) else bar]
        elif choice.edits_state or ballot.choice.edits_state:
            bars = [self.edit()]
        else:
            changed = {
                n: self._refusal_for_change(choice, n) for n in range(len(new)) if was[n] != new[n]
            }
            for n in (n for n, bar in changed.items() if bar == "role" and new[1:]):
                facts = {"who": self.you.shown, "tool": ballot.original.actions[n].name}
                raise Refused(words("{who} has no role that may change {tool}.", **facts))
            bars = list(changed.values())
        for bar in filter(None, bars):
            raise Refused(self.why(bar))

    def _refusal_for_change(self, choice: Choice, position: int) -> RefusalReason | None:
        if isinstance(choice.decisions[position], Reject):
            return self.reject()
        own = answers_own_question(self.you, self.review, choice, position)
        return None if own else self.edit(position)

    def _refusal_for(self, needs: list[Need]) -> RefusalReason | None:
        if not needs:
            return "rejected"
        if any(need.error for need in needs):
            return "broken"
        if any(need.denied for need in needs):
            return "denied"
        if self.standing.expired(self.now):
            return "expired"
        if theirs := [need for need in needs if self.policy.may(self.you, need, self.review)]:
            return None if any(need.since for need in theirs) else "turn"
        return "own" if any(need.deciders.include(self.you) for need in needs) else "role"

    def why(self, bar: RefusalReason) -> str:
        if bar == "expired":
            return words("This review has expired, and can only be rejected. Ask the agent again.")
        who = self.you.shown
        lead = {
            "role": words("{who} has no role that may decide this.", who=who),
            "own": words("{who} asked for this, so may withdraw it but not approve it.", who=who),
            "turn": words("It is not yet the turn of {who}.", who=who),
            "voted": words("{who} has approved this already.", who=who),
            "broken": words("A rule cannot be worked out."),
            "denied": words("Nobody can approve this."),
            "rejected": words("That action has been rejected."),
        }
        return joined([lead[bar], self.standing.words])
