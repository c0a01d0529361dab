"""A `[[webhook]]` of the configuration."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Annotated, Any

from signoff.errors import Invalid
from signoff.reviews.events import EVENT_TYPES
from signoff.reviews.json_values import digest
from signoff.rules import value_parsers
from signoff.text import folded, one_line


def _patterns(value: Any) -> tuple[str, ...]:
    given = tuple(map(folded, value_parsers.addresses(value)))
    for pattern in given or [""]:
        if not any(fnmatchcase(each, pattern) for each in EVENT_TYPES):
            raise Invalid(
                f"has {one_line(pattern, 40)!r}, which is no type of event. Write a list such as "
                '["review.*", "run.failed"].'
            )
    return given


def _secrets(value: Any) -> tuple[str, ...]:
    return value_parsers.addresses(value or "")


@dataclass(frozen=True)
class Webhook:
    url: value_parsers.Text = field(repr=False)
    secret: Annotated[tuple[str, ...], value_parsers.parsed_with(_secrets)] = field(repr=False)
    """The signing secrets. There are several while one replaces another."""
    events: Annotated[tuple[str, ...], value_parsers.parsed_with(_patterns)] = ("*",)

    @property
    def id(self) -> str:
        return digest(self.url)[:32]

    @property
    def types(self) -> list[str]:
        return [each for each in EVENT_TYPES if any(fnmatchcase(each, p) for p in self.events)]
