"""`retention` under `signoff up`, which would otherwise hold every thread for ever."""

import pytest
from langgraph_sdk import get_sync_client

from signoff import Approve, BlockingDesk
from tests.support import foreign, stack
from tests.support.foreign import script


@pytest.mark.long
def test_only_finished_threads_are_deleted_and_they_stay_deleted(tmp_path):
    foreign.project(tmp_path)

    def threads(url):
        with get_sync_client(url=url, api_key=None) as client:
            return {each["thread_id"] for each in client.threads.search(limit=200)}

    with stack.up(tmp_path, "--no-console") as up, BlockingDesk(up.url) as desk:
        done, waits = (desk.wait(desk.start("batched", script(n))).reviews[0] for n in (1, 2))
        desk.decide(done, Approve())
        with get_sync_client(url=up.url, api_key=None) as client:
            scheduled, *_ = (client.threads.create()["thread_id"] for _ in range(120))
            client.crons.create_for_thread(scheduled, "batched", schedule="0 0 1 1 *")
        (tmp_path / "signoff.toml").write_text('retention = "2s"\n')

        stack.eventually(lambda: threads(up.url) == {waits.thread_id, scheduled})
        stack.eventually(
            lambda: {e.kind for e in desk.trail(thread_id=done.thread_id)} == {"erased"}
        )
        assert not desk.verify_trail().problem
        with stack.http(up.url) as client:
            assert client.get("/signoff/v1/health").json() == {"ok": True, "failing": []}
        assert waits.id in (tmp_path / ".signoff" / "logs" / "server.log").read_text()

    with stack.up(tmp_path, "--no-console") as up, BlockingDesk(up.url) as desk:
        assert threads(up.url) == {waits.thread_id, scheduled}
        desk.decide(waits, Approve())
    assert foreign.Foreign(tmp_path, "").acts() == [1, 2]
