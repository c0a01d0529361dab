"""How a call is best shown, by the shape of its arguments. Each client draws these its own way."""

import re
from dataclasses import dataclass
from typing import Any

from signoff.reviews.json_values import Json

_PATHS = ("file_path", "path", "filename", "file_name", "file", "filepath", "target_file")
_CONTENTS = ("content", "contents", "file_text", "text", "code", "source")
_COMMANDS = ("command", "commands", "cmd", "script")
_MAIL_BODIES = ("body", "content", "text", "message")


@dataclass(frozen=True)
class Replacement:
    old: str
    new: str
    rest: Json


@dataclass(frozen=True)
class TextChange:
    """Old texts, each with the new one that is to take its place."""

    rest: Json
    """In each layout, the arguments that it does not show itself."""
    replacements: tuple[Replacement, ...]
    path: str


@dataclass(frozen=True)
class Code:
    rest: Json
    text: str
    language: str = ""
    path: str = ""
    """The file's path, where `text` is a file's whole content."""


@dataclass(frozen=True)
class Mail:
    rest: Json
    body: str


def layout_of(tool: str, args: Json) -> TextChange | Code | Mail | None:
    """Choose how to show a call. None for arguments that are only to be listed."""
    texts = {name: value for name, value in args.items() if isinstance(value, str)}
    path = next((texts[name] for name in _PATHS if name in texts), "")

    def besides(name: str) -> Json:
        return {key: value for key, value in args.items() if key != name}

    if one := _replacement(args):
        return TextChange(one.rest, (Replacement(one.old, one.new, {}),), path)
    for name, value in args.items():
        if isinstance(value, list) and value and all(found := list(map(_replacement, value))):
            return TextChange(besides(name), tuple(filter(None, found)), path)
    for name, text in texts.items():
        if name in _MAIL_BODIES and {"to", "subject"} <= args.keys():
            return Mail(besides(name), text)
        if name in _CONTENTS and path:
            return Code(besides(name), text, path=path)
    for name, text in texts.items():
        if language := _language(tool.lower(), name.lower(), texts):
            return Code(besides(name), text, language)
    return None


def _replacement(args: Any) -> Replacement | None:
    """Find a pair such as `old_string` and `new_string`, or `oldText` and `newText`."""
    for old in args if isinstance(args, dict) else ():
        new = {"search": "replace", "find": "replace"}.get(old) or re.sub("^old", "new", old)
        if new != old and isinstance(args[old], str) and isinstance(args.get(new), str):
            rest = {name: value for name, value in args.items() if name not in (old, new)}
            # A short pair with a name of its own, such as `old_owner`, reads best with that name.
            if re.fullmatch("(?i)search|find|old_?(str|string|text|content|code)?", old):
                return Replacement(args[old], args[new], rest)
    return None


def _language(tool: str, name: str, texts: dict[str, str]) -> str:
    if "sql" in name or ("sql" in tool and (name in ("query", "statement") or len(texts) == 1)):
        return "sql"
    if name in ("patch", "diff"):
        return "diff"
    if name == "code":
        return texts.get("language") or ("python" if "python" in tool else "")
    return "bash" if name in _COMMANDS else ""
