"""A review's actions, and the controls that decide them."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

import streamlit as st

from reviewer_ui import safe_html, session
from reviewer_ui.forms import grant, inputs, state, yes_no
from reviewer_ui.forms.drafts import Draft, Drafts
from reviewer_ui.forms.inputs import Reader
from reviewer_ui.i18n import t, translated
from reviewer_ui.last_approval import is_last
from reviewer_ui.outbox import Outbox
from reviewer_ui.safe_html import tag
from reviewer_ui.thread_cache import ThreadCache
from reviewer_ui.views import actions, conversation, outcomes, problems, rules
from signoff import Approve, Desk, Edit, Respond, Review
from signoff.desk import Thread
from signoff.reviews import Decision, DecisionType
from signoff.reviews.choices import Choice
from signoff.reviews.shapes.answering import is_mendable
from signoff.rules import Rights

Then = Callable[[Review | None], None]
"""Called once the review is off the screen: with its successor, if an edit left it waiting."""


def draw(review: Review, thread: Thread, then: Then, *, locked: bool = False) -> None:
    """Draw a review's actions and the form that decides them. `locked` disables the buttons."""
    drafts = session.per_tab(Drafts)
    draft = drafts.of(review)
    draft.locked, drafts.on_screen = locked, None if locked else review.id
    form = _Form(review, thread, draft, then, session.rights(review))
    draft.barred = {}
    safe_html.draw(
        None if locked else rules.approval_status(form.rights), rules.proposal(review, thread)
    )
    # One form, so that a button always delivers what is typed.
    with st.form(draft.key("form"), border=False, enter_to_submit=False):
        if draft.editing_state:
            state.draw(draft, thread, form.bar, form.send, form.save)
        else:
            form.draw()
        with form.reasons[0]:
            safe_html.draw(tag("p.quiet", why) for why in draft.barred if not locked)
        draft.keep_button()


def _default_decision(allowed: tuple[DecisionType, ...]) -> DecisionType | None:
    """Return the decision to preselect, or None where approving is allowed."""
    if "approve" in allowed:
        return None
    return "respond" if "respond" in allowed else allowed[0]


@dataclass(frozen=True)
class _Form:
    review: Review
    thread: Thread
    draft: Draft
    then: Then
    rights: Rights | None
    reasons: list[Any] = field(default_factory=list)
    """The container for why buttons are disabled. It is filled after they are drawn."""

    def why_not(self, kind: DecisionType, position: int | None = None) -> str | None:
        """Say why this person cannot make that decision, or return None if they can."""
        if position is not None and (refusal := self.thread.refusal(self.review, kind)):
            return translated(refusal)
        if not self.rights:
            return None
        if kind == "respond":
            bar = self.rights.respond(position or 0)
        elif kind == "edit":
            bar = self.rights.edit(position)
        else:
            bar = self.rights.approve() if kind == "approve" else self.rights.reject()
        return rules.refusal_message("own" if bar == "role" and self._withdraws else bar)

    @property
    def allowed(self) -> list[tuple[DecisionType, ...]]:
        return [action.allowed for action in self.review.actions] or [self.review.allowed]

    @property
    def _withdraws(self) -> bool:
        return bool(self.rights and self.rights.withdraws)

    def draw(self) -> None:
        review, draft = self.review, self.draft
        for position, allowed in enumerate(self.allowed):
            if (first := _default_decision(allowed)) and not draft.reject_all:
                draft.chosen.setdefault(position, first)
        paused = review.kind == "breakpoint" and review.actions
        safe_html.draw(
            actions.cautions(review, self.thread),
            actions.pause(review, self.thread) if paused else None,
        )
        readers = [self._draw_action(position) for position in range(len(review.actions))]
        readers = readers or self._draw_pause()
        if draft.reject_all:
            readers = [inputs.reason(draft, self.thread, "all")] * len(readers)
        lasts = grant.choose(draft, self.rights) if draft.granting and self.rights else None
        with self.bar():
            if lasts:
                approvals, label = [Approve()] * review.count, t("Approve and grant")
                label, role = self._approve_label_and_role(label, "send-grant")
                draft.button(
                    label, role, lambda: self.send(approvals, grant=lasts()), type="primary"
                )
                draft.back_button()
            elif draft.checked is not None:
                label = t("Send edited version") if len(readers) == 1 else t("Send decisions")
                checked = draft.checked
                draft.button(label, "send-checked", lambda: self.send(checked), type="primary")
                draft.back_button()
            elif draft.either:
                yes_no.choice_buttons(draft, *draft.either, self.send)
            elif draft.untouched:
                self._initial_buttons()
            else:
                self._submit_buttons(readers)

    def _draw_action(self, position: int) -> Reader | None:
        action, draft, count = self.review.actions[position], self.draft, len(self.review.actions)
        number = f"{position + 1}/{count}" if count > 1 else ""
        with st.container(border=True, gap="xsmall", key=draft.key(f"card-{position}")):
            if draft.checked is not None:
                inputs.confirmation(action, self.thread, number, draft.checked[position])
                return None
            chosen = draft.chosen.get(position)
            if chosen == "edit":
                safe_html.draw(actions.heading(action, self.thread, number))
                reader: Reader | None = inputs.edit(draft, position)
            else:
                actions.draw(action, self.thread, number)
                reader = inputs.reason_or_answer(draft, self.thread, position, chosen)
            if self.review.ballot and position in self.review.ballot.rejected:
                safe_html.draw(safe_html.notice("warning", t("This action has been rejected.")))
                return Approve  # approving leaves it rejected
            if count > 1 and not (draft.reject_all or draft.granting):
                with st.container(horizontal=True, gap="xsmall"):
                    self._action_buttons(position, chosen)
        return reader

    def _action_buttons(self, position: int, chosen: DecisionType | None) -> None:
        discard = {"edit": t("Discard the edit"), "respond": t("Discard the answer")}
        for kind in self.allowed[position]:
            # Under what was typed, "Approve" would read as approving that, and run the original.
            if kind == "approve" and chosen in discard:
                unmark = functools.partial(self.draft.unmark, position)
                self.draft.button(discard[chosen], f"discard-{position}", unmark, size="medium")
            else:
                icon = ":material/check:" if kind == chosen else None
                role = f"mark-{position}" if kind == "approve" else f"one-{position}-{kind}"
                self._choice_button(position, kind, role, icon=icon, size="medium")

    def _draw_pause(self) -> list[Reader | None]:
        """Draw a question, or a breakpoint with no call pending, and return its readers."""
        chosen = self.draft.chosen.get(0)
        with st.container(border=True, gap="xsmall", key=self.draft.key("card")):
            safe_html.draw(actions.pause(self.review, self.thread))
            if self.draft.either:
                yes_no.draw_choice(*self.draft.either)
                return []
            if chosen == "edit":
                return [inputs.replacement(self.draft, result) for result in self.review.results]
            for result in self.review.results:
                safe_html.draw(
                    conversation.result(result), actions.hidden_text_warning(result.text)
                )
                conversation.pictures(result)
            return [inputs.reason_or_answer(self.draft, self.thread, 0, chosen)]

    def bar(self) -> Any:
        """Draw the bar that stays in view, and return the row for its buttons."""
        sent = session.per_tab(Outbox).sent.get(self.review.id)
        with st.container(key="bar", gap="xsmall"):
            if self.draft.error:
                safe_html.draw(problems.problem(self.draft.error))
            elif sent and sent.still_waits and not self.draft.locked:
                safe_html.draw(outcomes.outcome(sent))
            elif self.draft.saved and not self.draft.locked:
                safe_html.draw(safe_html.notice("good", t("Saved. It still waits.")))
            self.reasons.append(st.container(key="reasons"))
            return st.container(horizontal=True, gap="xsmall", vertical_alignment="center")

    def _initial_buttons(self) -> None:
        draft, count = self.draft, len(self.allowed)
        label, role = self._approve_label_and_role(
            t("Approve") if count == 1 else t("Approve all"), "approve"
        )
        approve = functools.partial(self.send, [Approve()] * count)
        draft.button(label, role, approve, self.why_not("approve"), type="primary")
        if not self.why_not("approve"):
            grant.offer(draft, self.rights)
        self._other_choices()

    def _approve_label_and_role(self, label: str, role: str) -> tuple[str, str]:
        """Return an approve button's label and role, changed if this is the last approval.

        That makes it another button, which no click on the earlier one reaches.
        """
        if is_last(session.policy(), self.review):
            return t("{approve} (last approval)", approve=label), f"{role}--last"
        return label, role

    def _submit_buttons(self, readers: list[Reader | None]) -> None:
        draft, single = self.draft, len(self.allowed) == 1
        kind: DecisionType | None = (
            "reject" if draft.reject_all else draft.chosen.get(0) if single else None
        )
        unready = draft.locked or None in readers

        def read() -> list[Decision]:
            decisions = inputs.read_all(readers)
            Desk.check(self.review, self.thread, *decisions)
            return decisions

        if "edit" in draft.chosen.values() and self.review.actions:

            def check() -> None:
                draft.checked = read()

            draft.button(t("Show changes"), "check", check, type="primary", disabled=unready)
        else:
            label = {
                "edit": t("Replace and continue"),
                "reject": t("Withdraw the request") if self._withdraws else t("Send rejection"),
                "respond": t("Send answer"),
            }.get(kind or "", t("Send decisions"))
            role = f"send-{kind}"
            if set(draft.chosen.values()) - {"reject"} == {"approve"}:
                label, role = self._approve_label_and_role(label, role)

            def send() -> None:
                match read():
                    case [Respond(value=str(text))] if yes_no.is_offered(draft):
                        yes_no.send_or_ask(draft, text, self.send)
                    case decisions:
                        self.send(decisions)

            barred = self.why_not(kind, 0) if kind else None
            draft.button(label, role, send, barred, type="primary", disabled=unready)
            if kind == "reject" and not self.thread.ends_run(self.review):

                def stop() -> None:
                    self.send(Choice(tuple(read())).stopping().decisions)

                draft.button(t("Reject and stop the task"), "stop", stop, barred, disabled=unready)
            if yes_no.is_offered(draft):
                yes_no.buttons(draft, self.send, barred)
            if kind == "edit" and len(readers) == 1:
                state.save_button(draft, lambda: self.save(read()[0]))
        if not single or "approve" in self.allowed[0]:
            draft.back_button()
        if "approve" not in self.allowed[0] if single else not draft.reject_all:
            self._other_choices()
        if None in readers:
            st.caption(t("Choose a decision for each action."))

    def _other_choices(self) -> None:
        draft = self.draft
        if len(self.allowed) == 1:
            for kind in self.allowed[0]:
                if kind not in ("approve", draft.chosen.get(0)):
                    self._choice_button(0, kind, kind)
        elif all("reject" in allowed for allowed in self.allowed):

            def reject_all() -> None:
                draft.chosen, draft.reject_all = {}, True

            label = t("Withdraw") if self._withdraws else t("Reject all")
            draft.button(label, "reject", reject_all, self.why_not("reject"))
        # A state edit goes with an approval of every action, or makes a new review of them.
        marked = self.allowed[1:] and any(
            kind != _default_decision(self.allowed[position])
            for position, kind in draft.chosen.items()
        )
        failed = self.review.error and not is_mendable(self.review, self.thread.frames)
        if not (failed or self.review.only_rejection or marked):
            edit = functools.partial(setattr, draft, "editing_state", True)
            draft.button(t("Edit state"), "state", edit, self._why_no_state_edit(), type="tertiary")

    def _why_no_state_edit(self) -> str | None:
        if not rules.debuggers_only():
            return None
        goes_on = self.review.kind == "breakpoint" or state.can_approve(self.review)
        return self.why_not("edit") if goes_on else rules.debuggers_only()

    def _choice_button(self, position: int, kind: DecisionType, role: str, **options: Any) -> None:
        label = {
            "approve": t("Approve"),
            "edit": t("Edit") if self.review.actions else t("Replace result"),
            "reject": t("Withdraw") if self._withdraws else t("Reject"),
            "respond": t("Respond"),
        }[kind]
        # Among several actions, an approval that does not count leaves that one to others.
        barred = None if kind == "approve" and self.allowed[1:] else self.why_not(kind, position)
        if barred and self.allowed[1:]:
            barred = t("Action {number}: {why}", number=position + 1, why=barred)
        self.draft.button(
            label, role, lambda: self.draft.chosen.update({position: kind}), barred, **options
        )

    def send(
        self,
        decisions: Sequence[Decision],
        edits: Mapping[str, Any] | None = None,
        grant: timedelta | None = None,
    ) -> None:
        if self._is_on_screen():
            Desk.check(self.review, self.thread, *decisions)
            session.per_tab(Outbox).send(self.review, self.thread, decisions, edits, grant)
            self._leave(None)

    def save(self, edit: Decision) -> None:
        if isinstance(edit, Edit) and self._is_on_screen():
            waiting = session.desk().save(self.review, edit).waiting
            session.per_tab(ThreadCache).forget(self.thread.id)
            if successor := self.thread.successor(self.review, waiting):
                # Not a toast: from a fragment's callback, one would take the style sheet's place.
                session.per_tab(Drafts).of(successor).saved = True
            self._leave(successor)

    def _is_on_screen(self) -> bool:
        return session.per_tab(Drafts).on_screen == self.review.id

    def _leave(self, successor: Review | None) -> None:
        session.per_tab(Drafts).on_screen = None
        self.then(successor)
