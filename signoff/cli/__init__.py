"""The `signoff` command."""

import typer

from signoff.cli import (
    admin,
    chat,
    check,
    gateway,
    grants,
    init,
    requests,
    reviews,
    serving,
    threads,
    trail,
    users,
    watch,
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
    chat.chat,
    reviews.list_,
    reviews.show,
    reviews.approve,
    reviews.reject,
    reviews.edit,
    reviews.respond,
    reviews.decide,
    reviews.comment,
    requests.requests,
    grants.grants,
    threads.start,
    threads.repair,
    threads.history,
    threads.fork,
    trail.trail,
    admin.forget,
    admin.webhooks,
    check.check,
    watch.watch,
    init.init,
):
    app.command(function.__name__.rstrip("_"))(command(function))

user = typer.Typer(help="Add, list and remove the users in signoff.toml.", no_args_is_help=True)
app.add_typer(user, name="user")
for verb in (users.add, users.list_, users.remove):
    user.command(verb.__name__.rstrip("_"))(command(verb))
