"""What all commands share: options, `.env`, and errors as sentences with exit codes."""

import functools
import io
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer

from signoff.cli import output
from signoff.errors import SignoffError
from signoff.settings import load_env

Url = Annotated[
    str | None, typer.Option(help="The server. Default: SIGNOFF_URL, or the local one.")
]
Token = Annotated[str | None, typer.Option(help="A bearer token. Default: SIGNOFF_TOKEN.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON.")]


def command(function: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(function)
    def run(**options: Any) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # a legacy code page has no Chinese
        try:
            load_env()
            function(**options)
        except SignoffError as error:
            output.error(error, as_json=options.get("as_json", False))
            raise typer.Exit(error.exit_code) from None

    return run
