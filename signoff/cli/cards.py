"""Prints a call's arguments in a terminal: code highlighted, and a text change as a diff."""

from collections.abc import Iterable
from dataclasses import replace

from rich.console import Console
from rich.text import Text

from signoff import highlighting
from signoff.cli.terminal import field, say
from signoff.reviews import Action, diffs
from signoff.reviews.layouts import Code, TextChange, layout_of
from signoff.text import visible

_STYLES = {"keyword": "blue", "string": "green", "number": "magenta", "comment": "italic"}
_SIGNS = {"-": "red", "+": "green", "…": "italic"}
_MARGIN = "     | "


def print_action_arguments(action: Action) -> None:
    layout = layout_of(action.name, action.args)
    layout = layout if isinstance(layout, TextChange | Code) else None
    for name, value in (layout.rest if layout else action.args).items():
        field(f"   {name}", value)
    if isinstance(layout, Code):
        _print_code(next(name for name in action.args if name not in layout.rest), layout)
    for each in layout.replacements if isinstance(layout, TextChange) else ():
        for name, value in each.rest.items():
            field(f"   {name}", value)
        say("   The change:")
        _print_diff(diffs.between(each.old, each.new))
    if preview := action.preview:
        field("   Preview", replace(preview, diff="").short, "yellow" * bool(preview.warnings))
        _print_diff(diffs.parse_unified(preview.diff) if preview.diff else ())


def _print_code(name: str, code: Code) -> None:
    """Print highlighted code. Its lines are marked, so that none can pose as another field."""
    text = Text(f"   {visible(name)}: " + f"\n{_MARGIN}" * ("\n" in code.text))
    whole = code.text.replace("\r\n", "\n")
    for kind, piece in highlighting.highlight(whole, code.language, code.path):
        text.append(visible(piece).replace("\n", f"\n{_MARGIN}"), _STYLES.get(kind))
    console = Console(soft_wrap=True)
    console.print(text) if console.is_terminal and len(text) < 100_000 else say(text.plain)


def _print_diff(lines: Iterable[diffs.Line]) -> None:
    for line in lines:
        say(f"{_MARGIN}{line.sign}{line.text}", _SIGNS.get(line.sign, ""))
