"""A tool call: as it is proposed, with its consequences, and as it turned out."""

import base64
import io

import streamlit as st
from PIL import Image

from reviewer_ui import literal
from reviewer_ui.strings import t, translated
from signoff import Action
from signoff.desk import Thread
from signoff.reviews import Message, Preview
from signoff.text import as_text


def heading(action: Action, thread: Thread) -> None:
    literal.text(action.name, "title")
    if action.note:
        literal.text(action.note)
    for earlier in thread.rejections(action):
        assert earlier.call
        headline = t("An earlier call was rejected: {args}", args=as_text(earlier.call.args))
        if earlier.call.args == action.args:
            headline = t("This very call was rejected before.")
        literal.notice("warning", headline, earlier.text)


def body(action: Action) -> None:
    match list(action.args.items()):
        case [(name, str(sql))] if "sql" in f"{action.name} {name}".lower():
            literal.code(sql, "sql")
        case _:
            with st.container(gap="xsmall"):
                literal.fields(action.args)
    if action.preview:
        _preview(action.preview)


def _preview(preview: Preview) -> None:
    for warning in preview.warnings:
        literal.notice("warning", translated(warning))
    if preview.rows is None or not preview.tables or preview.kind == "SELECT" or preview.parts[1:]:
        literal.text(translated(preview.summary), "strong")
    else:
        facts = {"kind": preview.kind, "tables": ", ".join(preview.tables), "count": preview.rows}
        literal.text(t("{kind} on {tables}. Rows it would touch: {count:,}", **facts), "strong")
    if preview.sample:
        literal.table(preview.sample, preview.after)
        if (preview.rows or 0) > len(preview.sample) and not preview.parts[1:]:
            st.caption(t("{count} of them are shown.", count=len(preview.sample)))


def result(message: Message) -> None:
    assert message.call
    tool = message.call.name
    ran = t("{tool} ran as edited", tool=tool) if message.edited else t("{tool} ran", tool=tool)
    headline = {
        "ok": ran,
        "failed": t("{tool} did not succeed", tool=tool),
        "rejected": t("{tool} was rejected and did not run", tool=tool),
        "responded": t("A person answered in place of {tool}", tool=tool),
        "replaced": t("A person replaced the result of {tool}", tool=tool),
        "answer": t("Answer"),
    }[message.status]
    literal.notice("bad" if message.status == "failed" else "info", headline, message.text)
    with st.container(gap="xxsmall"):
        literal.fields(message.call.args)
    pictures(message)


def pictures(message: Message) -> None:
    for encoded in message.images:
        try:
            data = base64.b64decode(encoded)
            Image.open(io.BytesIO(data), formats=["PNG", "JPEG", "WEBP", "GIF"]).verify()
            st.image(data, width=420)
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
            st.caption(t("A picture that cannot be shown."))
