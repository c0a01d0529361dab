"""Reading `langgraph.json`: its graphs, its auth, and whether Signoff's gate is mounted."""

import contextlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from signoff.reviews.arguments import parse_object
from signoff.reviews.json_values import Json
from signoff.settings import ServerSettings, read_text

FILE = "langgraph.json"
ADD_THE_GATE = (
    'add "http": {"app": "signoff.server:app", "middleware_order": "auth_first"} to '
    f"{FILE}, or call signoff.server.mount(app) on the app that is there"
)
ADD_SIGN_IN = f'set "auth": {{"path": "signoff.guard:auth"}} in {FILE}, or give it your own auth'


def has_own_auth(rules: Path, settings: ServerSettings) -> bool:
    """Whether the deployment's own auth, not Signoff, signs in the people the rules are for."""
    return Deployment.beside(rules, settings).has_own_auth and not settings.behind_gateway


@dataclass(frozen=True)
class Deployment:
    given: Json
    """The parsed file. Empty where there is none, as beside a watcher that runs alone."""
    folder: Path

    @classmethod
    def beside(cls, rules: Path, settings: ServerSettings) -> "Deployment":
        file, given = settings.deployment or rules.with_name(FILE), {}
        with contextlib.suppress(OSError):
            given = parse_object(read_text(file), file.name)
        return cls(given, file.parent)

    @property
    def graphs(self) -> tuple[str, ...]:
        return tuple(self._section("graphs"))

    @property
    def cors(self) -> Any:
        return self._section("http").get("cors")

    @property
    def has_auth(self) -> bool:
        return bool(self._section("auth").get("path"))

    @property
    def has_own_auth(self) -> bool:
        return self.has_auth and not self._uses(self._section("auth")["path"], "signoff.guard")

    @property
    def has_gate(self) -> bool:
        return self._uses(self._section("http").get("app"), "signoff.server")

    def _section(self, key: str) -> Json:
        return found if isinstance(found := self.given.get(key), dict) else {}

    def _uses(self, target: Any, ours: str) -> bool:
        """Whether `file.py:name` or `module:name` is that module of ours, or names it."""
        where = str(target).rpartition(":")[0]
        file = where if where.endswith(".py") else where.replace(".", "/") + ".py"
        with contextlib.suppress(OSError):
            return ours.encode() in (self.folder / file).read_bytes()
        return where == ours
