"""The unsent state of each review's decision form, in one tab."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import streamlit as st

from reviewer_ui.forms.fields import Fields, InvalidFields
from reviewer_ui.i18n import t
from signoff import Review, SignoffError
from signoff.reviews import Decision, DecisionType

_MAX_DRAFTS = 100
_DECIDING_ROLES = ("approve", "send-", "save", "value-")


@dataclass
class Draft:
    """What a person has chosen and typed for one review, and not yet sent."""

    review: Review
    chosen: dict[int, DecisionType] = field(default_factory=dict)
    """The type of decision that is chosen for each action, by its position."""
    reject_all: bool = False
    editing_state: bool = False
    granting: bool = False
    """Whether the person is choosing for how long to approve ahead."""
    checked: list[Decision] | None = None
    """Edits whose diff is on the screen. These are sent, not what is in the fields."""
    either: tuple[bool, str] | None = None
    """A yes or no and a text, of which the person is choosing one as the answer."""
    error: SignoffError | None = None
    saved: bool = False
    """Whether the review resulted from an edit that was saved in this tab."""
    locked: bool = False
    """Whether the form is disabled, because the review no longer waits."""
    state: dict[str, Any] | None = None
    """The values that the state editor began with."""
    state_schema: dict[str, Any] | None = None
    changes: dict[str, Any] = field(default_factory=dict)
    messages_shown: int = 0
    barred: dict[str, None] = field(default_factory=dict)
    """The reasons for the buttons that have been drawn disabled."""
    _fields: dict[str, Fields] = field(default_factory=dict)
    _buttons: set[str] = field(default_factory=set)
    _presses: int = 0

    @property
    def untouched(self) -> bool:
        return not (self.chosen or self.reject_all or self.editing_state or self.granting)

    def fields(self, name: str) -> Fields:
        return self._fields.setdefault(name, Fields(self.key(f"field-{name}")))

    def key(self, name: str) -> str:
        """Make a widget key. It holds the review's id, so a click reaches only that review."""
        return f"{name}--{self.review.id}"

    def unmark(self, position: int) -> None:
        self.chosen.pop(position, None)

    def back(self) -> None:
        if self.checked is not None or self.either or self.granting:
            self.checked, self.either, self.granting = None, None, False
        else:
            self.chosen, self.reject_all, self.editing_state = {}, False, False

    def button(
        self,
        label: str,
        role: str,
        act: Callable[[], None],
        barred: str | None = None,
        **options: object,
    ) -> None:
        """Draw a submit button that calls `act`, and keep any `SignoffError` in `error`.

        `role` begins the key, by which the style sheet and the shortcuts know the button. `barred`
        disables it, and says why this person may not press it.
        """
        key, presses = self.key(role), self._presses
        self._buttons.add(key)

        def pressed() -> None:
            # Ignore a press with or after another button: it would send what that one changed.
            others = any(st.session_state.get(other) for other in self._buttons - {key})
            if role.startswith(_DECIDING_ROLES) and (others or presses != self._presses):
                return
            self.error, self._presses = None, self._presses + 1
            try:
                act()
            except InvalidFields:
                pass
            except SignoffError as error:
                self.error = error

        given: dict[str, Any] = {"disabled": self.locked, **options}
        if barred:
            given |= {"disabled": True, "help": barred}
            self.barred[barred] = None
        st.form_submit_button(label, key=key, on_click=pressed, **given)

    def back_button(self) -> None:
        self.button(t("Back"), "back", self.back, disabled=False)

    def keep_button(self) -> None:
        """Draw a hidden button that the browser presses on leaving the form, to keep its text."""
        st.form_submit_button("keep", key=self.key("keep"))

    def json_button(self, name: str) -> None:
        fields = self.fields(name)
        label = t("Use fields") if fields.as_json else t("Use JSON")
        self.button(label, f"json-{name}", fields.switch, type="tertiary", size="small")


@dataclass
class Drafts:
    by_id: dict[str, Draft] = field(default_factory=dict)
    on_screen: str | None = None
    """The id of the only review that a click may decide."""

    def of(self, review: Review) -> Draft:
        """Get or create the review's draft, and drop the least recently used beyond the limit."""
        draft = self.by_id[review.id] = self.by_id.pop(review.id, Draft(review))
        draft.review = review  # the same id, though its thread may have been read again
        for old in list(self.by_id)[:-_MAX_DRAFTS]:
            del self.by_id[old]
            for key in [key for key in st.session_state if f"--{old}-" in f"{key}-"]:
                del st.session_state[key]
        return draft
