"""The console's words and times. The English is the key to `zh.toml`."""

import contextlib
import tomllib
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import streamlit as st

from signoff.text import measure

LANGUAGES = {"en": "English", "zh": "简体中文"}
CHINESE: dict[str, str] = tomllib.loads(Path(__file__).with_name("zh.toml").read_text("utf-8"))
FROM_SERVER: Any = CHINESE.pop("server")


def language() -> str:
    return str(st.session_state.get("language", "en"))


def t(english: str, **values: object) -> str:
    return (CHINESE[english] if language() == "zh" else english).format(**values)


def translated(text: str) -> str:
    """Words from the server, in Chinese where they are among those that the bundled tools use."""
    return FROM_SERVER.get(text, text) if language() == "zh" else text


def verb(types: tuple[str, ...]) -> str:
    """What was done to a review, from the types of its decisions."""
    done = {
        "approve": t("approved"),
        "edit": t("edited"),
        "reject": t("rejected"),
        "respond": t("answered"),
    }
    return done.get(types[0] if len(set(types)) == 1 else "", t("decided"))


def clock(moment: datetime, *, exact: bool = False) -> str:
    """In the browser's time zone, with the date unless it is today's."""
    local = moment.astimezone(zone())
    if exact:
        return f"{local:%Y-%m-%d %H:%M:%S %Z}"
    today = local.date() == datetime.now(local.tzinfo).date()
    return f"{local:%H:%M}" if today else f"{local:%Y-%m-%d %H:%M}"


def zone() -> tzinfo:
    with contextlib.suppress(KeyError, ValueError, OSError):
        return ZoneInfo(st.context.timezone or "")
    return timezone(-timedelta(minutes=st.context.timezone_offset or 0))


def waited(since: datetime) -> str:
    seconds = (datetime.now(UTC) - since).total_seconds()
    return t("just now") if seconds < 60 else span(seconds, coarse=True)


def left(deadline: datetime) -> str:
    seconds = (deadline - datetime.now(UTC)).total_seconds()
    return (
        t("{time} left", time=span(max(60, seconds), coarse=True)) if seconds > 0 else t("Expired")
    )


def span(seconds: float, *, coarse: bool = False) -> str:
    count, unit = measure(seconds)
    if unit == "second" and coarse:
        count, unit = 1, "minute"
    return {
        "second": t("{count} s", count=count),
        "minute": t("{count} min", count=count),
        "hour": t("{count} h", count=count),
        "day": t("{count} days", count=count),
    }[unit]
