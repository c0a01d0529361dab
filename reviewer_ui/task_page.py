"""Giving an agent a task, and watching it work."""

from typing import Any

import streamlit as st

from reviewer_ui import conversation, decision_form, literal, schema_form, session
from reviewer_ui.strings import t
from signoff import SignoffError, Stale
from signoff.desk import Agent


def draw() -> None:
    desk = session.desk()
    with _centred(st.container()):
        thread_id = st.query_params.get("thread")
        if thread_id:
            st.button(t("Start another task"), on_click=st.query_params.clear)
        agent = None if thread_id else _pick_agent()
        context = (
            schema_form.draw(desk.context_schema(agent), f"context-{agent.id}") if agent else None
        )
        body = st.container()
    if message := _centred(st.bottom).chat_input(t("Tell the agent what to do")):
        try:
            assistant = agent.id if agent else desk.thread(str(thread_id)).assistant
            run = desk.start(
                assistant, message, thread_id=thread_id, context=context() if context else None
            )
            st.query_params["thread"] = run.thread_id
            st.rerun()
        except SignoffError as error:
            with body:
                literal.problem(error)
                literal.text(t("Not sent: {message}", message=message))
    if thread_id:
        with body, literal.problems():
            _thread(thread_id)


def _centred(parent: Any) -> Any:
    return parent.container(horizontal=True, horizontal_alignment="center").container(width=860)


def _pick_agent() -> Agent:
    agents = {agent.id: agent for agent in session.desk().agents()}
    if not agents:
        st.write(t("This server has no agents."))
        st.stop()
    st.header(t("New task"), anchor=False)
    order = sorted(agents, key=lambda key: agents[key].graph != "office")  # the one to try first
    picked = st.selectbox(t("Agent"), order, format_func=lambda key: agents[key].name, key="agent")
    literal.text(agents[picked].description)
    return agents[picked]


def _thread(thread_id: str) -> None:
    thread = session.desk().thread(thread_id)
    conversation.demo_notice(thread)
    drafts = session.drafts_on(thread.id)
    for draft in drafts:
        if isinstance(draft.error, Stale) and not draft.outcome:
            literal.problem(draft.error)
    conversation.draw(thread)
    decided = any(draft.outcome for draft in drafts)
    for review in thread.reviews:
        draft = session.draft(review.id)
        if draft.opened or not decided:
            st.subheader(t("Waiting for your decision"), anchor=False)
            decision_form.draw(review, thread)
        elif decision_form.offer(review):
            draft.opened = True
            st.rerun()
