"""`signoff up` for a team, in a project of someone's own, to be killed and started again."""

import contextlib
import json
import shutil
from dataclasses import dataclass, field

import psutil
from langgraph_sdk import get_sync_client

from tests.support import foreign, stack
from tests.support.team import Team, token

GRAPHS = [
    f"{kind}_{mode}" for kind in ("once", "bare") for mode in ("batched", "per_call", "static")
]


@dataclass
class Crashing(Team):
    env: dict = field(default_factory=dict)
    running: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)

    def start(self, *options):
        port = int(self.url.rpartition(":")[2])
        up = stack.up(self.folder, "--no-console", *options, port=port, **self.env)
        self.parent = psutil.Process(self.running.enter_context(up).process.pid)
        (self.server,) = self.parent.children()
        return self

    def kill(self):
        for process in (self.server, self.parent):
            with contextlib.suppress(psutil.NoSuchProcess):  # killed already, and reaped
                process.kill()
        self.running.close()
        stack.eventually(lambda: stack.is_gone(self.server))

    def restart(self):
        self.kill()
        self.start()

    def emptied(self, rules=""):
        """With no thread and no effect, for the next test."""
        self.configure(rules)
        headers = {"authorization": f"Bearer {token('debugger')}"}
        with get_sync_client(url=self.url, api_key=None, headers=headers) as sdk:
            while threads := sdk.threads.search(limit=100, select=["thread_id"]):
                for thread in threads:
                    sdk.threads.delete(thread["thread_id"])
        for name in ("effects.jsonl", "hold"):
            (self.folder / name).unlink(missing_ok=True)
        return self


def project(folder, parking=False):
    file = foreign.project(folder) / "langgraph.json"
    shutil.copy(stack.ROOT / "tests/durable/graphs.py", folder / "slow.py")
    (folder / "late").mkdir(exist_ok=True)
    (folder / "late/sizes.py").write_text("import enum\nclass Size(enum.Enum):\n    LARGE = 1\n")
    config = json.loads(file.read_text())
    config["graphs"] |= {name: f"slow:{name}" for name in [*GRAPHS, "odd", "some", "deep", "late"]}
    if parking:
        shutil.copy(stack.ROOT / "tests/durable/parking.py", folder)
        config["graphs"]["parking"] = "parking:graph"
    file.write_text(json.dumps(config))


@contextlib.contextmanager
def server(folder, state_url="", parking=False):
    project(folder, parking)
    url = f"http://127.0.0.1:{stack.free_port()}"
    team = Crashing(folder, url, env={"SIGNOFF_STATE_URL": state_url}).configure()
    with team.running:
        yield team.start()
