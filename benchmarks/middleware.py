"""What `Signoff()` adds to a call that a rule allows, under `signoff up`, its record included."""

import json
import statistics
import tempfile
import time
from pathlib import Path

from langgraph_sdk import get_sync_client

from benchmarks import table
from signoff import BlockingDesk
from tests.support import foreign, stack
from tests.support.foreign import script
from tests.support.talk import user
from tests.support.team import Team, token

ROUNDS, CALLS = 15, 10
AGENTS = '''
import json, time
from langchain.agents import create_agent
from langchain.tools import tool
from theirs import Scripted
from signoff.middleware import Signoff

@tool
async def free():
    """Tells the time."""
    return json.dumps(time.time())

bare = create_agent(Scripted(), [free])
gated = create_agent(Scripted(), [free], middleware=[Signoff()])
'''


def measure() -> None:
    """From one call to the next, which takes in all that is done before and after each."""
    times: dict[str, list[float]] = {"bare": [], "gated": []}
    with tempfile.TemporaryDirectory() as name:
        folder = foreign.project(Path(name), graphs={each: f"agents:{each}" for each in times})
        (folder / "agents.py").write_text(AGENTS)
        Team(folder, "").configure('[[rule]]\ntool = "free"\napprovals = 0\n')
        headers = {"authorization": f"Bearer {token('asker')}"}
        with (
            stack.up(folder, "--no-console") as up,
            get_sync_client(url=up.url, api_key=None, headers=headers) as sdk,
            BlockingDesk(up.url, token=token("admin")) as desk,
        ):
            for _ in range(ROUNDS):
                for graph, taken in times.items():
                    thread = sdk.threads.create()["thread_id"]
                    state = sdk.runs.wait(thread, graph, input=user(script(*[None] * (CALLS + 1))))
                    at = [
                        json.loads(m["content"]) for m in state["messages"] if m["type"] == "tool"
                    ]
                    taken.append((at[-1] - at[0]) / CALLS * 1000)
                    time.sleep(0.5)
            assert len(list(desk.trail(kind="standing approval"))) == ROUNDS * (CALLS + 1)
    bare, ours = map(statistics.median, times.values())
    shown = f"No middleware: {table.amount(bare)}", f"{table.amount(ours)}, {ours - bare:+.1f}"
    what = f"A turn with a call that a rule allows, median of {ROUNDS} runs of {CALLS}"
    table.row(what, *shown, "+10 ms", ours - bare <= 10)


if __name__ == "__main__":
    measure()
