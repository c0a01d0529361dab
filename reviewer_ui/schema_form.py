"""Fields for the properties of a JSON Schema."""

import functools
from collections.abc import Callable
from typing import Any

import streamlit as st

from reviewer_ui import literal
from signoff.reviews.arguments import check_schema, typed_as
from signoff.text import as_text

Json = dict[str, Any]


def draw(schema: Json, key: str) -> Callable[[], Json]:
    """Returns a function that reads the fields and checks them. Empty ones are left out."""
    properties = schema.get("properties") or {}
    readers = {name: _field(name, each, f"{key}-{name}") for name, each in properties.items()}

    def read() -> Json:
        values = {name: value for name, each in readers.items() if (value := each()) is not None}
        check_schema(values, schema, str(schema.get("title", "")))
        return values

    return read


def _field(name: str, declared: Json, key: str) -> Callable[[], Any]:
    label, default = literal.label(name), declared.get("default")
    value = functools.partial(st.session_state.get, key)
    if options := declared.get("enum"):
        index = options.index(default) if default in options else None
        st.selectbox(label, options, index, format_func=as_text, key=key)
        read: Callable[[], Any] = value
    elif declared.get("type") == "boolean":
        st.checkbox(label, bool(default), key=key)
        read = value
    else:
        st.text_input(label, "" if default is None else as_text(default), key=key)

        def read() -> Any:
            return typed_as(declared, default, name, text) if (text := value()) else None

    if declared.get("description"):
        literal.text(declared["description"], "quiet")
    return read
