"""Prints untrusted text safely."""

import sys
from typing import Any

from rich.console import Console
from rich.text import Text

from signoff.text import as_text, visible


def say(text: str = "", style: str = "", *, stderr: bool = False, end: str = "\n") -> None:
    """Print text. All text goes through here, so none is read as markup or as an escape code."""
    shown = visible(text)
    if style and len(shown) < 10_000:
        Console(stderr=stderr, soft_wrap=True).print(Text(shown, style), end=end)
    else:
        print(shown, end=end, file=sys.stderr if stderr else sys.stdout, flush=True)


def field(label: str, value: Any, style: str = "") -> None:
    # Later lines are marked, so that a value cannot pose as another field.
    first, *rest = f"{label}: {as_text(value)}".split("\n")
    say("\n".join([first, *(f"     | {line}" for line in rest)]), style)
