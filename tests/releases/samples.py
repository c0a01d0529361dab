"""What the script that makes a sample and the tests that open it have in common."""

import contextlib
import gzip
import json
import shutil
import sqlite3
from pathlib import Path

import psycopg

from signoff import BlockingDesk
from tests.releases.kept import GRAPHS
from tests.support import foreign, stack
from tests.support.team import token

FOLDER = Path(__file__).parent
UP = ("sqlite", "postgres")
"""The modes that are `signoff up`. The others are `langgraph dev`."""
MODES = (*UP, "stock", "auth")


def project(folder, mode, **more):
    shutil.copy(FOLDER / "kept.py", folder)
    # A file is run again for each graph, after which `langgraph dev` cannot pickle its classes.
    where = "./kept.py" if mode in UP else "kept"
    config = {"dependencies": ["."], "graphs": {name: f"{where}:{name}" for name in GRAPHS}}
    if mode == "auth":
        config |= foreign.GUARDED
    (folder / "langgraph.json").write_text(json.dumps(config | more))


def restore(sample, folder, state_url=""):
    if (sample / "signoff.toml").exists():
        shutil.copy(sample / "signoff.toml", folder)
    if (archive := sample / "langgraph_api.tar.gz").exists():
        shutil.unpack_archive(archive, folder / ".langgraph_api")
        return
    dump = gzip.decompress((sample / "state.sql.gz").read_bytes()).decode()
    if state_url:
        with psycopg.connect(state_url) as database:
            database.execute(dump)
        return
    (folder / ".signoff").mkdir()
    with contextlib.closing(sqlite3.connect(folder / ".signoff/state.db")) as database:
        database.executescript(dump)


@contextlib.contextmanager
def serving(folder, mode, state_url):
    """Yields a function that gives a person's desk."""
    with contextlib.ExitStack() as running:
        if mode in UP:
            up = stack.up(folder, "--no-console", SIGNOFF_STATE_URL=state_url)
            url = running.enter_context(up).url
        else:
            url = running.enter_context(stack.langgraph_dev(folder))

        def desk_of(name):
            signed = {"name": name} if mode == "stock" else {"token": token(name)}
            return running.enter_context(BlockingDesk(url, **signed))

        yield desk_of


def contents(desk):
    """The queue and the trail, as JSON."""
    policy = desk.policy()
    waiting = {
        review.id: {
            "graph": review.graph,
            "kind": review.kind,
            "since": review.since.isoformat(),
            "calls": [[action.name, action.args] for action in review.actions],
            "error": review.error,
            "requesters": review.requesters,
            "approvers": policy.standing(review).approvers if policy else [],
        }
        for review in desk.waiting()
    }
    trail = [
        {
            "at": event.at.isoformat(),
            "thread": event.thread_id,
            "by": event.by,
            "kind": event.kind,
            "outcome": event.outcome,
            "result": event.result,
            "actions": [[action.approved, action.reason] for action in event.actions],
        }
        for event in desk.trail()
    ]
    return json.loads(json.dumps({"waiting": waiting, "trail": trail[::-1]}))
