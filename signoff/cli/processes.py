"""Child processes that start together and stop together."""

import contextlib
import http.client
import os
import re
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from signoff.errors import SignoffError
from signoff.text import one_line

HOST = "127.0.0.1"
_STOP_SECONDS = 15
# An exception's message, up to the next line of the log or of a traceback.
_ERROR = re.compile(
    r"^(?:[\w.]+\.)?(\w*Error: .*?)(?=^\d{4}-|^Traceback|^During|^The above|\Z)", re.M | re.S
)


@dataclass(frozen=True)
class ChildProcess:
    name: str
    port: int
    port_option: str
    health_path: str
    arguments: Sequence[str]
    env: Mapping[str, str]
    """The whole environment: nothing is inherited."""
    host: str = HOST
    start_seconds: float = 120

    @property
    def url(self) -> str:
        return f"http://{self.host}:{self.port}"


class ProcessGroup:
    """The running child processes, each with its own log file."""

    def __init__(self, logs: Path) -> None:
        self.stopping = False
        self._logs = logs
        self._children: list[tuple[ChildProcess, subprocess.Popen[bytes]]] = []

    def start(self, service: ChildProcess) -> None:
        self._logs.mkdir(parents=True, exist_ok=True)
        with self._log(service).open("wb") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", "signoff.exit_with_parent", *service.arguments],
                env=service.env,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=subprocess.STDOUT,
            )
        self._children.append((service, process))

    def ready(self) -> bool:
        """Wait until all pass their health checks. Returns False if told to stop first."""
        began = time.monotonic()
        for service, _ in self._children:
            while self.running() and not _is_healthy(service):
                if time.monotonic() > began + service.start_seconds:
                    raise self._failure(service, f"did not start in {service.start_seconds} s")
        return not self.stopping

    def running(self) -> bool:
        """Sleep briefly, and return False once told to stop. Raises if a child has died."""
        time.sleep(0.05)
        for service, process in self._children:
            if process.poll() is not None and not self.stopping:
                if process.returncode < 0:
                    raise SignoffError(
                        f"The {service.name} was killed by signal {-process.returncode}."
                    )
                raise self._failure(service, "stopped")
        return not self.stopping

    def has(self, name: str) -> bool:
        return any(service.name == name for service, _ in self._children)

    def stop(self, name: str | None = None) -> None:
        """Stop the named service, or all.

        It is killed only after a wait: the server lets its runs finish for a few seconds.
        """
        chosen = [child for child in self._children if name in (None, child[0].name)]
        self._children = [child for child in self._children if child not in chosen]
        for _, process in chosen:
            process.terminate()
        for _, process in chosen:
            try:
                process.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()

    def said(self, service: ChildProcess, words: str) -> bool:
        """Whether the service's log contains `words`."""
        return words in self._log(service).read_text("utf-8", "replace")

    def _log(self, service: ChildProcess) -> Path:
        return self._logs / f"{service.name}.log"

    def _failure(self, service: ChildProcess, what: str) -> SignoffError:
        log = self._log(service).read_text("utf-8", "replace").strip()[-100_000:]
        errors = _ERROR.findall(log) or log.splitlines()
        last = f" It said: {one_line(errors[-1], 600)}" if errors else ""
        return SignoffError(f"The {service.name} {what}.{last}\nIts log: {self._log(service)}")


@contextlib.contextmanager
def started(services: Sequence[ChildProcess], logs: Path) -> Iterator[ProcessGroup]:
    """Start the services, and leave none behind however the block ends."""
    for service in services:
        _check_port(service, services)
    group = ProcessGroup(logs)
    on_stop_signal(lambda: setattr(group, "stopping", True))
    try:
        for service in services:
            group.start(service)
        yield group
    finally:
        group.stop()


def reachable_host(host: str) -> str:
    """Return the address at which this machine reaches a server that listens at `host`."""
    return HOST if host == "0.0.0.0" else host


def on_stop_signal(then: Callable[[], None]) -> None:
    """Call `then` on SIGINT or SIGTERM, and on SIGHUP unless `nohup` has it ignored."""
    signals = [signal.SIGINT, signal.SIGTERM]
    if os.name == "posix" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signals.append(signal.SIGHUP)
    for each in signals:
        signal.signal(each, lambda *_: then())


def _check_port(service: ChildProcess, services: Sequence[ChildProcess]) -> None:
    # `langgraph dev` would quietly move to another port, and clients would talk to a stranger.
    with socket.socket() as probe:
        if os.name == "posix":
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((service.host, service.port))
            taken = sum(other.port == service.port for other in services) > 1
        except OSError:
            taken = True
    if taken:
        raise SignoffError(
            f"Port {service.port} is taken, so the {service.name} cannot start. "
            f"Stop what uses it, or choose another with {service.port_option}."
        )


def _is_healthy(service: ChildProcess) -> bool:
    with contextlib.closing(
        http.client.HTTPConnection(service.host, service.port, timeout=1)
    ) as probe:
        try:
            probe.request("GET", service.health_path)
            return probe.getresponse().status == 200
        except (OSError, http.client.HTTPException):
            return False
