"""The console's entry point: `streamlit run reviewer_ui/app.py`."""

from pathlib import Path

import streamlit as st

from reviewer_ui import queue_page, session, task_page
from reviewer_ui.literal import problems
from reviewer_ui.strings import LANGUAGES, language, t

st.set_page_config(page_title="Signoff", layout="wide", initial_sidebar_state="collapsed")
st.html(Path(__file__).with_name("style.css"))
page = st.navigation(
    [
        st.Page(queue_page.draw, title=t("Reviews"), url_path="reviews", default=True),
        st.Page(task_page.draw, title=t("New task"), url_path="task"),
    ],
    position="top",
)
with problems():
    desk = session.desk().desk
    st.session_state.setdefault("language", language())
    st.session_state.setdefault("name", desk.name)
    with st.sidebar:
        st.radio("Language / 语言", LANGUAGES, format_func=LANGUAGES.__getitem__, key="language")
        st.text_input(t("Your name"), key="name", help=t("It is recorded with your decisions."))
    desk.name = st.session_state["name"].strip() or desk.name
    page.run()
