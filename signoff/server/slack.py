"""Receives clicks from Slack, by its signed callback or its socket, and processes them.

A click is in the ledger before it is acknowledged, and is decided afterwards. So the answer does
not wait for the LangGraph server, and a restart loses none.
"""

import asyncio
import contextlib
import json
import time
from collections.abc import AsyncIterator, Coroutine
from typing import Any
from urllib.parse import parse_qs

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import Receive, Scope, Send

from signoff.channels.cards import Click
from signoff.channels.slack import api, blocks, payloads
from signoff.channels.slack.payloads import WantsToReject
from signoff.channels.slack.posting import Poster, run_in_thread
from signoff.errors import Invalid, Refused, RunFailed, SignoffError, Stale, for_log
from signoff.rules import Policy
from signoff.rules.chats import Slack
from signoff.runtime.connection import translate_errors
from signoff.server.asgi import checked_body
from signoff.service import chat_votes
from signoff.service.context import log
from signoff.service.leader_election import Lease
from signoff.service.scheduler import Scheduler
from signoff.translatable import parts_of

_ACKNOWLEDGE_SECONDS, _PACE_SECONDS, _IDLE_SECONDS, _CONNECT_AGAIN_SECONDS = 2.5, 0.25, 1.0, 5.0
_LEASE_SECONDS = 30.0  # longer than a call to Slack can take
_MAX_BYTES, _CLICKS_PER_TICK = 1_000_000, 20
_RETRYING = "Signoff cannot reach its server just now. It has your decision, and goes on trying."


class SlackEndpoint:
    """Posts cards to Slack and processes their clicks. As an ASGI app, it is the callback."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler, self._service = scheduler, scheduler.service
        self._poster = Poster(scheduler.service.ledger, scheduler.service.console_url)
        self._jobs: dict[str, asyncio.Task[None]] = {}
        self._socket: tuple[Slack, Any] | None = None
        self._connect_at, self._lease = 0.0, Lease(scheduler.service, "slack", _LEASE_SECONDS)

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator["SlackEndpoint"]:
        task = asyncio.create_task(self._run())
        try:
            yield self
        finally:
            for each in (jobs := [task, *self._jobs.values()]):
                each.cancel()
            await asyncio.wait(jobs)
            await asyncio.gather(self._poster.stop(), self._disconnect())
            with contextlib.suppress(SignoffError):
                await self._lease.release()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            async with asyncio.timeout(_ACKNOWLEDGE_SECONDS):
                reply = await self._handle_callback(Request(scope, receive))
        except (SignoffError, TimeoutError) as error:  # Slack then tells whoever clicked
            log.warning("A callback from Slack was not taken: %r", error)
            reply = Response(status_code=getattr(error, "status", 503))
        await reply(scope, receive, send)

    async def _handle_callback(self, request: Request) -> Response:
        policy, body = await self._service.policy(), await checked_body(request, _MAX_BYTES)
        if not (policy and (slack := policy.slack) and slack.signing_secret):
            return PlainTextResponse("signoff.toml has no signing_secret under [slack].", 404)
        if not await asyncio.to_thread(api.is_signed, slack, body, request.headers):
            return PlainTextResponse("The signature is wrong, or too old.", 401)
        try:
            payload = json.loads(parse_qs(body.decode()).get("payload", ["null"])[0])
            await self._accept_payload(payload)
        except (ValueError, LookupError, TypeError, AttributeError):
            return PlainTextResponse("The payload cannot be read.", 400)
        return Response()

    async def _accept_payload(self, payload: Any) -> None:
        match payloads.read(payload):
            case Click() as click:
                await chat_votes.keep(self._service, click)
            case WantsToReject(click=click, trigger=trigger):
                self._start_job(click.id, self._open_reason_form(click, trigger))

    async def _run(self) -> None:
        said, task = "", asyncio.current_task()
        while task and not task.cancelling():
            busy = False
            try:
                busy = await self._tick()
            except Exception as error:
                if said != (said := for_log(error)):
                    log.warning("Any cards in Slack are held up: %s", said)
            await asyncio.sleep(_PACE_SECONDS if busy else _IDLE_SECONDS)

    async def _tick(self) -> bool:
        """Do one round of connecting, deciding and posting. Returns whether Slack is configured."""
        policy = await self._service.policy()
        slack = policy.slack if policy else None
        if self._socket and self._socket[0] != slack:
            await self._disconnect()
        if not (policy and slack):
            return False
        if slack.app_token and not self._socket and time.monotonic() >= self._connect_at:
            self._start_job("socket", self._connect(slack))
        if await self._lease.is_held():
            for click, age, again in await chat_votes.due(self._service, _CLICKS_PER_TICK):
                self._start_job(
                    click.review_id[:36], self._process_click(click, policy, slack, age, again)
                )
            await self._poster.dispatch(policy, slack)
        return True

    def _start_job(self, name: str, job: Coroutine[Any, Any, None]) -> None:
        """Start a background job, unless one of that name is running."""

        def ended(task: asyncio.Task[None]) -> None:
            del self._jobs[name]
            if not task.cancelled() and (error := task.exception()):
                log.warning("Slack: %s", for_log(error))

        if name in self._jobs:
            return job.close()
        self._jobs[name] = asyncio.create_task(job)
        return self._jobs[name].add_done_callback(ended)

    async def _connect(self, slack: Slack) -> None:
        loop = asyncio.get_running_loop()
        self._connect_at = time.monotonic() + _CONNECT_AGAIN_SECONDS

        def take(payload: Any) -> None:
            asyncio.run_coroutine_threadsafe(self._accept_payload(payload), loop).result(
                _ACKNOWLEDGE_SECONDS
            )

        self._socket = slack, await run_in_thread(lambda: api.connect(slack, take))

    async def _disconnect(self) -> None:
        if socket := self._socket:
            self._socket = None
            await run_in_thread(socket[1].close)

    async def _open_reason_form(self, click: Click, trigger: str) -> None:
        policy = await self._service.policy()
        if not (policy and (slack := policy.slack)):
            return
        form = blocks.reason_form(click.review_id, api.id_of(click.channel))
        try:
            chat_votes.person_of(click, policy, await run_in_thread(lambda: api.workspace(slack)))
            await run_in_thread(
                lambda: api.call(slack, "views.open", trigger_id=trigger, view=form)
            )
        except SignoffError as error:
            await _send_private(slack, click, f"Nothing was decided. {error}")

    async def _process_click(
        self, click: Click, policy: Policy, slack: Slack, age: float, again: bool
    ) -> None:
        try:
            workspace = await run_in_thread(lambda: api.workspace(slack))
            with translate_errors(self._scheduler.address):
                said = await chat_votes.decide(
                    self._scheduler, click, policy, workspace, blocks.fit_to_limits
                )
        except RunFailed as error:
            said = str(error)
        except (Refused, Stale, Invalid) as error:
            parts = parts_of(str(error)) if isinstance(error, Stale) else None
            cause = parts[0][0] if parts else error  # the rest suggests a CLI command
            said = f"Nothing was decided. {cause}"
        except Exception as error:
            log.warning("A click on %s is tried again: %s", click.review_id, for_log(error))
            if await chat_votes.schedule_retry(self._service, click, age):
                return None if again else await _send_private(slack, click, _RETRYING)
            said = "Signoff has given up on your decision. See in the console whether it counted."
        await chat_votes.close(self._service, click)
        return await _send_private(slack, click, said) if said else None


async def _send_private(slack: Slack, click: Click, words: str) -> None:
    """Send a private message to whoever clicked, with retries if Slack asks us to wait."""
    to: dict[str, Any] = {"channel": api.id_of(click.channel), "user": click.account}
    to |= blocks.private(words)
    for is_last in (False, False, True):
        try:
            await run_in_thread(lambda: api.call(slack, "chat.postEphemeral", **to))
            return
        except api.SlackRefused as error:
            if is_last or not error.wait:
                raise
            await asyncio.sleep(error.wait)
