"""A pytest plugin, for a project's tests of its rules and its agents. pytest loads it by itself.

It imports Signoff's other parts only when a fixture is used.
"""

import contextlib
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from signoff.errors import Invalid

if TYPE_CHECKING:
    from signoff.desk import BlockingDesk
    from signoff.rules.examples import Ruling

_START_SECONDS = 180
_tokens: dict[str, str] = {}  # a new token would void its person's votes


@pytest.fixture
def signoff_rules(pytestconfig: pytest.Config) -> Callable[..., "Ruling"]:
    """`signoff_rules("pay", {"amount": 5000})` says what `signoff.toml` makes of that call.

    It also takes graph, preview, requester, agent, context, metadata and attributes.
    """
    from signoff import config
    from signoff.rules import examples

    policy = config.load(_rules_file(pytestconfig)).policy

    def rules(tool: str, args: Any = None, **more: Any) -> "Ruling":
        return examples.ruling(policy, examples.Example(tool, args or {}, **more))

    return rules


@dataclass(frozen=True)
class Server:
    url: str
    rules: Path
    """The server's own copy of `signoff.toml`."""
    log: Path


@pytest.fixture(scope="session")
def signoff_server(
    pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Server]:
    """`signoff up` on the project, with a state of its own. It notifies nobody."""
    folder = tmp_path_factory.mktemp("signoff")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    server = Server(f"http://127.0.0.1:{port}", folder / "signoff.toml", folder / "printed.txt")
    server.rules.write_text(_rules_without_notifications(_rules_file(pytestconfig)), "utf-8")
    # A space means none. An empty value would be filled in from .env, with the real database.
    own = {"HOME": folder / "home", "CONFIG": server.rules, "STATE_URL": " ", "LEDGER_URL": " "}
    own |= {"DEPLOYMENT": os.environ.get("SIGNOFF_DEPLOYMENT", "langgraph.json")}
    env = os.environ | {f"SIGNOFF_{name}": str(value) for name, value in own.items()}
    command = [sys.executable, "-m", "signoff", "up", "--no-console", "--port", str(port)]
    with (
        server.log.open("w") as log,
        subprocess.Popen(command, cwd=pytestconfig.rootpath, env=env, stdout=log, stderr=log) as up,
    ):
        try:
            _wait_for(server, up)
            yield server
        finally:
            up.terminate()


@pytest.fixture
def signoff_desk(signoff_server: Server) -> Iterator[Callable[..., "BlockingDesk"]]:
    """`signoff_desk("alice")` is that person's desk. With `roles=[…]` they need not be in the file.

    Under the project's own auth, give the `token` that it takes.
    """
    from signoff.desk import BlockingDesk

    def desk(name: str, roles: Sequence[str] | None = None, token: str = "") -> BlockingDesk:
        given = token or _sign_in(signoff_server.rules, name, roles)
        return desks.enter_context(BlockingDesk(signoff_server.url, token=given, name=name))

    with contextlib.ExitStack() as desks:
        yield desk


def _rules_file(config: pytest.Config) -> Path:
    from signoff.settings import ServerSettings

    if not (path := config.rootpath / ServerSettings().config).is_file():
        raise Invalid(f"There is no {path}. Run pytest in its folder, or set SIGNOFF_CONFIG.")
    return path


def _rules_without_notifications(path: Path) -> str:
    import tomlkit

    from signoff import config
    from signoff.settings import read_text

    config.load(path)  # which names any mistake by the real file's line
    document: Any = tomlkit.parse(read_text(path))
    for key in ("webhook", "slack"):
        document.pop(key, None)
    for rule in document.get("rule", ()):
        rule.pop("cards", None)
        for table in (rule, *rule.get("stage", ())):
            table.pop("notify", None)
            table.get("escalate", {}).pop("notify", None)
    return tomlkit.dumps(document)


def _sign_in(rules: Path, name: str, roles: Sequence[str] | None) -> str:
    """Give the user a token in the server's copy of the file, and return the token."""
    import tomlkit

    from signoff.config import users

    document: Any = tomlkit.parse(rules.read_text("utf-8"))
    listed = document.setdefault("users", tomlkit.table(is_super_table=True))
    if roles is None and name not in listed:
        raise Invalid(f"signoff.toml has no user {name!r}. For another person, give roles=[…].")
    token, user = _tokens.setdefault(name, users.new_token()), listed.setdefault(name, {})
    user["token_sha256"] = users.hash_token(token)
    user.pop("expires", None)
    user.update({} if roles is None else {"roles": list(roles)})
    (draft := rules.with_suffix(".new")).write_text(tomlkit.dumps(document), "utf-8")
    draft.replace(rules)
    return token


def _wait_for(server: Server, process: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while "Logs" not in (printed := server.log.read_text(errors="replace")):
        if process.poll() is not None or time.monotonic() > deadline:
            pytest.fail(f"`signoff up` did not start:\n{printed}", pytrace=False)
        time.sleep(0.1)
