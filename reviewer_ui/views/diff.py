"""Render an edit: the old value above the new, with the difference marked in each."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from reviewer_ui import safe_html
from reviewer_ui.i18n import t
from reviewer_ui.safe_html import Html, Part, tag
from reviewer_ui.views import code
from signoff.reviews import conversation, diffs
from signoff.reviews.decisions import identical

_WORD = re.compile(r"[A-Za-z0-9]+|.", re.DOTALL)
_MOST_LINES = 8  # of two texts that are shown one above the other
_CONTEXT = 300
_NOTHING: Any = object()


def arguments(old: Mapping[str, Any], new: Mapping[str, Any]) -> Html:
    """Render a diff of the arguments.

    Unchanged ones show too, so all that will run is on screen.
    """
    return safe_html.fields(
        {name: values(old.get(name, _NOTHING), new.get(name, _NOTHING)) for name in {**old, **new}}
    )


def state(old: Mapping[str, Any], changes: Mapping[str, Any]) -> Html:
    shown: dict[str, Html] = {}
    for key, new in changes.items():
        if key == "messages" and conversation.is_conversation(old.get(key)):
            shown |= _messages(old[key], new)
        else:
            shown[key] = values(old.get(key, _NOTHING), new)
    return safe_html.fields(shown)


def _messages(old: list[dict[str, Any]], new: list[dict[str, Any]]) -> dict[str, Html]:
    before, after = ({message["id"]: message for message in side} for side in (old, new))
    shown = {}
    for number, key in enumerate(before | after, 1):
        was, now = before.get(key, _NOTHING), after.get(key, _NOTHING)
        if key not in before or key not in after or not identical(was, now):
            both = key in before and key in after
            if both and identical(_without_text(was), _without_text(now)):
                was, now = was["content"], now["content"]
            shown[t("Message {number}", number=number)] = values(was, now)
    if list(after) != [key for key in before | after if key in after]:
        numbers = {key: number for number, key in enumerate(before | after, 1)}
        shown[t("Order")] = values([numbers[k] for k in before], [numbers[k] for k in after])
    return shown


def _without_text(message: dict[str, Any]) -> dict[str, Any]:
    """Return a message without its text, for comparing the rest.

    A tool result is marked as edited first, since any edit of its text adds that mark.
    """
    marked = (
        conversation.with_marks(message, decision="edit") if "tool_call_id" in message else message
    )
    return marked | {"content": None}


def values(old: Any, new: Any) -> Html:
    sides = [side for side in (old, new) if side is not _NOTHING]
    if len(sides) == 2 and identical(old, new):
        return safe_html.value(new)
    all_text = all(isinstance(side, str) for side in sides)
    write = safe_html.pretty if all_text else safe_html.pretty_json  # whose quotes tell "3" from 3
    was, now = ("" if side is _NOTHING else write(side) for side in (old, new))
    if all_text and (was + now).count("\n") > _MOST_LINES and len(sides) == 2:
        return tag("div", code.diff(diffs.between(was, now)))
    parts = diffs.aligned_parts(_WORD.findall(was), _WORD.findall(now))
    stretches = [("".join(before), "".join(after)) for before, after in parts]
    return tag(
        "div.diff",
        None if old is _NOTHING else tag("div.old", _side(stretches, 0, "del")),
        None if new is _NOTHING else tag("div.new", _side(stretches, 1, "ins")),
    )


def _side(stretches: list[tuple[str, str]], side: int, marking: str) -> Iterator[Part]:
    if not any(pair[side] for pair in stretches):
        yield tag("span.quiet", t("(empty)"))
    for pair in stretches:
        text = pair[side]
        if pair[0] != pair[1]:
            yield text and [tag(marking, text[: safe_html.LONGEST]), safe_html.cut_notice(text)]
        elif (left_out := len(text) - 2 * _CONTEXT) > _CONTEXT:
            gap = tag("span.gap", t("{count:,} unchanged characters", count=left_out))
            yield [text[:_CONTEXT], gap, text[-_CONTEXT:]]
        else:
            yield text
