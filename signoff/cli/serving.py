"""The commands that start the server and the console."""

import contextlib
import importlib.util
import os
import threading
import webbrowser
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import typer
from filelock import FileLock, Timeout

from signoff.cli import file_watcher, output, processes, unsupported, watch
from signoff.cli.command import Token, Url
from signoff.cli.processes import HOST, ChildProcess, ProcessGroup, reachable_host
from signoff.cli.server import ServerProcess
from signoff.errors import Invalid, SignoffError
from signoff.reviews.ledger_notes import RESTORED
from signoff.runtime.connection import server_url, studio_url
from signoff.settings import (
    CONSOLE_PORT,
    DEFAULT_PORT,
    STATE_FILE,
    ClientSettings,
    StateSettings,
    private_home,
)

Port = Annotated[int, typer.Option(min=1, max=65535)]
NoBrowser = Annotated[bool, typer.Option("--no-browser", help="Do not open a browser.")]
Refused = Annotated[str | None, typer.Option(hidden=True)]

_RESTORED = (
    "The database is from a backup, so what waits may have happened since. Earlier votes no longer "
    "count, and nothing goes on by itself. Check each review: signoff list"
)


def up(
    port: Port = DEFAULT_PORT,
    console_port: Port = CONSOLE_PORT,
    no_console: Annotated[bool, typer.Option("--no-console", help="The server alone.")] = False,
    no_browser: NoBrowser = False,
    reload: Annotated[bool, typer.Option(help="Restart the server when a file changes.")] = False,
    allow_blocking: Annotated[
        bool, typer.Option("--allow-blocking", help="Let async code make blocking calls.")
    ] = False,
    restored: Annotated[
        bool, typer.Option("--restored", help="The state is from a backup: let nothing go on.")
    ] = False,
    deployment_file: Annotated[
        Path | None, typer.Option("--config", help="In place of langgraph.json.")
    ] = None,
    host: Annotated[str, typer.Option(help="Of the server. 0.0.0.0 needs sign-in.")] = HOST,
    n_jobs_per_worker: Annotated[int, typer.Option(min=1, help="Runs at once.")] = 10,
    debug_port: Annotated[int | None, typer.Option(help="For debugpy.")] = None,
    wait_for_client: Annotated[
        bool, typer.Option("--wait-for-client", help="Start once a debugger has attached.")
    ] = False,
    server_log_level: Annotated[str, typer.Option(help="Of the HTTP server.")] = "WARNING",
    tunnel: Annotated[bool, typer.Option(hidden=True)] = False,
    ssl_certfile: Refused = None,
    ssl_keyfile: Refused = None,
    studio: Annotated[str | None, typer.Option("--studio-url", hidden=True)] = None,
) -> None:
    """Start the LangGraph server and the console on this machine."""
    tls = {"--ssl-certfile": ssl_certfile, "--ssl-keyfile": ssl_keyfile}
    unsupported.refuse_flags({"--tunnel": tunnel, "--studio-url": studio} | tls)
    flags = ["--n-jobs-per-worker", str(n_jobs_per_worker), "--server-log-level", server_log_level]
    flags += ["--allow-blocking"] * allow_blocking
    links = watch.checked_console_url(
        os.environ.get("SIGNOFF_CONSOLE_URL") or f"{HOST}:{console_port}"
    )
    with _lock_home(private_home()):
        server = ServerProcess(host, port, flags, debug_port, wait_for_client, links, restored)
        _up(server, console_port, no_console=no_console, browser=not no_browser, reload=reload)


def _up(
    server: ServerProcess, console_port: int, *, no_console: bool, browser: bool, reload: bool
) -> None:
    services, addresses = [server.service], {"API": server.url, "Studio": studio_url(server.url)}
    if server.deployment.crash_safe:
        state = StateSettings()
        addresses["State"] = "Postgres" if state.postgres else str(state.home / STATE_FILE)
    if not no_console:
        services.append(
            page := _console_process(console_port, "--console-port", {"SIGNOFF_URL": server.url})
        )
        addresses = {"Console": page.url, **addresses}
    with (
        processes.started(services, logs := private_home() / "logs") as group,
        file_watcher.watching(server.deployment.folders, server.deployment.files) as changed,
    ):
        if _announce(group, addresses, logs, browser=browser):
            if group.said(server.service, RESTORED):
                output.warn(_RESTORED)
            server.restored = False  # a reload must not say so again
            while group.running():
                if paths := changed():
                    server.meet_change(group, paths, reload=reload)


def console(
    port: Port = CONSOLE_PORT,
    host: Annotated[str, typer.Option(help="0.0.0.0 lets other machines in.")] = HOST,
    no_browser: NoBrowser = False,
    url: Url = None,
    token: Token = None,
) -> None:
    """Start the console alone, for any LangGraph server."""
    # In the environment, since other users of this machine can read a command line.
    env = {"SIGNOFF_URL": server_url(url)} | ({"SIGNOFF_TOKEN": token} if token else {})
    page = _console_process(port, "--port", env, host)
    with processes.started([page], logs := private_home() / "logs") as group:
        addresses = {"Console": page.url, "API": env["SIGNOFF_URL"]}
        if _announce(group, addresses, logs, browser=not no_browser):
            while group.running():
                pass


def _announce(group: ProcessGroup, addresses: dict[str, str], logs: Path, *, browser: bool) -> bool:
    """Wait until all is ready, and print the addresses. Returns False if told to stop first."""
    if not group.ready():
        return False
    lines = [f"  {name:<8} {where}" for name, where in {**addresses, "Logs": logs}.items()]
    output.say("\n".join(["Signoff is ready. Ctrl-C stops it.", *lines]))
    if browser and "Console" in addresses:
        threading.Thread(target=webbrowser.open, args=[addresses["Console"]], daemon=True).start()
    return True


@contextlib.contextmanager
def _lock_home(home: Path) -> Iterator[None]:
    """Lock the data folder: two servers on the same data would each run the same approval."""
    try:
        held = FileLock(home / "up.lock").acquire(blocking=False)
    except Timeout:
        raise SignoffError(
            f"Another `signoff up` is using {home.absolute()}. Stop it, or give this one its own "
            "data with SIGNOFF_HOME."
        ) from None
    except OSError as error:
        raise Invalid(f"{home} cannot be written: {error.strerror}. Set SIGNOFF_HOME.") from None
    with held:
        yield


def _console_process(
    port: int, port_option: str, env: dict[str, str], host: str = HOST
) -> ChildProcess:
    package = importlib.util.find_spec("reviewer_ui")
    assert package is not None
    script = Path(str(package.origin)).with_name("server.py")
    arguments = ["streamlit", "run", str(script)]
    arguments += ["--server.address", host, "--server.port", str(port)]
    # A page on another site must not reach the console by pointing its own name at this machine.
    public = urlsplit(watch.checked_console_url(ClientSettings().console_url)).hostname
    for name in dict.fromkeys([HOST, "localhost", str(public), host]):
        arguments += ["--server.allowedHosts", name]
    variables = {**os.environ, **env}
    return ChildProcess(
        "console", port, port_option, "/_stcore/health", arguments, variables, reachable_host(host)
    )
