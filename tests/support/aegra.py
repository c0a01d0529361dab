"""Aegra in an environment of its own, with Postgres and Redis.

`python -m tests.support.aegra` makes that environment.
"""

import contextlib
import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import httpx

from tests.support import crashing, foreign, programs, stack, world

HOME = stack.ROOT / ".venv/aegra"
NEEDS = stack.ROOT / "deploy/aegra.txt"


def install():
    if aegra():
        return
    project = tomllib.loads((stack.ROOT / "pyproject.toml").read_text())["project"]
    python = f">=3.12,{project['requires-python']}"
    # pyenv's shims hide every version but the chosen one.
    pyenv = sorted(Path.home().glob(".pyenv/versions/3.*/bin"))
    path = os.pathsep.join(map(str, [Path(sys.executable).parent, *pyenv, os.environ["PATH"]]))
    venv = [*stack.UV, "venv", "-q", "--clear", "--python", python, HOME]
    subprocess.run(venv, check=True, env=os.environ | {"PATH": path})
    pip = [*stack.UV, "pip", "install", "-q", "--python", HOME]
    subprocess.run([*pip, "-r", NEEDS], check=True)
    subprocess.run([*pip, "--no-deps", "-e", stack.ROOT], check=True)
    (HOME / "installed").write_text(NEEDS.read_text())


def aegra():
    stamp = HOME / "installed"
    return stamp.exists() and stamp.read_text() == NEEDS.read_text() and HOME / "bin/python"


@contextlib.contextmanager
def process(folder, env):
    """What `aegra serve` starts. Yields the process, with its `url`."""
    port = stack.free_port()
    command = [programs.need(aegra), "-m", "uvicorn", "aegra_api.main:app", "--port", str(port)]
    env = {
        "AEGRA_CONFIG": str(folder / "langgraph.json"),
        "ENV_MODE": "PRODUCTION",
        "LOG_LEVEL": "WARNING",
    } | env
    with stack.background(command, folder, f"{port}.log", **env) as running:
        running.url, running.log = f"http://127.0.0.1:{port}", folder / f"{port}.log"
        try:
            stack.eventually(lambda: running.poll() is not None or _answers(running.url), 150)
            assert running.poll() is None, running.log.read_text()
            yield running
        finally:
            running.kill()


def _answers(url):
    with contextlib.suppress(httpx.TransportError):
        return httpx.get(f"{url}/info", trust_env=False, verify=False).is_success


@contextlib.contextmanager
def cluster(folder, postgres):
    """The bundled agents and the tests' graphs. A `process` with its `env` shares all with it."""
    crashing.project(stack.project(folder))
    bundled = json.loads((stack.ROOT / "langgraph.json").read_text())["graphs"]
    graphs = json.loads((folder / "langgraph.json").read_text())["graphs"]
    # Each graph's file is run afresh, so they are imported through a small one.
    (folder / "all.py").write_text("from theirs import *\nfrom slow import *\n")
    config = {"dependencies": ["."], "graphs": {n: f"./all.py:{n}" for n in graphs} | bundled}
    (folder / "langgraph.json").write_text(json.dumps(config))
    port = stack.free_port()
    redis = [
        programs.need(programs.redis),
        "--bind",
        "127.0.0.1",
        "--port",
        str(port),
        "--save",
        "",
    ]
    env = {
        "DATABASE_URL": world.new_database(postgres),
        "REDIS_BROKER_ENABLED": "true",
        "REDIS_URL": f"redis://127.0.0.1:{port}/0",
        "BG_JOB_MAX_RETRIES": "0",  # its second attempt at a run could pass a breakpoint
        "LEASE_DURATION_SECONDS": "12",
        "HEARTBEAT_INTERVAL_SECONDS": "2",
        "REAPER_INTERVAL_SECONDS": "1",
        "STUCK_PENDING_THRESHOLD_SECONDS": "10",
        "SQLALCHEMY_MAX_OVERFLOW": "5",
        "LANGGRAPH_MAX_POOL_SIZE": "10",
        "SIGNOFF_MODEL_OFFICE": "demo",
    }
    with (
        stack.background(redis, folder, "redis.log"),
        process(folder, env) as first,
    ):
        running = foreign.Foreign(folder, first.url)
        running.env, running.aegra = env, True
        yield running


if __name__ == "__main__":
    install()
