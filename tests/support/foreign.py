"""A stock server that runs `tests/foreign/graphs.py`."""

import contextlib
import json
import shutil
from dataclasses import dataclass
from pathlib import Path

from tests.foreign.graphs import GRAPHS
from tests.support import stack

GATE = {"app": "signoff.server:app", "middleware_order": "auth_first"}
GUARDED = {"auth": {"path": "signoff.guard:auth"}, "http": GATE}


@dataclass
class Foreign:
    folder: Path
    url: str
    console: str = ""
    aegra: bool = False

    def effects(self, of):
        """What really happened on a thread, as `(what, value)` pairs."""
        thread = getattr(of, "thread_id", of)
        return [(what, value) for where, what, value in self.effects_of_all() if where == thread]

    def effects_of_all(self):
        log = self.folder / "effects.jsonl"
        return list(map(json.loads, log.read_text().splitlines() if log.exists() else []))

    def acts(self):
        """The `n` of each call of `act`, on any thread."""
        return [value["n"] for _, what, value in self.effects_of_all() if what == "act"]

    def steps(self, of):
        return [what for what, _ in self.effects(of)]

    def cli(self, *arguments, **options):
        return stack.cli(*arguments, "--url", self.url, cwd=self.folder, **options)


def project(folder, **more):
    shutil.copy(stack.ROOT / "tests/foreign/graphs.py", folder / "theirs.py")
    config = {"dependencies": ["."], "graphs": {name: f"theirs:{name}" for name in GRAPHS}}
    (folder / "langgraph.json").write_text(json.dumps(config | more))
    return folder


@contextlib.contextmanager
def server(folder, jobs=10, port=None, env=None, **more):
    project(folder, **more)
    with stack.langgraph_dev(
        folder, "--n-jobs-per-worker", str(jobs), port=port, **env or {}
    ) as url:
        yield Foreign(folder, url)


def script(*turns):
    """The message that makes an agent call `act(n=…)`, or `free()` for None, turn by turn."""
    turns = [turn if isinstance(turn, list) else [turn] for turn in turns]
    return json.dumps(
        [[["free", {}] if n is None else ["act", {"n": n}] for n in turn] for turn in turns]
    )
