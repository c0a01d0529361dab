"""The routes that take no sign-in: the health check, and Slack's signed callback."""

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from signoff.protocol import API
from signoff.server.slack import SlackEndpoint
from signoff.service import monitoring
from signoff.service.scheduler import Scheduler


def public_routes(scheduler: Scheduler, slack: SlackEndpoint) -> list[Route]:
    async def health(_: Request) -> Response:
        failing = await monitoring.failing_parts(scheduler)
        return JSONResponse({"ok": not failing, "failing": failing}, 503 if failing else 200)

    return [Route(f"{API}/health", health), Route(f"{API}/slack", slack, methods=["POST"])]
