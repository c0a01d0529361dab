"""The console's words. The English is the key to `zh.toml`."""

import tomllib
from pathlib import Path
from typing import Any

import streamlit as st

LANGUAGES = {"en": "English", "zh": "简体中文"}
CHINESE: dict[str, str] = tomllib.loads(Path(__file__).with_name("zh.toml").read_text("utf-8"))
FROM_SERVER: Any = CHINESE.pop("server")


def language() -> str:
    """The one chosen in this tab, or else the browser's."""
    from_browser = "zh" if (st.context.locale or "").lower().startswith("zh") else "en"
    return str(st.session_state.get("language", from_browser))


def t(english: str, **values: object) -> str:
    return (CHINESE[english] if language() == "zh" else english).format(**values)


def translated(text: str) -> str:
    """Words from the server, in Chinese where they are among those that the bundled tools use."""
    return FROM_SERVER.get(text, text) if language() == "zh" else text
