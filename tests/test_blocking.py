"""The thread on which the blocking desk works."""

import asyncio
import subprocess
import sys
import threading

from signoff.desk import in_background
from signoff.runtime import connection, state_writes
from tests.support import stack, web

LEFT_GOING = """
import asyncio, atexit
from signoff import BlockingDesk
from signoff.desk import in_background

atexit.register(BlockingDesk().close)
in_background(asyncio.Event().wait())
"""


def test_a_program_ends_quietly_though_work_is_going_and_it_closes_its_desk_last():
    env = stack.environment(SIGNOFF_URL=f"http://127.0.0.1:{stack.free_port()}")
    command = [sys.executable, "-c", LEFT_GOING]

    ended = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)

    assert (ended.returncode, ended.stderr) == (0, "")


def test_a_rehearsal_that_is_cancelled_leaves_no_copy():
    rehearsing, deleted = threading.Event(), threading.Event()

    def answer(request):
        if request.command == "DELETE":
            deleted.set()
        request.reply({"thread_id": "copy"})

    async def rehearse(url):
        async with connection.connect(url, None) as client, state_writes.copy_of(client, "thread"):
            rehearsing.set()
            await asyncio.Event().wait()

    with web.serve(answer) as url:
        work = in_background(rehearse(url))
        assert rehearsing.wait(30)
        work.cancel()
        assert deleted.wait(30)
