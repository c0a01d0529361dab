"""Finishing a delivery from the record of its requests."""

import asyncio
import contextlib
import time

from langgraph_sdk import get_client

from signoff.runtime.journal import Journal
from tests.support import web


async def test_a_request_that_was_given_up_on_does_not_derail_whoever_takes_over():
    seen, saved = [], []

    def answer(request):
        seen.append(f"{request.command} {request.path}")
        time.sleep(0.5 * (request.command == "DELETE"))
        request.reply({})

    async def save(calls):
        saved[:] = calls

    async def deliver(server, patience):
        http = Journal(server, "T", save, [*saved], holder_is_gone=True).client().http
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(patience):
                await http.delete("/threads/copy")
        await http.post("/threads/T/state", json={})
        await http.patch("/threads/T", json={})

    with web.serve(answer) as url:
        async with get_client(url=url, api_key=None) as server:
            await deliver(server, 0.2)
            await deliver(server, 60)

    assert seen.count("POST /threads/T/state") == 1
    assert seen[-1] == "PATCH /threads/T"
