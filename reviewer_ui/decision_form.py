"""A review's actions, and the controls that decide them."""

from collections.abc import Callable

import streamlit as st

from reviewer_ui import actions, literal, session
from reviewer_ui.session import Draft
from reviewer_ui.strings import t
from signoff import Action, Approve, Edit, Invalid, Reject, Respond, Review, SignoffError
from signoff.desk import Thread
from signoff.reviews import Decision, DecisionType, Message
from signoff.reviews.arguments import typed, typed_answer
from signoff.text import as_text

# Reads the fields as they are when a button is pressed.
Reader = Callable[[], Decision | None]


def draw(review: Review, thread: Thread) -> None:
    draft = session.draft(review.id)
    if review.error:
        literal.notice(
            "bad", t("This step failed, perhaps part-way. Approving runs it again."), review.error
        )
    if review.kind == "breakpoint":
        literal.text(t("Paused before the step: {nodes}", nodes=", ".join(review.next)), "quiet")
        literal.fields(thread.facts(review))
    # One form, so that a button always delivers what is typed. Every key holds the review's id, so
    # a click can reach only the review on which it was made.
    with st.form(f"form-{review.id}", border=False, enter_to_submit=False):
        readers = [_action(review, i, thread, draft) for i in range(len(review.actions))]
        readers = readers or _pause(review, draft)
        if draft.error:
            literal.problem(draft.error)
        with st.container(horizontal=True):
            _buttons(review, readers, draft)


def offer(review: Review) -> bool:
    """After a decision the next review is offered, not opened, lest a repeated click land on it."""
    literal.text(t("The agent now waits on {title}.", title=review.title))
    return st.button(t("Open that review"), key=f"next-{review.id}")


def _allowed(review: Review, position: int) -> tuple[DecisionType, ...]:
    return review.actions[position].allowed if review.actions else review.allowed


def _chosen(review: Review, position: int, draft: Draft) -> DecisionType | None:
    allowed = _allowed(review, position)
    if "approve" not in allowed:
        draft.chosen.setdefault(position, "respond" if "respond" in allowed else allowed[0])
    return draft.chosen.get(position)


def _action(review: Review, position: int, thread: Thread, draft: Draft) -> Reader | None:
    action, key = review.actions[position], f"{review.id}-{position}"
    chosen = _chosen(review, position, draft)
    with st.container(border=True):
        actions.heading(action, thread)
        if chosen != "edit":
            actions.body(action)
        reader = _edit(action, key) if chosen == "edit" else _inputs(review, chosen, key)
        if len(review.actions) > 1:
            with st.container(horizontal=True):
                for kind in action.allowed:
                    _choose(review, position, kind, draft)
    return reader


def _pause(review: Review, draft: Draft) -> list[Reader | None]:
    """A question, or a breakpoint with no call pending."""
    chosen = _chosen(review, 0, draft)
    if review.kind == "question":
        literal.text(review.value)
    if chosen == "edit":
        return [_replacement(result, review.id) for result in review.results]
    for result in review.results:
        with st.container(border=True):
            actions.result(result)
    if review.schema and chosen == "respond":
        literal.text(t("The answer must fit: {schema}", schema=as_text(review.schema)), "quiet")
    return [_inputs(review, chosen, review.id)]


def _inputs(review: Review, chosen: DecisionType | None, key: str) -> Reader | None:
    if chosen == "reject":
        reason = _box(t("Reason (the agent will read it)"), f"reason-{key}")
        return lambda: Reject(reason())
    if chosen == "respond":
        answer = _box(t("Your answer"), f"answer-{key}")
        return lambda: Respond(typed_answer(review, answer()))
    return Approve if chosen == "approve" else None


def _replacement(result: Message, key: str) -> Reader:
    call = result.call
    assert call
    box = _box(
        t("Result of {tool}", tool=literal.label(call.name)), f"result-{key}-{call.id}", result.text
    )
    return lambda: None if box() == result.text else Edit.result(box(), call.id)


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
    if tall:
        st.text_area(label, text, key=key, height="content", persist_state="session")
    else:
        st.text_input(label, text, key=key, persist_state="session")
    return lambda: str(st.session_state[key])


def _buttons(review: Review, readers: list[Reader | None], draft: Draft) -> None:
    count = len(review.actions) or 1
    single = _allowed(review, 0) if count == 1 else ()
    if not draft.chosen:
        label = t("Approve") if count == 1 else t("Approve all")
        _send(label, "approve", review, [Approve] * count, draft)
    else:
        labels = {"edit": t("Send edited version"), "reject": t("Send rejection")}
        label = labels.get(draft.chosen.get(0, ""), t("Send answer"))
        _send(label if count == 1 else t("Send decisions"), "send", review, readers, draft)
    if draft.chosen and (count > 1 or "approve" in single):
        st.form_submit_button(t("Back"), key=f"back-{review.id}", on_click=_reset, args=[draft])
    else:
        for kind in single:
            if kind not in ("approve", draft.chosen.get(0)):
                _choose(review, 0, kind, draft)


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
            decisions = [decision for read in readers if read and (decision := read())]
            if not decisions:
                raise Invalid(t("Nothing was changed. Change a value, or go back and approve."))
            draft.outcome, draft.error = desk.decide(review, *decisions, wait=False), None
        except SignoffError as error:
            draft.error = error

    st.form_submit_button(
        label, key=f"{role}-{review.id}", type="primary", disabled=None in readers, on_click=send
    )
