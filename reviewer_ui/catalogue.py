"""A language's translations, read from its gettext catalogue when they are first needed."""

import functools
import io
import re
from pathlib import Path
from string import Formatter

from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po
from babel.support import Translations

FOLDER = Path(__file__).with_name("locales")
STORED = "Also known by its pattern, in plain text."

_LONGEST_MATCHED = 1000  # a pattern with several fields takes more than linear time
_FIELDS = {"number": r"\d+", "count": r"[\d,]+", "kind": "[A-Z][A-Z, ]*"}


class Catalogue:
    def __init__(self, language: str) -> None:
        with (FOLDER / f"{language}.po").open("rb") as file:
            messages = read_po(file)
        write_mo(compiled := io.BytesIO(), messages)
        self._gettext = Translations(io.BytesIO(compiled.getvalue()))
        self._plurals = {each.id[0]: each.id[1] for each in messages if each.pluralizable}
        self._templates = {str(each.id) for each in messages if each.id and each.string}
        marked = (str(each.id) for each in messages if STORED in each.auto_comments)
        # The longest first: it says the most about a text that several fit.
        self._patterns = {each: _pattern(each) for each in sorted(marked, key=len, reverse=True)}

    def template(self, english: str, count: object = None) -> str | None:
        """Return the translation, in the plural form for `count`, or None if there is none."""
        if english in self._plurals and isinstance(count, int):
            return self._gettext.ngettext(english, self._plurals[english], count)
        return self._gettext.gettext(english) if english in self._templates else None

    def recognise(self, plain: str) -> tuple[str, dict[str, str]] | None:
        """Find the template and values of one of our sentences that arrived as a plain string."""
        # Only a whole sentence: a table may well have the same name as a button.
        if plain in self._templates and plain.endswith(".") and "{" not in plain:
            return plain, {}
        for template, pattern in self._patterns.items() if len(plain) <= _LONGEST_MATCHED else ():
            if match := pattern.fullmatch(plain):
                return template, match.groupdict()
        return None


@functools.cache
def for_language(language: str) -> Catalogue:
    return Catalogue(language)


def _pattern(template: str) -> re.Pattern[str]:
    return re.compile(
        "".join(
            re.escape(text) + (f"(?P<{name}>{_FIELDS.get(name, '.+?')})" if name else "")
            for text, name, _, _ in Formatter().parse(template)
        )
    )
