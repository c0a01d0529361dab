"""Stepping through a thread's checkpoints, and forking from one."""

from dataclasses import dataclass, field
from typing import Any

import streamlit as st

from reviewer_ui import safe_html, session
from reviewer_ui.i18n import format_clock_time, t, translated
from reviewer_ui.safe_html import notice, tag
from reviewer_ui.views import conversation, graph, problems, rules
from signoff.desk import Thread
from signoff.reviews.history import Checkpoint
from signoff.text import visible

PAGE, _FARTHEST = 20, 2000


@dataclass
class _History:
    of: tuple[str, str] = ("", "")
    checkpoints: list[Checkpoint] = field(default_factory=list)
    """The checkpoints read so far, newest first."""
    whole: bool = False
    back: int = 0

    def reach(self, thread: Thread) -> None:
        """Load checkpoints to one beyond that shown, to know whether there is an earlier one."""
        if self.of != (thread.id, thread.version):
            self.of, self.checkpoints = (thread.id, thread.version), []
            self.whole, self.back = False, 0
        while not self.whole and self.back + 1 >= len(self.checkpoints):
            before = self.checkpoints[-1].id if self.checkpoints else None
            page = session.desk().history(thread.id, limit=PAGE, before=before)
            self.checkpoints += page
            self.whole = len(page) < PAGE
        self.back = min(self.back, max(0, len(self.checkpoints) - 1))

    def go(self, back: int) -> None:
        """Go to a position. It is absolute, since a busy Streamlit can deliver a click twice."""
        self.back = max(0, back)


def draw(thread: Thread) -> None:
    history = session.per_tab(_History)
    history.reach(thread)
    if not history.checkpoints:
        st.caption(t("This thread has no history yet."))
        return
    checkpoint, back = history.checkpoints[history.back], history.back
    with st.container(horizontal=True, gap="xsmall", vertical_alignment="center"):
        first = back + 1 == len(history.checkpoints)
        st.button(t("First"), "first", disabled=first, on_click=history.go, args=[back + _FARTHEST])
        st.button(t("Earlier"), "earlier", disabled=first, on_click=history.go, args=[back + 1])
        st.button(t("Later"), "later", disabled=not back, on_click=history.go, args=[back - 1])
        _step_menu(history)
        barred = rules.debuggers_only()
        if checkpoint.next == ("__start__",):
            barred = t("The input is not in the state yet. Fork from the next step.")
        unusable = bool(barred) or not checkpoint.next
        fork = st.button(t("Fork from here"), f"save--{checkpoint.id}", barred, disabled=unusable)
        where = t("Steps back: {count}", count=back) if back else t("The latest step")
        safe_html.draw(tag("p.quiet", where, " · ", format_clock_time(checkpoint.at)))
    if fork:
        with problems.catch_and_show():
            st.query_params["thread"] = session.desk().fork(thread.id, checkpoint.id).id
            st.toast(t("This is the new thread. No earlier approval carries over."))
            st.rerun()
    left, right = st.columns([3, 2])
    with left:
        _changes(checkpoint)
    with right:
        graph.draw(thread, checkpoint.next)


def _step_menu(history: _History) -> None:
    """Draw a menu of the checkpoints read so far, newest first."""
    names = [
        f"{format_clock_time(each.at)} · {visible(translated(each.headline))}"
        for each in history.checkpoints
    ]
    names, key = [f"{-n or 0} · {name}" for n, name in enumerate(names)], f"step-{history.back}"
    options: Any = {"label_visibility": "collapsed", "width": 260}
    st.session_state[key] = history.back

    def go() -> None:
        history.go(st.session_state[key])

    st.selectbox(t("Step"), range(len(names)), 0, names.__getitem__, key, on_change=go, **options)


def _changes(checkpoint: Checkpoint) -> None:
    then = (
        t("Next: {nodes}", nodes=", ".join(checkpoint.next))
        if checkpoint.next
        else t("The run ended here.")
    )
    unchanged = not (checkpoint.changes or checkpoint.messages or checkpoint.removed)
    removed = t("Messages removed: {count}", count=len(checkpoint.removed))
    safe_html.draw(
        tag("h2", translated(checkpoint.headline)),
        tag("p.quiet", then),
        tag("p", t("The state did not change.")) if unchanged else None,
        tag("p", removed) if checkpoint.removed else None,
        safe_html.fields(checkpoint.changes),
    )
    conversation.messages(checkpoint.messages)
    safe_html.draw(
        map(conversation.decision, checkpoint.decided),
        checkpoint.error
        and notice("bad", t("The next step failed."), safe_html.value(checkpoint.error)),
        tag("p.quiet", checkpoint.id),
    )
