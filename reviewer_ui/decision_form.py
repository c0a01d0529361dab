"""A review's actions, and the controls that decide them."""

from collections.abc import Callable
from typing import Any, assert_never

import streamlit as st

from reviewer_ui import literal, session
from reviewer_ui.session import Draft
from reviewer_ui.strings import t
from signoff import Action, Approve, Edit, Invalid, Reject, Respond, Review, SignoffError
from signoff.desk import Thread
from signoff.reviews import Decision, DecisionType
from signoff.reviews.arguments import typed
from signoff.text import as_text

# Reads the fields as they are when a button is pressed.
Reader = Callable[[], Decision]


def draw(review: Review, thread: Thread) -> None:
    draft = session.draft(review.id)
    # One form, so that a button always delivers what is typed. Every key holds the review's id, so
    # a click can reach only the review on which it was made.
    with st.form(f"form-{review.id}", border=False, enter_to_submit=False):
        readers = [_action(review, i, thread, draft) for i in range(len(review.actions))]
        if review.kind == "question":
            literal.text(review.value)
            readers = [_response(review.id)]
        if draft.error:
            literal.problem(draft.error)
        with st.container(horizontal=True):
            _buttons(review, readers, draft)


def offer(review: Review) -> bool:
    """After a decision the next review is offered, not opened, lest a repeated click land on it."""
    literal.text(t("The agent now waits on {title}.", title=review.title))
    return st.button(t("Open that review"), key=f"next-{review.id}")


def _action(review: Review, position: int, thread: Thread, draft: Draft) -> Reader | None:
    action, key = review.actions[position], f"{review.id}-{position}"
    if "approve" not in action.allowed and "respond" in action.allowed:
        draft.chosen.setdefault(position, "respond")
    chosen = draft.chosen.get(position)
    with st.container(border=True):
        literal.text(action.name, "title")
        if action.note:
            literal.text(action.note)
        for earlier in thread.rejections(action):
            assert earlier.call
            same = earlier.call.args == action.args
            headline = (
                t("This very call was rejected before.")
                if same
                else t("An earlier call was rejected: {args}", args=as_text(earlier.call.args))
            )
            literal.notice("warning", headline, earlier.text)
        if chosen != "edit":
            with st.container(gap="xsmall"):
                literal.fields(action.args)
        reader = _inputs(action, chosen, key) if chosen else None
        if len(review.actions) > 1:
            with st.container(horizontal=True):
                for kind in action.allowed:
                    _choose(review, position, kind, draft)
    return reader


def _inputs(action: Action, chosen: DecisionType, key: str) -> Reader:
    match chosen:
        case "approve":
            return Approve
        case "edit":
            return _edit(action, key)
        case "reject":
            reason = _box(t("Reason (the agent will read it)"), f"reason-{key}")
            return lambda: Reject(reason())
        case "respond":
            return _response(key)
        case _:
            assert_never(chosen)


def _response(key: str) -> Reader:
    answer = _box(t("Your answer"), f"answer-{key}")
    return lambda: Respond(answer())


def _edit(action: Action, key: str) -> Reader:
    shown = {name: as_text(value) for name, value in action.args.items()}
    boxes = {
        name: _box(literal.label(name), f"arg-{key}-{i}", text, tall="\n" in text or len(text) > 80)
        for i, (name, text) in enumerate(shown.items())
    }

    def read() -> Edit:
        # Only what was changed: the rest never passes through text, so it keeps its type.
        changed = {name: box() for name, box in boxes.items() if box() != shown[name]}
        if not changed:
            raise Invalid(t("Nothing was changed. Change a value, or go back and approve."))
        return Edit({name: typed(action, name, text) for name, text in changed.items()})

    return read


def _box(label: str, key: str, text: str = "", *, tall: bool = True) -> Callable[[], str]:
    widget: Any = st.text_area if tall else st.text_input
    widget(label, text, key=key, persist_state="session")
    return lambda: str(st.session_state[key])


def _buttons(review: Review, readers: list[Reader | None], draft: Draft) -> None:
    chosen, actions = draft.chosen, review.actions
    if actions and not chosen:
        if all("approve" in action.allowed for action in actions):
            label = t("Approve") if len(actions) == 1 else t("Approve all")
            _send(label, "approve", review, [Approve] * len(actions), draft)
        for kind in actions[0].allowed if len(actions) == 1 else ():
            if kind != "approve":
                _choose(review, 0, kind, draft)
        return
    labels = {"edit": t("Send edited version"), "reject": t("Send rejection")}
    label = labels.get(chosen.get(0, ""), t("Send answer"))
    _send(t("Send decisions") if len(actions) > 1 else label, "send", review, readers, draft)
    if len(actions) == 1 and "approve" not in actions[0].allowed:
        for kind in actions[0].allowed:
            if kind != chosen[0]:
                _choose(review, 0, kind, draft)
    elif actions:
        st.form_submit_button(t("Back"), key=f"back-{review.id}", on_click=_reset, args=[draft])


def _reset(draft: Draft) -> None:
    draft.chosen.clear()
    draft.error = None


def _choose(review: Review, position: int, kind: DecisionType, draft: Draft) -> None:
    def choose() -> None:
        draft.chosen[position], draft.error = kind, None

    names = {
        "approve": t("Approve"),
        "edit": t("Edit"),
        "reject": t("Reject"),
        "respond": t("Respond"),
    }
    icon = ":material/check:" if draft.chosen.get(position) == kind else None
    key = f"choose-{review.id}-{position}-{kind}"
    st.form_submit_button(names[kind], key=key, icon=icon, on_click=choose)


def _send(
    label: str, role: str, review: Review, readers: list[Reader | None], draft: Draft
) -> None:
    desk = session.desk()

    def send() -> None:
        try:
            decisions = [read() for read in readers if read]
            draft.outcome, draft.error = desk.decide(review, *decisions, wait=False), None
        except SignoffError as error:
            draft.error = error

    st.form_submit_button(
        label, key=f"{role}-{review.id}", type="primary", disabled=None in readers, on_click=send
    )
