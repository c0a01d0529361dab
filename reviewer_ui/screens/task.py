"""Giving an agent a task, and watching it work."""

from typing import Any

import streamlit as st

from reviewer_ui import safe_html, session
from reviewer_ui.forms import schemas
from reviewer_ui.forms.fields import Fields, InvalidFields, text_box
from reviewer_ui.i18n import t
from reviewer_ui.safe_html import tag
from reviewer_ui.screens import thread
from reviewer_ui.views import problems
from signoff import Invalid, SignoffError
from signoff.desk import Agent
from signoff.reviews.json_values import Json
from signoff.text import visible


def draw() -> None:
    centre = st.container(horizontal=True, horizontal_alignment="center").container(width=860)
    with centre, problems.catch_and_show():
        if thread_id := st.query_params.get("thread"):
            st.button(t("Start another task"), type="tertiary", on_click=st.query_params.clear)
            thread.draw(thread_id)
        elif agents := session.desk().agents():
            _start({agent.id: agent for agent in agents})
        else:
            st.write(t("This server has no agents."))


def _start(agents: dict[str, Agent]) -> None:
    safe_html.draw(tag("h1", t("New task")))
    order = sorted(agents, key=lambda key: agents[key].graph != "office")  # the one to try first
    agent = agents[st.selectbox(t("Agent"), order, 0, lambda key: visible(agents[key].name), "to")]
    safe_html.draw(tag("p.quiet", agent.description))
    schema = session.desk().input_schema(agent)
    takes = schemas.properties(schemas.resolved(schema, schema), None)
    needed = [name for name in schemas.required(schema) if name != "messages"]
    if not takes:
        _ask_input_kind(agent)
    elif "messages" in takes and not needed:  # a chat agent's other keys are its own business
        _chat(agent)
    else:
        asked = {name: each for name, each in takes.items() if name != "messages"}
        _form(agent, schema | {"properties": asked, "required": needed}, "messages" in takes)
    if failure := st.session_state.pop("not-sent", None):
        thread.not_sent(*failure)


def _ask_input_kind(agent: Agent) -> None:
    """Ask which input an agent with no schema takes.

    A graph drops the keys that it does not know, so a guess could lose what is typed.
    """
    ways = {"message": t("A message"), "json": t("Other input, as JSON")}
    label = t("The server does not say what this agent takes. What does it start from?")
    way = st.radio(label, ways, None, ways.__getitem__, f"takes-{agent.id}", horizontal=True)
    if way == "message":
        _chat(agent)
    elif way:
        _form(agent, {"type": "object"}, False)


def _chat(agent: Agent) -> None:
    parts = {"context": _context(agent)}

    def send() -> None:
        _send(agent, parts, st.session_state["task-message"])

    st.chat_input(t("Tell the agent what to do"), key="task-message", on_submit=send)


def _form(agent: Agent, schema: Json, with_message: bool) -> None:
    with st.form("task", border=False, enter_to_submit=False):
        parts = {"context": _context(agent, in_form=True)}
        parts["input"] = _fields(agent, "input", t("Input"), schema, in_form=True)
        label = t("Tell the agent what to do")
        said = text_box(label, "", f"task-{agent.id}") if with_message else lambda: None
        st.form_submit_button(
            t("Start"),
            key="start-task",
            type="primary",
            on_click=lambda: _send(agent, parts, said()),
        )
        st.form_submit_button("keep", key="keep--task")


def _context(agent: Agent, *, in_form: bool = False) -> Fields | None:
    schema = session.desk().context_schema(agent)
    takes_any = schema.get("properties")
    return _fields(agent, "context", t("Context"), schema, in_form=in_form) if takes_any else None


def _fields(agent: Agent, name: str, label: str, schema: Json, *, in_form: bool) -> Fields:
    # The browser saves only fields whose key begins with "task". A context may hold a secret.
    key = f"{'task' if name == 'input' else name}-{agent.id}-{in_form}"
    fields: Fields = st.session_state.setdefault(f"fields-{key}", Fields(key, in_form))
    with st.container(gap="xsmall"):
        safe_html.draw(tag("h2", label))
        fields.draw(label, schemas.defaults(schema), schema)
    return fields


def _send(agent: Agent, parts: dict[str, Fields | None], message: str | None) -> None:
    given, flawed = dict[str, Any](), False
    for name, fields in parts.items():
        try:
            given[name] = fields.read() if fields else None
        except InvalidFields:
            flawed = True
    task: Any = given.get("input", message or "")
    if message and isinstance(task, dict):
        task = task | {"messages": [{"role": "user", "content": message}]}
    try:
        if flawed:
            raise Invalid(t("A field above does not fit. Correct it, and send again."))
        run = session.desk().start(agent.id, task, context=given["context"])
    except SignoffError as error:
        st.session_state["not-sent"] = error, "" if "input" in parts else message
    else:
        st.query_params["thread"], st.session_state["started"] = run.thread_id, True
