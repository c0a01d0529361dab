"""Typed fields for a JSON value: from its schema, or else from the value itself.

An untouched field returns the value that it was given, so that value keeps its type.
"""

import contextlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from typing import Any

import streamlit as st

from reviewer_ui import safe_html
from reviewer_ui.forms import schemas
from reviewer_ui.forms.schemas import Path
from reviewer_ui.i18n import t
from reviewer_ui.safe_html import tag
from signoff import Invalid
from signoff.reviews.arguments import parse_as_type, parse_json
from signoff.reviews.decisions import identical
from signoff.reviews.json_values import Json
from signoff.text import as_text, hidden, visible

Reader = Callable[[], Any]

ABSENT: Any = object()
_MOST_FIELDS, _MOST_ITEMS, _MAX_DEPTH = 50, 20, 4
_SAFE_INTEGER = 2**53 - 1  # a browser's numbers hold no more


class InvalidFields(Exception):
    """What was typed is not valid. `Fields.flaws` has the details."""


@dataclass
class Fields:
    """The fields for one JSON value. It outlives a rerun, to show each error beside its field."""

    key: str
    in_form: bool = True
    as_json: bool = False
    flaws: dict[Path, str] = field(default_factory=dict)
    carried: Any = ABSENT
    """What had been typed when the view was switched between fields and JSON."""
    _items: dict[Path, list[int]] = field(default_factory=dict)
    """For each list of objects, the numbers of the items that it has now. None is used twice."""
    _added: int = _MOST_ITEMS
    _left_empty: set[Path] = field(default_factory=set)
    """The required fields that the person has already been told are empty."""
    _places: dict[Path, Path] = field(default_factory=dict)
    """For each item of a list as it was last read, the path of its fields."""
    _switches: int = 0
    _checked: bool = True
    _drawn: set[Path] = field(default_factory=set)
    _schema: Json = field(default_factory=dict)
    _read: Reader = lambda: ABSENT

    def draw(self, name: str, value: Any, schema: Json | None = None) -> None:
        value = value if self.carried is ABSENT else self.carried
        self._schema, self._drawn = schema or {}, set()
        if self.as_json:
            self._read = self._catch_invalid((), self._json("JSON", value, ()))
        else:
            self._read = self._field(name, self._schema, value, ())
        self._show_flaw(())

    def read(self, *, checked: bool = True, began: Json | None = None) -> Any:
        """Return the value that is entered, or raise `InvalidFields`. `checked` applies the schema.

        With `began`, the keys that still have their value from there are not checked.
        """
        self.flaws, self._checked = {}, checked
        value = self._read()
        if value is ABSENT:
            value = self._empty_value((), schemas.resolved(self._schema, self._schema))
        if checked:
            if value is ABSENT:
                self.flaws.setdefault((), t("Fill this in."))
            for path, words in (
                schemas.validation_errors(value, self._schema) if () not in self.flaws else ()
            ):
                if (
                    began
                    and path
                    and path[0] in began
                    and identical(value[path[0]], began[str(path[0])])
                ):
                    continue
                path = self._field_path(path)
                place = next(
                    path[:n] for n in range(len(path), -1, -1) if not n or path[:n] in self._drawn
                )
                within = ".".join(map(str, path[len(place) :]))
                self.flaws.setdefault(place, f"{within}: {words}" if within else words)
        if self.flaws:
            raise InvalidFields
        return value

    def switch(self) -> None:
        """Switch between fields and JSON, carrying over what is typed."""
        self.carried = self.read(checked=False)
        self.as_json, self._switches, self._items = not self.as_json, self._switches + 1, {}

    def _field_path(self, path: Path) -> Path:
        """Map a path in the value to the path of its field.

        An item moves up when one before it is removed, and its fields keep their path.
        """
        drawn: Path = ()
        for part in path:
            drawn = self._places.get((*drawn, part), (*drawn, part))
        return drawn

    def _empty_value(self, path: Path, declared: Json) -> Any:
        """Return the empty value for an untouched required field, or `ABSENT` if none is valid.

        The first time, it also records an error that asks the person to confirm.
        """
        nothing = schemas.empty(declared)
        if (
            nothing is None
            or not self._checked
            or any(schemas.validation_errors(nothing, declared))
        ):
            return ABSENT
        if path not in self._left_empty:
            self._left_empty.add(path)
            self.flaws[path] = t("Fill this in, or send again to leave it empty.")
        return nothing

    def _field(self, name: str, declared: Json, value: Any, path: Path) -> Reader:
        name = schemas.title(name, declared) if path else name
        declared = schemas.resolved(declared, self._schema)
        names = schemas.properties(declared, value)
        if names and len(names) <= _MOST_FIELDS and len(path) < _MAX_DEPTH:
            return self._object(name, declared, names, value, path)
        if self._is_list_of_objects(declared, value) and len(path) < _MAX_DEPTH - 1:
            read = self._list(name, declared, value, path)
        else:
            read = self._single_field(safe_html.label(name), declared, value, path)
        if isinstance(about := declared.get("description"), str):
            safe_html.draw(tag("div.quiet", safe_html.value(about)))
        return self._catch_invalid(path, read)

    def _object(self, name: str, declared: Json, names: Json, value: Any, path: Path) -> Reader:
        given, readers = value if isinstance(value, dict) else {}, {}
        with st.container(border=bool(path), gap="xsmall"):
            if path:
                safe_html.draw(tag("p.who", name))
            for inner, schema in names.items():
                with st.container(gap="xxsmall"):
                    where = (*path, inner)
                    readers[inner] = self._field(inner, schema, given.get(inner, ABSENT), where)
                    self._drawn.add(where)
                    self._show_flaw(where)

        def read() -> Any:
            found = {key: item for key, each in readers.items() if (item := each()) is not ABSENT}
            for key in schemas.required(declared) if found or not path else ():
                own = schemas.resolved(names.get(key), self._schema)
                if (
                    key not in found
                    and (nothing := self._empty_value((*path, key), own)) is not ABSENT
                ):
                    found[key] = nothing
            ordered = {key: found[key] for key in given | found if key in found}
            return ordered if ordered or not path or isinstance(value, dict) else value

        return read

    def _item(self, declared: Json) -> Json:
        return schemas.resolved(declared.get("items"), self._schema)

    def _is_list_of_objects(self, declared: Json, value: Any) -> bool:
        if not isinstance(value, list):
            return (value is ABSENT or value is None) and "properties" in self._item(declared)
        objects = len(value) <= _MOST_ITEMS and all(isinstance(i, dict) and i for i in value)
        return objects and bool(value or "properties" in self._item(declared))

    def _list(self, name: str, declared: Json, value: Any, path: Path) -> Reader:
        given, item = value if isinstance(value, list) else [], self._item(declared)
        if "properties" not in item:  # a new one has the fields of the first
            item = {
                "properties": {
                    key: schemas.infer_from_value(each) for key, each in given[0].items()
                }
            }
        item = {key: each for key, each in item.items() if key != "title"}
        numbers, readers = self._items.setdefault(path, list(range(len(given)))), {}
        safe_html.draw(tag("p.who", name))
        for place, number in enumerate(numbers, 1):
            where, start = (
                (*path, number),
                given[number:][:1] or [schemas.defaults(item, self._schema)],
            )
            readers[number] = self._field(f"{name} {place}", item, start[0], where)
            self._drawn.add(where)
            self._show_flaw(where)
            remove = t("Remove {what}", what=safe_html.label(f"{name} {place}"))
            self._button(remove, where, partial(_remove, numbers, number))
        added = self._added

        def add() -> None:
            if self._added == added:  # a busy Streamlit can deliver one click twice
                self._added += 1
                numbers.append(added)

        self._button(t("Add to {what}", what=safe_html.label(name)), path, add)

        def read() -> Any:
            self._places |= {(*path, place): (*path, n) for place, n in enumerate(numbers)}
            items = [readers[number]() for number in numbers if number in readers]
            return items if items or given else value

        return read

    def _button(self, label: str, path: Path, act: Callable[[], object]) -> None:
        key = f"item-{self._key(path)}"
        button: Any = st.form_submit_button if self.in_form else st.button
        button(label, key=key, on_click=act, size="small")

    def _single_field(self, label: str, declared: Json, value: Any, path: Path) -> Reader:
        kind = schemas.kind(declared, value)
        blank = value is ABSENT or value is None
        if choices := schemas.choices(declared, kind):
            return self._choice(label, choices, value, path)
        if kind in ("integer", "number") and (blank or _fits_a_browser(value)):
            return self._number(label, value, path, kind)
        if kind == "array" and (several := schemas.choices(self._item(declared), "")):
            listed = [choice for choice, _ in several]
            if blank or (isinstance(value, list) and all(each in listed for each in value)):
                return self._multiselect(label, several, value, path)
        if declared.get("format") == "date" and (blank or _as_date(value)):
            return self._date(label, value, path)
        if kind == "array" and schemas.is_lines(declared, value):
            label = t("{name} (one on each line)", name=label)
            lines = self._text(label, "" if blank else "\n".join(value), path, tall=True)
            return lambda: (
                value
                if (text := lines()) is None
                else [line.strip() for line in text.split("\n") if line.strip()]
            )
        if kind in ("array", "object"):
            return self._json(f"{label} (JSON)", value, path)
        shown = "" if blank else as_text(value)
        box = self._text(label, shown, path, tall="\n" in shown or len(shown) > 80 or not path)
        return lambda: (
            value
            if (text := box()) is None
            else parse_as_type(declared, None if blank else value, "", text)
        )

    def _number(self, label: str, value: Any, path: Path, kind: str) -> Reader:
        # Never as an integer field, which would silently make 2 of 2.7.
        start = float(value) if _fits_a_browser(value) else None
        typed = self._widget(st.number_input, path, label, value=start, step=1.0, format="%s")

        def read() -> Any:
            # An emptied field reads as null. The schema decides whether that is valid.
            if (number := typed()) == start or number is None:
                return value if number == start else None
            if not _fits_a_browser(number):
                self.flaws[path] = t("This number is too large for a field. Use JSON.")
            whole = number == int(number) and (kind == "integer" or type(value) is not float)
            return int(number) if whole else number

        return read

    def _choice(self, label: str, choices: list[tuple[Any, str]], value: Any, path: Path) -> Reader:
        written = [json.dumps(choice) for choice, _ in choices]
        if value is not ABSENT and json.dumps(value) not in written:
            choices, written = [(value, ""), *choices], [json.dumps(value), *written]
        picked = self._widget(
            st.selectbox,
            path,
            label,
            options=range(len(choices)),
            index=None if value is ABSENT else written.index(json.dumps(value)),
            format_func=[_choice_label(*each) for each in choices].__getitem__,
            placeholder=t("Choose"),
        )
        return lambda: ABSENT if picked() is None else choices[picked()][0]

    def _multiselect(
        self, label: str, choices: list[tuple[Any, str]], value: Any, path: Path
    ) -> Reader:
        listed, key = [choice for choice, _ in choices], self._key(path)
        start = list(dict.fromkeys(map(listed.index, value))) if isinstance(value, list) else []
        names = [_choice_label(*each) for each in choices].__getitem__
        options: Any = {"placeholder": t("Choose"), "persist_state": "session"}
        st.multiselect(label, range(len(listed)), start, names, key, **options)
        return lambda: (
            value if (now := st.session_state[key]) == start else [listed[n] for n in now]
        )

    def _date(self, label: str, value: Any, path: Path) -> Reader:
        start, reach = _as_date(value), {"min_value": date(1000, 1, 1), "max_value": date.max}
        picked = self._widget(st.date_input, path, label, value=start, format="YYYY-MM-DD", **reach)
        return lambda: value if picked() == start else picked() and picked().isoformat()

    def _json(self, label: str, value: Any, path: Path) -> Reader:
        box = self._text(
            label, "" if value is ABSENT else safe_html.pretty_json(value), path, tall=True
        )
        return lambda: value if (text := box()) is None else parse_json(text, "")

    def _text(self, label: str, text: str, path: Path, *, tall: bool) -> Callable[[], str | None]:
        return text_box(label, text, self._key(path), tall=tall)

    def _widget(self, widget: Any, path: Path, label: str, **options: Any) -> Reader:
        key = self._key(path)
        persistent_widget(widget, label, key, **options)
        return lambda: st.session_state[key]

    def _key(self, path: Path) -> str:
        return f"{self.key}-{self._switches}-{json.dumps(path).encode().hex()}"

    def _catch_invalid(self, path: Path, read: Reader) -> Reader:
        def guarded() -> Any:
            try:
                return read()
            except Invalid as error:
                self.flaws[path] = schemas.json_error_message(error)
                return ABSENT

        return guarded

    def _show_flaw(self, path: Path) -> None:
        if path in self.flaws:
            safe_html.draw(tag("p.flaw", self.flaws[path], role="alert"))


def _remove(numbers: list[int], number: int) -> None:
    numbers[:] = [each for each in numbers if each != number]


def _choice_label(choice: Any, title: str) -> str:
    names = {"true": t("Yes"), "false": t("No"), "null": t("(none)")}
    return visible(title or names.get(json.dumps(choice)) or as_text(choice))


def _as_date(value: Any) -> date | None:
    with contextlib.suppress(ValueError, TypeError):
        return found if (found := date.fromisoformat(value)).year >= 1000 else None
    return None


def _fits_a_browser(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= _SAFE_INTEGER


def persistent_widget(widget: Any, label: str, key: str, **options: Any) -> None:
    """Draw a widget that still holds what was entered when it comes back on screen.

    Streamlit tells the browser a kept value only once, and a busy one can miss it. So that value
    becomes the default too, unless the default is None, by which the widget can be emptied.
    """
    default = "index" if "index" in options else "value"
    if options[default] is not None and st.session_state.get(key) is not None:
        options[default] = st.session_state[key]
    widget(label, key=key, persist_state="session", **options)


def text_box(label: str, text: str, key: str, *, tall: bool = True) -> Callable[[], str | None]:
    """Draw a text box, and return a function that gives what was typed, or None if unchanged.

    Hidden characters show as marks.
    """
    if len(text) > safe_html.LONGEST:
        words = t("Too long to edit here ({count:,} characters).", count=len(text))
        st.text_input(label, placeholder=words, key=key, disabled=True)
        return lambda: None
    shown, marks = visible(text), hidden(text)
    if tall:
        persistent_widget(st.text_area, label, key, value=shown, height="content")
    else:
        persistent_widget(st.text_input, label, key, value=shown, autocomplete="off")

    def read() -> str | None:
        typed = str(st.session_state[key])
        if typed == shown:
            return None
        for char, mark in marks.items():
            typed = typed.replace(mark, char)
        return typed

    return read
