"""Sentences that keep their template and values, so that a client can put them in its language."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, Self

_JOINED, MOMENT = "{parts}", "{moment}"


class Text(str):
    """An English sentence, with what it was made from. Any string operation gives a plain `str`."""

    template: str
    """The gettext msgid, which also serves as the sentence's code."""
    values: dict[str, Any]
    """JSON values, or other `Text`s."""

    def __new__(cls, english: str, template: str, values: Mapping[str, Any]) -> Self:
        text = super().__new__(cls, english)
        text.template, text.values = template, dict(values)
        return text

    def __str__(self) -> str:
        return self  # so that `str(error)` is still a `Text`

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (super().__str__(), self.template, self.values)


def words(template: str, /, **values: Any) -> Text:
    """Format a translatable sentence, as in `words("{tool} has not run.", tool=name)`.

    The template must be a literal, to be extracted. A value that is not JSON, such as an error, is
    kept as its `str`.
    """
    values = _as_json(values)
    return Text(template.format(**values), template, values)


def plural(one: str, many: str, /, count: int, **values: Any) -> Text:
    """Like `words`, for a sentence whose form depends on `count`. Its template is `one`."""
    text = words(one if count == 1 else many, count=count, **values)
    return Text(text, one, text.values)


def stored(template: str, /, **values: str | int) -> Text:
    """Like `words`, for a sentence that will be kept as a plain string, as in a graph's state.

    The console knows it again by its template, whose fields must therefore have no format.
    """
    return words(template, **values)


def moment(at: datetime) -> Text:
    """Format a time, as in "at 14:02". The console puts it in the browser's time zone."""
    local = at.astimezone()
    today = local.date() == datetime.now().astimezone().date()
    english = f"at {local:%H:%M}" if today else f"on {local:%Y-%m-%d at %H:%M}"
    return Text(english, MOMENT, {"moment": at.isoformat()})


def joined(parts: Iterable[str], separator: str = " ") -> Text:
    """Join sentences or list items, keeping each translatable. Empty parts are left out."""
    kept = [part for part in parts if part]
    return Text(separator.join(kept), _JOINED, {"parts": kept, "separator": separator})


def parts_of(text: str) -> tuple[list[str], str] | None:
    """The parts and the separator that `joined` was given, if it made this text."""
    match text:
        case Text(values={"parts": list(parts), "separator": str(separator)}) if (
            text.template == _JOINED
        ):
            return list(map(str, parts)), separator
    return None


def dump(text: str) -> Any:
    """Convert a `Text` to JSON for `load`. A plain string stays as it is."""
    return _dump(text)


def load(wire: Any) -> str:
    """Rebuild a `Text` from `dump`'s JSON.

    The template is not filled in here, since it comes from outside.
    """
    loaded = _load(wire)
    return loaded if isinstance(loaded, str) else str(wire)


def _as_json(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _as_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_as_json, value))
    return value if isinstance(value, str | int | float | None) else str(value)


def _dump(value: Any) -> Any:
    match value:
        case Text():
            values = {name: _dump(each) for name, each in value.values.items()}
            return {"text": str.__str__(value), "template": value.template, "values": values}
        case dict():  # wrapped, so that a user's object cannot pose as a `Text`
            return {"object": {key: _dump(each) for key, each in value.items()}}
        case list():
            return list(map(_dump, value))
    return value


def _load(wire: Any) -> Any:
    match wire:
        case {"text": str(english), "template": str(template), "values": dict(values)}:
            return Text(english, template, {name: _load(each) for name, each in values.items()})
        case {"object": dict(items)}:
            return {key: _load(each) for key, each in items.items()}
        case list():
            return list(map(_load, wire))
    return wire
