"""`signoff up` for a team, in a project of someone's own, to be killed and started again."""

import contextlib
import json
import shutil
from dataclasses import dataclass, field

import psutil

from tests.support import foreign, stack
from tests.support.team import Team

GRAPHS = [
    f"{kind}_{mode}" for kind in ("once", "bare") for mode in ("batched", "per_call", "static")
]


@dataclass
class Crashing(Team):
    env: dict = field(default_factory=dict)
    running: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)

    def start(self):
        port = int(self.url.rpartition(":")[2])
        up = stack.up(self.folder, "--no-console", port=port, **self.env)
        self.parent = psutil.Process(self.running.enter_context(up).process.pid)
        (self.server,) = self.parent.children()
        return self

    def kill(self):
        self.server.kill()
        self.parent.kill()
        self.running.close()
        stack.eventually(lambda: stack.is_gone(self.server))

    def restart(self):
        self.kill()
        self.start()


def project(folder):
    file = foreign.project(folder) / "langgraph.json"
    shutil.copy(stack.ROOT / "tests/durable/graphs.py", folder / "slow.py")
    config = json.loads(file.read_text())
    config["graphs"] |= {name: f"slow:{name}" for name in [*GRAPHS, "odd", "some"]}
    file.write_text(json.dumps(config))


@contextlib.contextmanager
def server(folder, state_url="", rules=""):
    project(folder)
    url = f"http://127.0.0.1:{stack.free_port()}"
    team = Crashing(folder, url, env={"SIGNOFF_STATE_URL": state_url}).configure(rules)
    with team.running:
        yield team.start()
