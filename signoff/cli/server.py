"""The LangGraph server that `signoff up` runs, and starts again when the project changes."""

import importlib.util
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from signoff.cli import deployment, output
from signoff.cli.processes import ChildProcess, ProcessGroup, reachable_host
from signoff.errors import Invalid, SignoffError
from signoff.pasted import LOOPBACK
from signoff.settings import IDLE_FILE, Settings

_NAME = "server"
_DEFAULTS = {"LANGSMITH_TRACING": "false", "LOG_LEVEL": "WARNING"}  # INFO logs each request
_FIXED = {
    "LANGGRAPH_CLI_NO_ANALYTICS": "1",
    "LANGGRAPH_NO_VERSION_CHECK": "true",
    "LOG_COLOR": "false",
    "PYTHONUTF8": "1",
}


@dataclass
class ServerProcess:
    host: str
    port: int
    flags: Sequence[str]
    """Extra arguments for `langgraph dev`."""
    debug_port: int | None
    wait_for_client: bool
    console_url: str
    restored: bool
    _noticed: set[Path] = field(default_factory=set)

    def __post_init__(self) -> None:
        if self.debug_port and not importlib.util.find_spec("debugpy"):
            raise Invalid("--debug-port needs debugpy. Install it: pip install debugpy")
        if self.debug_port and self.host not in LOOPBACK:
            raise Invalid("With --host, --debug-port would let other machines run any code.")
        if self.wait_for_client and not self.debug_port:
            raise Invalid("--wait-for-client needs --debug-port.")
        self.deployment = self._generate()

    @property
    def url(self) -> str:
        return self.service.url + self.deployment.prefix

    @property
    def service(self) -> ChildProcess:
        arguments = ["langgraph_cli", "dev", "--host", self.host, "--port", str(self.port)]
        # Its own reloading would restart it in the middle of an approved action.
        arguments += ["--no-browser", "--no-reload", "--config", str(self.deployment.generated)]
        arguments += self.flags
        if self.debug_port:
            arguments += ["--debug-port", str(self.debug_port)]
            arguments += ["--wait-for-client"] * self.wait_for_client
        ours = {"SIGNOFF_HOME": str(Settings().home), "SIGNOFF_CONSOLE_URL": self.console_url}
        ours["SIGNOFF_RESTORED"] = str(self.restored)
        env = _DEFAULTS | self.deployment.variables | _FIXED | ours
        seconds = math.inf if self.debug_port else ChildProcess.start_seconds
        return ChildProcess(
            _NAME, self.port, "--port", "/ok", arguments, env, reachable_host(self.host), seconds
        )

    def meet_change(self, group: ProcessGroup, paths: Sequence[Path], *, reload: bool) -> None:
        """Handle changed files: reload the server, or warn once that it runs the old code."""
        what = os.path.relpath(paths[0]) + f" and {len(paths) - 1} more" * (len(paths) > 1)
        if reload:
            output.say(f"{what} changed. Reloading, once no run is under way.")
            try:
                self._reload(group)
            except SignoffError as error:
                output.warn(f"{error}\nNothing that waits is lost. Save a file to try again.")
        elif not self._noticed.issuperset(paths):
            self._noticed.update(paths)
            output.warn(f"{what} changed, and the old one still runs. Restart, or use --reload.")

    def _reload(self, group: ProcessGroup) -> None:
        new = self._generate()
        if (new.prefix, new.crash_safe) != (self.deployment.prefix, self.deployment.crash_safe):
            raise Invalid("A change of the prefix, the checkpointer or the store needs a restart.")
        if group.has(_NAME):
            (asking := Settings().home / IDLE_FILE).touch()
            while asking.exists() and group.running():
                pass
        if group.stopping:
            return
        group.stop(_NAME)
        self.deployment = new
        group.start(self.service)
        try:
            if group.ready():
                output.say("Reloaded.")
        except SignoffError:
            group.stop(_NAME)
            raise

    def _generate(self) -> deployment.GeneratedDeployment:
        made = deployment.generate()
        if self.host not in LOOPBACK and not made.signs_in:
            raise Invalid(
                f"With --host {self.host}, anyone who reaches this machine could approve. First "
                'run `signoff user add`, or give your own auth "disable_studio_auth": true.'
            )
        return made
