"""Running the real thing: `signoff up` in a folder of its own, and the `signoff` command."""

import contextlib
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import httpx
import psutil
from typer.testing import CliRunner

from signoff.cli import app
from tests.support import programs

ROOT = Path(__file__).parents[2]
STARTUP = str(ROOT / "tests/support/startup")  # for PYTHONPATH
SIGNOFF = [sys.executable, "-m", "signoff"]
LANGGRAPH = [sys.executable, "-m", "langgraph_cli"]
UV = [sys.executable, "-m", "uv"]
QUIET = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true"}
QUIET["LOG_LEVEL"] = "WARNING"  # as under `signoff up`
# A developer's own keys and servers must never be used by a test.
OURS = re.compile("(?i)(SIGNOFF|OPENAI|DEEPSEEK|MOONSHOT|AZURE|SERPER|LANGSMITH|LANGCHAIN)_")
_ONE_COMMAND = threading.Lock()  # a process has one folder, environment and output


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def http(url, **options):
    """A client for loopback. It loads no certificates, which take longer than most requests."""
    return httpx.Client(base_url=url, trust_env=False, verify=False, **{"timeout": 60} | options)


def environment(**extra):
    return {name: value for name, value in os.environ.items() if not OURS.match(name)} | extra


def eventually(check, seconds=60):
    deadline, pause = time.monotonic() + seconds, 0.02
    while not (result := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause := min(pause * 1.5, 0.25))
    return result


def is_gone(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def project(folder):
    """A copy of the deployment."""
    shutil.copytree(ROOT / "graphs", folder / "graphs")
    shutil.copy(ROOT / "langgraph.json", folder)
    return folder


@dataclass
class Stack:
    folder: Path
    process: subprocess.Popen
    url: str
    console: str

    @property
    def printed(self):
        return (self.folder / "printed.txt").read_text()

    @property
    def outbox(self):
        return sorted((self.folder / ".signoff/outbox").glob("*.eml"))

    def cli(self, *arguments, **options):
        return cli(*arguments, "--url", self.url, cwd=self.folder, **options)


@contextlib.contextmanager
def background(command, folder, log="printed.txt", **env):
    programs.refuse_if_quick(" ".join(map(str, command)))
    with (folder / log).open("w") as printed:
        process = subprocess.Popen(
            command, cwd=folder, env=environment(**env), stdout=printed, stderr=subprocess.STDOUT
        )
    try:
        yield process
    finally:
        process.terminate()
        process.wait(300)


@contextlib.contextmanager
def up(folder, *options, port=None, program=SIGNOFF, **env):
    port, console = port or free_port(), free_port()
    command = [*program, "up", "--port", str(port), "--console-port", str(console), *options]
    with _serving(command, folder, f"http://127.0.0.1:{port}", console, env) as stack:
        yield stack


@contextlib.contextmanager
def console(folder, url, *options, port=None):
    port = port or free_port()
    with _serving(
        [*SIGNOFF, "console", "--port", str(port), "--url", url, *options], folder, url, port, {}
    ) as stack:
        yield stack


@contextlib.contextmanager
def gateway(folder, upstream, port=None, **env):
    """Yields the process, with its `url`."""
    port = port or free_port()
    command = [*SIGNOFF, "gateway", "--upstream", upstream, "--port", str(port)]
    with background(command, folder, f"{port}.log", **env) as process, http("") as client:
        process.url, process.log = f"http://127.0.0.1:{port}", folder / f"{port}.log"
        eventually(lambda: "ready" in process.log.read_text() or process.poll() is not None, 150)
        assert process.poll() is None, process.log.read_text()
        client.get(f"{process.url}/ok").raise_for_status()
        yield process


@contextlib.contextmanager
def _serving(command, folder, url, console_port, env):
    with background([*command, "--no-browser"], folder, **env) as process:
        stack = Stack(folder, process, url, f"http://127.0.0.1:{console_port}")
        eventually(lambda: "Logs" in stack.printed or process.poll() is not None, 150)
        assert process.poll() is None, stack.printed
        yield stack


@contextlib.contextmanager
def langgraph_dev(folder, *options, port=None, **env):
    """A stock server, with nothing of ours around it. Yields its address."""
    port = port or free_port()
    url = f"http://127.0.0.1:{port}"

    def answers():
        assert process.poll() is None, (folder / "printed.txt").read_text()
        with contextlib.suppress(httpx.TransportError):
            return client.get("/ok").is_success

    command = [*LANGGRAPH, "dev", "--no-browser", "--no-reload", "--port", str(port), *options]
    with (
        background(command, folder, **QUIET, **env) as process,
        http(url) as client,
    ):
        eventually(answers, 150)
        yield url


def cli(*arguments, cwd, typed=None, **env):
    """Run the `signoff` command in this process, which saves a second of imports each time.

    Those that handle signals get a process of their own.
    """
    if arguments[:1] in (("up",), ("console",), ("watch",)):
        return cli_process(*arguments, cwd=cwd, typed=typed, **env)
    return cli_here(*arguments, cwd=cwd, typed=typed, **env)


def cli_here(*arguments, cwd, typed=None, **env):
    command = ["signoff", *map(str, arguments)]
    with (
        _ONE_COMMAND,
        contextlib.chdir(cwd),
        mock.patch.dict(os.environ, environment(**env), clear=True),
        mock.patch.object(sys, "argv", command),
    ):
        done = CliRunner().invoke(
            app, command[1:], typed, catch_exceptions=False, prog_name="signoff"
        )
    return subprocess.CompletedProcess(command, done.exit_code, done.stdout, done.stderr)


def cli_process(*arguments, cwd, typed=None, **env):
    """The same as a process: for the interpreter's own settings, or for commands side by side."""
    return subprocess.run(
        [*SIGNOFF, *arguments],
        cwd=cwd,
        env=environment(**env),
        input=typed,
        capture_output=True,
        text=True,
        timeout=120,
    )
