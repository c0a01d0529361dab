"""Code cut into pieces by what each is, for a page and a terminal alike."""

import contextlib
import functools
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from pygments import lexers, token
from pygments.util import ClassNotFound

_LONGEST = 30_000
_KINDS = {
    token.Comment: "comment",
    token.Keyword: "keyword",
    token.Operator.Word: "keyword",
    token.Name.Tag: "keyword",
    token.String: "string",
    token.Generic.Inserted: "string",
    token.Number: "number",
    token.Generic.Deleted: "number",
}


def pieces(text: str, language: str = "", path: str = "") -> list[tuple[str, str]]:
    """Each with its kind, which is empty for most. Together they are exactly the text."""
    lexer = _lexer(language, path.rpartition("/")[2][-100:]) if len(text) <= _LONGEST else None
    found = list(_joined(lexer.get_tokens_unprocessed(text))) if lexer else []
    return found if "".join(piece for _, piece in found) == text else [("", text)]


def _joined(tokens: Iterator[tuple[int, Any, str]]) -> Iterator[tuple[str, str]]:
    def kind_of(found: tuple[int, Any, str]) -> str:
        return next((kind for of, kind in _KINDS.items() if found[1] in of), "")

    for kind, run in groupby(tokens, kind_of):
        yield kind, "".join(piece for *_, piece in run)


@functools.lru_cache(100)
def _lexer(language: str, file_name: str) -> Any:
    with contextlib.suppress(ClassNotFound):
        if language:
            return lexers.get_lexer_by_name(language)
        return lexers.get_lexer_for_filename(file_name) if file_name else None
    return None
