"""Syntax highlighting, for both the console and the terminal."""

import contextlib
import functools
import time
from collections.abc import Iterator
from itertools import groupby, takewhile
from typing import Any

from pygments import lexers, token
from pygments.util import ClassNotFound

# Past either, the text stays plain. Some lexers are quadratic on text that is not their language.
_MAX_LENGTH, _MAX_SECONDS = 30_000, 0.5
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


def highlight(text: str, language: str = "", path: str = "") -> list[tuple[str, str]]:
    """Split code into `(kind, text)` pairs, which together are exactly the text.

    Most have an empty kind.
    """
    lexer = _lexer(language, path.rpartition("/")[2][-100:]) if len(text) <= _MAX_LENGTH else None
    tokens = lexer.get_tokens_unprocessed(text) if lexer else ()
    until = time.thread_time() + _MAX_SECONDS
    found = list(_merge_tokens(takewhile(lambda _: time.thread_time() < until, tokens)))
    return found if "".join(piece for _, piece in found) == text else [("", text)]


def _merge_tokens(tokens: Iterator[tuple[int, Any, str]]) -> Iterator[tuple[str, str]]:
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
