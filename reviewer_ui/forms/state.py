"""The state editor: messages and any other key, at any pause."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import streamlit as st

from reviewer_ui import safe_html, session
from reviewer_ui.forms import inputs, schemas
from reviewer_ui.forms.drafts import Draft
from reviewer_ui.forms.fields import persistent_widget, text_box
from reviewer_ui.i18n import t
from reviewer_ui.safe_html import notice, tag
from reviewer_ui.views import actions, diff, graph, problems, rules
from reviewer_ui.views.conversation import speaker
from signoff import Approve, Desk, Edit, Invalid, Review
from signoff.desk import Thread
from signoff.reviews import Decision, ballots, preview
from signoff.reviews.conversation import is_conversation
from signoff.reviews.decisions import identical
from signoff.reviews.json_values import Json
from signoff.reviews.messages import read_messages

_MESSAGES_SHOWN = 6


class Send(Protocol):
    def __call__(
        self, decisions: Sequence[Decision], edits: Mapping[str, Any] | None = None
    ) -> None: ...


def draw(
    draft: Draft, thread: Thread, bar: Callable[[], Any], send: Send, save: Callable[[Edit], None]
) -> None:
    review = draft.review
    # A review that no longer waits has no place in the thread to take the state from.
    values = (draft.state or {}) if draft.locked else thread.state_at(review)
    # The fields keep what they began with, even if a parallel branch has written since.
    began = draft.state = values if draft.state is None else draft.state
    if draft.state_schema is None and not draft.locked:
        draft.state_schema = session.desk().state_schema(thread, review)
    safe_html.draw(actions.cautions(review, thread))
    left, right = st.columns([3, 2])
    with right, problems.catch_and_show():
        safe_html.draw(tag("h2", t("Where it stopped")))
        graph.draw(thread)
    match draft.checked:
        case [Edit() as edit]:
            with left:
                safe_html.draw(
                    tag("h2", t("Changes to the state")), diff.state(values, draft.changes)
                )
                if not draft.locked:
                    _draw_calls_after_edit(review, thread, draft.changes)
            with bar():
                _send_buttons(draft, edit, send, save)
        case _:
            with left:
                read = _editor(draft, began)

            def check() -> None:
                edit = Edit.state(read())
                draft.changes, draft.checked = Desk.check(review, thread, edit), [edit]

            with bar():
                draft.button(t("Show changes"), "check", check, type="primary")
                draft.back_button()


def _draw_calls_after_edit(review: Review, thread: Thread, changes: Json) -> None:
    """Draw the calls that would run after the edit, with a warning where one loses its preview."""
    before = ballots.ballot_of(review).original.actions
    for position, action in enumerate(thread.actions_after(review, changes)):
        was = before[position] if before[position:] else None
        same = was and was.name == action.name and identical(was.args, action.args)
        if same and review.kind != "breakpoint":
            action = review.actions[position]  # an approval agrees to any edit that is proposed
        with st.container(border=True, gap="xsmall"):
            actions.draw(action, thread)
            if was and was.preview and not same:
                safe_html.draw(notice("warning", t("The edited call has no preview.")))


def _send_buttons(draft: Draft, edit: Edit, send: Send, save: Callable[[Edit], None]) -> None:
    review = draft.review
    if review.kind == "breakpoint":
        draft.button(t("Save and continue"), "send-state", lambda: send([edit]), type="primary")
    elif can_approve(review):
        approvals = [Approve()] * len(review.actions)
        label = t("Save and approve")
        draft.button(label, "send-state", lambda: send(approvals, edit.values), type="primary")
    save_button(draft, lambda: save(edit))
    draft.back_button()


def can_approve(review: Review) -> bool:
    return bool(review.actions) and all("approve" in action.allowed for action in review.actions)


def save_button(draft: Draft, save: Callable[[], None]) -> None:
    draft.button(t("Save and leave it waiting"), "save", save, rules.debuggers_only())


def _editor(draft: Draft, values: Json) -> Callable[[], Json]:
    talk = values["messages"] if is_conversation(values.get("messages")) else None
    hidden = (preview.STATE_KEY, "messages") if talk else (preview.STATE_KEY,)
    rest = {key: value for key, value in values.items() if key not in hidden}
    fields = draft.fields("state")
    safe_html.draw(tag("h2", t("State")))
    known = schemas.properties(draft.state_schema or {}, None)
    keys = {key: known.get(key, {}) for key in rest | known if key not in hidden}  # unset ones last
    schema = {
        "type": "object",
        "properties": keys,
        "$defs": (draft.state_schema or {}).get("$defs", {}),
    }
    if keys or fields.as_json:
        fields.draw(t("State"), rest, schema)
    draft.json_button("state")
    messages = _messages(draft, talk) if talk else lambda: None

    def read() -> Json:
        typed = fields.read(began=rest) if keys or fields.as_json else {}
        if missing := [key for key in rest if key not in typed]:
            raise Invalid(t("A key cannot be removed: {names}", names=", ".join(missing)))
        changes = {k: v for k, v in typed.items() if k not in rest or not identical(v, rest[k])}
        if (edited := messages()) is not None:
            changes["messages"] = edited
        if not changes:
            raise inputs.nothing_changed_error()
        return changes

    return read


def _messages(draft: Draft, talk: list[Json]) -> Callable[[], list[Json] | None]:
    """Draw the message editor. Its reader returns only the changed messages, each with its id."""
    safe_html.draw(tag("h2", t("Messages")))
    count = max(draft.messages_shown, _MESSAGES_SHOWN)
    if (earlier := len(talk) - count) > 0:
        label = t("Show earlier messages ({count:,})", count=earlier)

        def more() -> None:
            draft.messages_shown = count * 3

        draft.button(label, "earlier", more, type="tertiary")
    numbered = list(enumerate(zip(talk, read_messages(talk), strict=True), 1))[-count:]
    readers = [
        _message(draft, f"{number} · {safe_html.label(speaker(message))}", raw, number)
        for number, (raw, message) in numbered
    ]
    return lambda: [change for read in readers if (change := read())] or None


def _message(draft: Draft, label: str, raw: Json, number: int) -> Callable[[], Json | None]:
    with st.container(border=True, gap="xxsmall", key=draft.key(f"message-{number}")):
        # The parts of a message that may be edited, apart from a plain text.
        parts = {key: raw[key] for key in ("tool_calls",) if raw.get(key)}
        box = None
        if isinstance(raw["content"], str):
            box = text_box(label, raw["content"], draft.key(f"text-{number}"))
        else:
            safe_html.draw(tag("p.who", label))
            parts["content"] = raw["content"]
        fields = draft.fields(f"parts-{number}")
        if parts:
            fields.draw("", parts)
            draft.json_button(f"parts-{number}")
        remove = draft.key(f"remove-{number}")
        persistent_widget(st.checkbox, t("Remove"), remove, value=False)

    def read() -> Json | None:
        if st.session_state[remove]:
            return {"type": "remove", "id": raw["id"]}
        change = fields.read() if parts else {}
        if box and (text := box()) is not None:
            change["content"] = text
        return None if identical(raw | change, raw) else {"id": raw["id"], **change}

    return read
