"""`signoff gateway`: runs the gate as a proxy in front of a LangGraph server."""

import asyncio
import os
import socket
from typing import Annotated, Any

import typer

from signoff import config, pasted
from signoff.cli import output, watch
from signoff.cli.processes import HOST, on_stop_signal, reachable_host
from signoff.cli.serving import Port
from signoff.config.deployment import Deployment
from signoff.errors import Invalid, SignoffError
from signoff.settings import GATEWAY_PORT, ServerSettings

_GRACE_SECONDS = 5


def gateway(
    upstream: Annotated[str, typer.Option(metavar="URL", help="The LangGraph server.")],
    host: Annotated[str, typer.Option(help="0.0.0.0 needs sign-in.")] = HOST,
    port: Port = GATEWAY_PORT,
) -> None:
    """Hold every client to the rules, before a server that has nothing of Signoff in it."""
    os.environ["SIGNOFF_BEHIND_GATEWAY"] = "true"
    url, settings = pasted.address(upstream, "--upstream"), ServerSettings()
    loaded = config.load()
    if not (loaded.policy.team or host in pasted.LOOPBACK):
        raise Invalid(
            f"With --host {host}, anyone who reaches this machine could approve. First run "
            "`signoff user add`, or add [oidc]."
        )
    for note in loaded.notes:
        output.warn(note.words)
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listening = socket.create_server((host, port), family=family)
    except OSError as error:
        raise SignoffError(
            f"The gateway cannot listen at {host}:{port}: {error.strerror}. Choose another with "
            "--port."
        ) from None
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    watch.log_to_terminal()
    with listening:
        asyncio.run(_serve(url, host, listening, Deployment.beside(settings.config, settings).cors))


async def _serve(url: str, host: str, listening: socket.socket, cors: Any) -> None:
    import uvicorn  # both imports are slow, and only this command needs them

    from signoff.server.gateway import gateway

    async with gateway(url, local=host in pasted.LOOPBACK, cors=cors) as app:
        address = f"http://{reachable_host(host)}:{listening.getsockname()[1]}"
        output.say(f"The gateway is ready at {address}, before {url}. Ctrl-C stops it.")
        options = uvicorn.Config(
            app, lifespan="off", log_level="warning", timeout_graceful_shutdown=_GRACE_SECONDS
        )
        server = uvicorn.Server(options)
        # Uvicorn raises the signal again once it has stopped, which would skip our clean-up.
        on_stop_signal(lambda: setattr(server, "should_exit", True))
        await server.serve([listening])
