"""A thread's conversation, and the run that is adding to it."""

import base64
import io
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

import streamlit as st
from PIL import Image

from reviewer_ui import safe_html, session
from reviewer_ui.i18n import t, translated
from reviewer_ui.safe_html import Html, Part, notice, tag
from reviewer_ui.thread_cache import CachedThread, ThreadCache
from reviewer_ui.views import problems
from reviewer_ui.views.cards import past_call
from signoff import Desk
from signoff.desk import Decided, Run, Thread, Token, in_background
from signoff.reviews import Message
from signoff.reviews.decided import Act, acts_in, as_decided
from signoff.reviews.messages import SUPERSEDED
from signoff.text import one_line

SHOWN = 20


def draw(reading: CachedThread) -> None:
    thread = reading.thread
    key = f"shown-{thread.id}"
    count = st.session_state.get(key, SHOWN)
    if (earlier := len(thread.messages) - count) > 0:
        st.button(
            t("Show earlier messages ({count:,})", count=earlier),
            type="tertiary",
            on_click=st.session_state.update,
            kwargs={key: count * 3},
        )
    places = {message.id for message in thread.messages}
    acts = acts_in(reading.decided)
    messages(as_decided(thread.messages[-count:], acts), reading.decided)
    # A review of the failed step shows the error itself.
    error = thread.error if not thread.reviews else None
    safe_html.draw(
        (decision(each) for each in reading.decided if each.after not in places),
        error
        and notice(
            "bad",
            t("The agent stopped with an error."),
            safe_html.value(translated(error)),
            problems.server_log_hint(),
        ),
        _demo_notice(thread),
    )
    if thread.run:
        _follow(thread.run, places, acts)


def messages(shown: Iterable[Message], decided: Sequence[Decided] = ()) -> None:
    parts: list[Part] = []
    for message in shown:
        parts.append(_message(message))
        if message.images:
            safe_html.draw(parts)
            parts = []
            pictures(message)
        parts += [decision(each) for each in decided if each.after == message.id]
    safe_html.draw(parts)


def _message(message: Message) -> Html:
    if message.call:
        return tag("div.message.tool", result(message))
    who = speaker(message)
    text: Part = message.text and safe_html.value(message.text)
    if message.role == "system":
        return tag("div.message", tag("details", tag("summary", who), text))
    calls = (
        tag("details", tag("summary", t("Proposes {tool}", tool=c.name)), past_call(c.name, c.args))
        for c in message.calls
    )
    return tag(f"div.message.{message.role}", tag("p.who", who), text, calls)


def speaker(message: Message) -> str:
    if message.call:
        return t("Result of {tool}", tool=message.call.name)
    return {"user": t("User"), "agent": t("Agent")}.get(message.role, t("Instructions"))


def result(message: Message) -> Part:
    """Render a tool's result: what really ran, and what came of it."""
    assert message.call
    return [
        tag(f"p.who.{message.status}", what_happened(message)),
        (text := result_text(message)) and safe_html.value(text),
        past_call(message.call.name, message.call.args),
    ]


def result_text(result: Message) -> str:
    """Return a result's text, without what Signoff wrote there for the model."""
    if result.text == SUPERSEDED:
        return t("The user sent a new message instead.")
    return "" if result.unknown or result.status == "expired" else result.text


def what_happened(message: Message) -> str:
    tool = message.call.name if message.call else ""
    if message.unknown:
        return t("{tool} was cut off. Check whether it had its effect", tool=tool)
    ran = t("{tool} ran as edited", tool=tool) if message.edited else t("{tool} ran", tool=tool)
    if message.stopped and message.edited:
        tool = t("{tool}, as edited,", tool=tool)
    return {
        "ok": ran,
        "failed": t("{tool} did not succeed", tool=tool),
        "rejected": t("{tool} was rejected and did not run", tool=tool),
        "withdrawn": t("{tool} was withdrawn and did not run", tool=tool),
        "expired": t("{tool} expired unapproved and did not run", tool=tool),
        "responded": t("A person answered in place of {tool}", tool=tool),
        "replaced": t("A person replaced the result of {tool}", tool=tool),
        "answer": t("Answer"),
    }[message.status]


def pictures(message: Message) -> None:
    for encoded in message.images:
        try:
            data = base64.b64decode(encoded)
            Image.open(io.BytesIO(data), formats=["PNG", "JPEG", "WEBP", "GIF"]).verify()
            st.image(data, width=420)
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
            st.caption(t("A picture that cannot be shown."))


def decision(made: Decided) -> Part:
    named = all(act.action and act.action in made.account for act in made.acts)
    about = f" ({one_line(made.title, 80)})" if made.title and not named else ""
    failed = [" ", t("The run then failed.")] if made.failed else None
    return [tag("p.decided", translated(made.account), about, failed), map(_content, made.acts)]


def _content(act: Act) -> Html | None:
    if act.content is None or act.deed == "expire":
        return None
    who = ", ".join(act.by)
    label = t("What {who} changed", who=who)
    if act.deed == "respond":
        label = t("What {who} answered", who=who)
    elif act.deed in ("reject", "withdraw"):
        label = t("The reason that {who} gave", who=who)
    content = act.content
    shown = (
        safe_html.fields(content)
        if content and isinstance(content, dict)
        else safe_html.value(content)
    )
    return tag("details", tag("summary", label, act.action and f" ({act.action})"), shown)


def _demo_notice(thread: Thread) -> Part:
    words = t(
        "Demo model: fixed rules chose these calls, and the tools are real. "
        "Set an API key in .env to use a language model."
    )
    return tag("p.quiet", words) if any(m.model == "demo" for m in thread.messages) else None


@dataclass
class _Live:
    """The run that this tab is watching."""

    run: Run | None = None
    said: dict[str, Message] = field(default_factory=dict)
    listening: Future[None] | None = None


@st.fragment(run_every=0.3)
def _follow(run: Run, drawn: set[str], acts: Sequence[Act]) -> None:
    live = session.per_tab(_Live)
    if live.run != run or not live.listening:
        if live.listening:
            live.listening.cancel()
        live.run, live.said = run, {}
        live.listening = in_background(_listen(session.desk().desk, run, live.said))
    elif live.listening.done() and not live.listening.exception():
        live.listening = None
        session.per_tab(ThreadCache).forget(run.thread_id)
        st.rerun()
    messages(as_decided((each for each in list(live.said.values()) if each.id not in drawn), acts))
    safe_html.draw(tag("p.working", t("The agent is working…"), role="status"))


async def _listen(desk: Desk, run: Run, said: dict[str, Message]) -> None:
    async for event in desk.stream(run):
        if isinstance(event, Token):
            so_far = said[event.message_id].text if event.message_id in said else ""
            event = Message(event.message_id, "agent", so_far + event.text)
        said[event.id] = event
