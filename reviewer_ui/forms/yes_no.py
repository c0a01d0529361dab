"""Answering a question that has no schema: with yes, with no, or with a text.

Such a question is often a gate, `if interrupt("Transfer?")`, which the text "no" would pass.
"""

import functools
import json
from collections.abc import Callable, Sequence

from reviewer_ui import safe_html
from reviewer_ui.forms.drafts import Draft
from reviewer_ui.i18n import t
from reviewer_ui.safe_html import notice, tag
from signoff import Respond
from signoff.reviews import Decision
from signoff.reviews.arguments import yes_or_no

Send = Callable[[Sequence[Decision]], None]


def is_offered(draft: Draft) -> bool:
    review = draft.review
    plain = review.kind == "question" and not review.schema
    return plain and draft.chosen.get(0) == "respond" and not draft.fields("answer-0").as_json


def buttons(draft: Draft, send: Send, barred: str | None) -> None:
    def answer(value: bool) -> None:
        typed = draft.fields("answer-0").read(checked=False)
        if isinstance(typed, str) and typed.strip() and yes_or_no(typed) is not value:
            draft.either = value, typed
        else:
            send([Respond(value)])

    for value in (True, False):
        draft.button(_label(value), f"value-{value}", functools.partial(answer, value), barred)


def send_or_ask(draft: Draft, text: str, send: Send) -> None:
    """Send the text or, if it reads as a yes or a no, ask which of the two is meant."""
    if (value := yes_or_no(text)) is None:
        send([Respond(text)])
    else:
        draft.either = value, text


def draw_choice(value: bool, text: str) -> None:
    why = t("Code that tests the answer takes any text for yes, even the text “no”.")
    sides = {_label(value): value, t("The text"): safe_html.value(safe_html.pretty_json(text))}
    safe_html.draw(
        notice("warning", t("Which answer should go?"), tag("p", why)), safe_html.fields(sides)
    )


def choice_buttons(draft: Draft, value: bool, text: str, send: Send) -> None:
    """Draw the buttons that choose between the boolean and the text. Neither has a shortcut."""
    draft.button(_label(value), "value-chosen", lambda: send([Respond(value)]), type="primary")
    draft.button(t("Send the text"), "value-text", lambda: send([Respond(text)]))
    draft.back_button()


def _label(value: bool) -> str:
    return f"{t('Yes') if value else t('No')} ({json.dumps(value)})"
