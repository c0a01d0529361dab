"""The `signoff` command."""

import typer

from signoff.cli import (
    admin,
    chatting,
    checking,
    gateway,
    grants,
    project,
    requests,
    reviewing,
    serving,
    threads,
    trail,
    users,
    watching,
)
from signoff.cli.command import Commands, command

app = typer.Typer(
    cls=Commands,
    help="Put a person between a LangGraph agent and what it is about to do.",
    epilog="Exit codes: 0 applied or counted, 2 invalid input, 3 stale, 4 not permitted, 1 other.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # its tracebacks can show a token
)

for function in (
    serving.up,
    serving.console,
    gateway.gateway,
    chatting.chat,
    reviewing.list_,
    reviewing.show,
    reviewing.approve,
    reviewing.reject,
    reviewing.edit,
    reviewing.respond,
    reviewing.decide,
    reviewing.comment,
    requests.requests,
    grants.grants,
    threads.start,
    threads.repair,
    threads.history,
    threads.fork,
    trail.trail,
    admin.forget,
    admin.webhooks,
    checking.check,
    watching.watch,
    project.init,
):
    app.command(function.__name__.rstrip("_"))(command(function))

user = typer.Typer(help="Add, list and remove the users in signoff.toml.", no_args_is_help=True)
app.add_typer(user, name="user")
for verb in (users.add, users.list_, users.remove):
    user.command(verb.__name__.rstrip("_"))(command(verb))
