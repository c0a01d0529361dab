"""What all commands share: options, `.env`, and errors as sentences with exit codes."""

import contextlib
import functools
import io
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from signoff.certificates import trust_private_authority
from signoff.cli import deployment, output
from signoff.cli.environment import EnvFiles
from signoff.desk import BlockingDesk
from signoff.errors import Invalid, SignoffError
from signoff.reviews.arguments import parse_object
from signoff.rules import value_parsers
from signoff.text import folded

Url = Annotated[
    str | None, typer.Option(help="The server. Default: SIGNOFF_URL, or the local one.")
]
Token = Annotated[str | None, typer.Option(help="A bearer token. Default: SIGNOFF_TOKEN.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON.")]


def parse_time_option(typed: str | None, option: str) -> datetime | None:
    """Parse an option that is a date, or a duration before now such as 7d."""
    if not typed:
        return None
    with contextlib.suppress(ValueError):
        return datetime.fromisoformat(folded(typed).strip().upper().replace("/", "-")).astimezone()
    with contextlib.suppress(Invalid):
        return datetime.now(UTC) - timedelta(seconds=value_parsers.duration(typed))
    raise Invalid(f"{option} takes a date such as 2027-01-31, or a time such as 7d or 4h.")


def read_context(desk: BlockingDesk, graph: str, typed: str | None) -> dict[str, Any] | None:
    """Parse `--context`, and warn of keys that the graph does not declare."""
    if not typed:
        return None
    context = parse_object(typed, "--context")
    for agent in [agent for agent in desk.agents() if graph in (agent.id, agent.graph)][:1]:
        known = desk.context_schema(agent).get("properties") or context
        for key in (
            context.keys() - known.keys()
        ):  # only a warning: it may be read as `configurable`
            output.say(
                f"{graph} declares no context {key!r}, only {', '.join(known)}.",
                "yellow",
                stderr=True,
            )
    return context


class Commands(TyperGroup):
    """The command group. With `--json`, it reports a usage error as JSON too."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        with _usage_errors_as_json():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        with _usage_errors_as_json():
            return super().invoke(ctx)


@contextlib.contextmanager
def _usage_errors_as_json() -> Iterator[None]:
    try:
        yield
    except typer.TyperException as error:
        if "--json" not in sys.argv:
            raise
        output.error(Invalid(f"{error.format_message().rstrip('.')}. See --help."), as_json=True)
        raise typer.Exit(Invalid.exit_code) from None


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Wrap a command: load the environment first, and turn errors into messages and exit codes."""

    @functools.wraps(function)
    def run(**options: Any) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # a legacy code page has no Chinese
        warnings.filterwarnings("ignore", "Request failed, attempting reconnect")  # the SDK's
        try:
            _load_environment(options.get("deployment_file"))
            function(**options)
        except SignoffError as error:
            output.error(error, as_json=options.get("as_json", False))
            raise typer.Exit(error.exit_code) from None

    return run


def _load_environment(deployment_file: Path | None) -> None:
    """Load `.env` and the deployment's `env`, so that all commands use the same rules and state."""
    if deployment_file:
        os.environ["SIGNOFF_DEPLOYMENT"] = str(deployment_file)
    env = None
    with contextlib.suppress(Invalid, OSError):  # `up` names the mistake, and a client can go on
        env = (
            deployment.read(path).get("env") if (path := deployment.project_config_path()) else None
        )
    EnvFiles.read(env).load()
    trust_private_authority()
