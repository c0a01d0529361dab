"""Previews for deepagents' `write_file` and `edit_file`: the diff against the file as it is."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import TypeAdapter

from signoff.middleware.previews import PreviewFunction
from signoff.reviews import Preview, diffs
from signoff.reviews.json_values import Json
from signoff.translatable import stored

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_FLAG = TypeAdapter(bool)
_MAX_BYTES = 2_000_000


def file_previews(backend: Any) -> dict[str, PreviewFunction]:
    """Return the file tools' previews for `Signoff(previews=…)`. Give it the agent's backend."""
    return {
        "write_file": partial(_preview, backend, _preview_write),
        "edit_file": partial(_preview, backend, _preview_edit),
    }


def _preview(
    backend: Any, change: Callable[[str, str | None, Json], Preview], args: Json
) -> Preview:
    from deepagents.backends.utils import validate_path

    (file,) = backend.download_files([path := validate_path(args["file_path"])])
    if file.error == "file_not_found":
        return replace(change(path, None, args), fingerprints=("absent",))
    if file.error:
        return Preview.unavailable(stored("the file cannot be read."), fingerprints=("unread",))
    marks = (hashlib.sha256(file.content).hexdigest(),)
    old = file.content.decode(errors="surrogateescape")
    if len(file.content) > _MAX_BYTES or re.search("[\0\udc80-\udcff]", old):
        why = stored("the file exists, and is over 2 MB or is not text in UTF-8.")
        return Preview.unavailable(why, fingerprints=marks)
    return replace(change(path, old, args), fingerprints=marks)


def _preview_write(path: str, old: str | None, args: Json) -> Preview:
    preview = _diff_preview(path, old, args["content"])
    if old is None:
        return preview
    count = len(_LINE.findall(old))
    replaces = stored("This replaces a file that exists. Its lines: {count}", count=count)
    return replace(preview, warnings=(str.__str__(replaces),))


def _preview_edit(path: str, old: str | None, args: Json) -> Preview:
    from deepagents.backends.utils import perform_string_replacement

    if old is None:
        return Preview.unavailable(stored("there is no such file, so the edit will fail."))
    # On a disk, deepagents makes every line end alike before it looks for the text.
    texts = old, args["old_string"], args["new_string"]
    before, sought, wanted = (re.sub("\r\n?", "\n", each) for each in texts)
    every = _FLAG.validate_python(args.get("replace_all", False))
    if isinstance(done := perform_string_replacement(before, sought, wanted, every), str):
        why = stored("the old text is missing from the file, or is there more than once.")
        return Preview.unavailable(why)
    ends = stored("The file's lines end in CR LF, and may all come to end in LF.")
    return replace(
        _diff_preview(path, before, done[0]), warnings=(str.__str__(ends),) * (before != old)
    )


def _diff_preview(path: str, old: str | None, new: str) -> Preview:
    lines = diffs.unified_hunks(_LINE.findall(old or ""), _LINE.findall(new))
    added, removed = (sum(line[0] == sign for line in lines) for sign in "+-")
    names = f"--- {'/dev/null' if old is None else path}\n+++ {path}\n" if lines else ""
    summary = stored("Lines added: {added}, removed: {removed}", added=added, removed=removed)
    ended = (
        each if each[-1] == "\n" else f"{each}\n\\ No newline at end of file\n" for each in lines
    )
    return Preview(
        str.__str__(summary),
        rows=added + removed,
        kind="CREATE" if old is None else "UPDATE",
        diff=names + "".join(ended).removesuffix("\n"),
    )
