"""A thread's conversation, and the run that is adding to it."""

import streamlit as st

from reviewer_ui import actions, literal, session
from reviewer_ui.strings import t
from signoff.desk import Run, Thread, Token
from signoff.reviews import Message


def draw(thread: Thread) -> None:
    """If a run is going, this returns only by drawing the page afresh once it has stopped."""
    for message in thread.messages:
        _message(message)
    if thread.run:
        _follow(thread.run, {message.id for message in thread.messages})
        st.rerun()
    if thread.error and not thread.reviews:  # a review of the failed step shows it itself
        literal.notice("bad", t("The agent stopped with an error."), thread.error)


def demo_notice(thread: Thread) -> None:
    if any(message.model == "demo" for message in thread.messages):
        st.caption(
            t(
                "Demo model: fixed rules chose these calls, and the tools are real. "
                "Set an API key in .env to use a language model."
            )
        )


def _follow(run: Run, drawn: set[str]) -> None:
    messages, places, written = st.container(), {}, dict[str, str]()
    with st.spinner(t("The agent is working…")):
        for event in session.desk().stream(run):
            if isinstance(event, Token):
                so_far = written[event.message_id] = written.get(event.message_id, "") + event.text
                event = Message(event.message_id, "agent", so_far)
            if event.id not in drawn:
                if event.id not in places:
                    places[event.id] = messages.empty()
                with places[event.id].container():
                    _message(event)


def _message(message: Message) -> None:
    if message.role == "tool":
        with st.chat_message("tool", avatar=":material/build:"):
            actions.result(message)
    elif message.text or message.calls or message.images:
        icon = ":material/person:" if message.role == "user" else ":material/smart_toy:"
        with st.chat_message(message.role, avatar=icon):
            if message.text:
                literal.text(message.text)
            actions.pictures(message)
            if message.calls:
                names = ", ".join(call.name for call in message.calls)
                literal.text(t("Proposes: {tools}", tools=names), "quiet")
