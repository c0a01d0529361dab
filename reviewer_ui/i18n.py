"""Translate and format texts and times for the tab's language. English is the gettext msgid."""

import contextlib
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

import streamlit as st
from babel.dates import format_date, format_time
from babel.units import format_unit

from reviewer_ui import catalogue
from signoff.reviews.decided import verb_of
from signoff.text import measure
from signoff.translatable import MOMENT, Text, parts_of, words

LANGUAGES = {"en": "English", "zh": "简体中文"}
_SEPARATORS = {"zh": {" ": "", ", ": "、"}}


def language() -> str:
    return str(st.session_state.get("language", "en"))


def t(english: str, /, **values: object) -> str:
    """Translate an English template, and fill in its values."""
    return translated(words(english, **values))


def translated(text: str) -> str:
    """Translate a `Text`. Of plain strings, only Signoff's own sentences are translated."""
    if not isinstance(text, Text):
        return text if language() == "en" else "\n".join(map(_translate_plain, text.split("\n")))
    if joined := parts_of(text):
        parts, separator = joined
        between = _SEPARATORS.get(language(), {}).get(separator, _translate_value(separator))
        return between.join(map(_translate_value, parts))
    # A server of another version may give a template other values.
    with contextlib.suppress(LookupError, ValueError, TypeError):
        if text.template == MOMENT:
            return _format_moment(datetime.fromisoformat(text.values["moment"]))
        values = {name: _translate_value(value) for name, value in text.values.items()}
        if language() == "en":
            return _with_times(text, values)
        if template := catalogue.for_language(language()).template(
            text.template, values.get("count")
        ):
            return template.format(**values)
    return str.__str__(text)


def _translate_value(value: Any) -> Any:
    """Translate a value only if it is a `Text`. A plain one is from a user, a model or a tool."""
    return translated(value) if isinstance(value, Text) else value


def _with_times(english: Text, values: Mapping[str, Any]) -> str:
    """Put local times into an English text.

    The template is not filled in again, since it may come from outside.
    """
    text = str.__str__(english)
    for name, value in english.values.items():
        if isinstance(value, Text):
            text = text.replace(value, values[name], 1)
    return text


def _translate_plain(plain: str) -> str:
    known = catalogue.for_language(language())
    if not (found := known.recognise(plain)):
        return plain
    english, values = found
    return (known.template(english) or english).format(
        **{name: _translate_plain(value) for name, value in values.items()}
    )


def verb(types: tuple[str, ...]) -> str:
    """What was done to a review, from the types of its decisions."""
    return translated(verb_of(types))


def format_clock_time(moment: datetime, *, exact: bool = False) -> str:
    """Format a time in the browser's time zone, with the date unless it is today's."""
    local = moment.astimezone(zone())
    if exact:
        return f"{_date(local)} {_time(local, 'HH:mm:ss')} {local.tzname()}"
    return _time(local) if _is_today(local) else f"{_date(local)} {_time(local)}"


def _format_moment(moment: datetime) -> str:
    if _is_today(local := moment.astimezone(zone())):
        return t("at {time}", time=_time(local))
    return t("on {date} at {time}", date=_date(local), time=_time(local))


def _date(local: datetime) -> str:
    return format_date(local, locale=language())


def _time(local: datetime, pattern: str = "HH:mm") -> str:
    return format_time(local.time(), pattern, locale=language())


def _is_today(local: datetime) -> bool:
    return local.date() == datetime.now(local.tzinfo).date()


def zone() -> tzinfo:
    with contextlib.suppress(KeyError, ValueError, OSError):
        return ZoneInfo(st.context.timezone or "")
    return timezone(-timedelta(minutes=st.context.timezone_offset or 0))


def format_time_since(since: datetime) -> str:
    """Format how long ago a moment was."""
    seconds = (datetime.now(UTC) - since).total_seconds()
    return t("just now") if seconds < 60 else format_duration(seconds, coarse=True)


def format_time_left(deadline: datetime) -> str:
    """Format the time that is left until a deadline."""
    seconds = (deadline - datetime.now(UTC)).total_seconds()
    if seconds <= 0:
        return t("Expired")
    return (
        t("Under a minute left")
        if seconds < 60
        else t("{time} left", time=format_duration(seconds, coarse=True))
    )


def format_duration(seconds: float, *, coarse: bool = False) -> str:
    """Format a duration. With `coarse`, less than a minute shows as one."""
    count, unit = measure(seconds)
    if unit == "second" and coarse:
        count, unit = 1, "minute"
    return format_unit(count, f"duration-{unit}", "short", locale=language())
