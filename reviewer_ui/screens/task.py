"""Giving an agent a task, and watching it work."""

import streamlit as st

from reviewer_ui import literal, session
from reviewer_ui.forms import schemas
from reviewer_ui.forms.fields import Fields, Flawed
from reviewer_ui.literal import tag
from reviewer_ui.screens import thread
from reviewer_ui.strings import t
from reviewer_ui.views import problems
from signoff import SignoffError
from signoff.desk import Agent
from signoff.text import visible


def draw() -> None:
    centre = st.container(horizontal=True, horizontal_alignment="center").container(width=860)
    with centre, problems.shown():
        if thread_id := st.query_params.get("thread"):
            st.button(t("Start another task"), type="tertiary", on_click=st.query_params.clear)
            thread.draw(thread_id)
        elif agents := session.desk().agents():
            _start({agent.id: agent for agent in agents})
        else:
            st.write(t("This server has no agents."))


def _start(agents: dict[str, Agent]) -> None:
    desk = session.desk()
    literal.draw(tag("h2", t("New task")))
    order = sorted(agents, key=lambda key: agents[key].graph != "office")  # the one to try first
    agent = agents[st.selectbox(t("Agent"), order, 0, lambda key: visible(agents[key].name), "to")]
    literal.draw(tag("p.quiet", agent.description))
    schema = desk.context_schema(agent)
    context: Fields = st.session_state.setdefault(
        f"fields-{agent.id}", Fields(f"context-{agent.id}")
    )
    with st.container():
        if takes_context := bool(schema.get("properties")):
            context.draw(t("Context"), schemas.defaults(schema), schema)
    if message := st.chat_input(t("Tell the agent what to do")):
        try:
            run = desk.start(agent.id, message, context=context.read() if takes_context else None)
        except Flawed:
            flaws = [
                f"{'.'.join(map(str, path))}: {words}" for path, words in context.flaws.items()
            ]
            thread.not_sent(SignoffError(" ".join(flaws)), message)
        except SignoffError as error:
            thread.not_sent(error, message)
        else:
            st.query_params["thread"] = run.thread_id
            st.rerun()
