"""Variables from the shell, from the `env` of `langgraph.json`, and from `.env`."""

import io
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from dotenv.parser import parse_stream
from dotenv.variables import parse_variables

from signoff.errors import Invalid
from signoff.settings import present, read_text

DOTENV = Path(".env")

_added: dict[str, str] = {}
"""What `load` has put into this process's environment."""


@dataclass(frozen=True)
class EnvFiles:
    """The variables from `.env`, and from the `env` of `langgraph.json`."""

    dotenv: Mapping[str, str]
    named: Mapping[str, str] | None
    """What `env` gives, unless `langgraph.json` has none."""
    source: str

    @classmethod
    def read(cls, env: Any) -> Self:
        """Read both sources.

        `env` is as in `langgraph.json`: a file's name, the variables themselves, or None.
        """
        if isinstance(env, str):
            return cls(read_file(DOTENV), read_file(Path(env)), env)
        if not (env is None or (isinstance(env, dict) and {*map(type, env.values())} <= {str})):
            raise Invalid('In langgraph.json, "env" must be a file\'s name, or {"NAME": "text"}.')
        return cls(read_file(DOTENV), env, '"env" in langgraph.json')

    def load(self) -> None:
        """Add the variables to this process's environment. What is set there already stays."""
        _added.clear()
        for name, value in [*(self.named or {}).items(), *self.dotenv.items()]:
            if value and not os.environ.get(name):
                try:
                    os.environ[name] = _added[name] = value
                except UnicodeEncodeError:
                    raise Invalid(f"This locale cannot hold {name}. Set PYTHONUTF8=1.") from None

    def for_server(self) -> dict[str, str]:
        """Build the server's environment.

        The precedence is that of `langgraph dev`, so that no graph meets another database here than
        there. Signoff's own settings stay as its commands read them.
        """
        spare = {
            n: v
            for n, v in self.dotenv.items()
            if v and (self.named is None or _is_signoff_variable(n))
        }
        variables = (
            {name: "" for name in os.environ if name not in _added} | spare | _shell_variables()
        )
        for name, value in (self.named or {}).items():
            if not variables.get(name) or (
                value and not (_is_signoff_variable(name) and name in _shell_variables())
            ):
                variables[name] = value
        return variables

    def notices(self) -> Iterator[str]:
        """Yield a warning wherever a given value does not reach the server. No value is quoted."""
        used, named = self.for_server(), self.named or {}
        if lost := [name for name, value in _shell_variables().items() if used[name] != value]:
            yield f"{self.source} wins over the environment for: {', '.join(lost)}."
        if lost := [name for name, value in named.items() if value and used[name] != value]:
            yield f"The environment wins over {self.source} for: {', '.join(lost)}."
        if lost := [name for name, value in self.dotenv.items() if value and name not in used]:
            yield f"The graphs get {self.source}, and so not these of .env: {', '.join(lost)}."
        if self.named is None and any(
            v and not _is_signoff_variable(n) for n, v in self.dotenv.items()
        ):
            yield '`langgraph dev` would not read .env. Add "env": ".env" to langgraph.json.'


def _shell_variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if value and name not in _added}


def _is_signoff_variable(name: str) -> bool:
    return name.upper().startswith("SIGNOFF_")


def read_file(path: Path) -> dict[str, str]:
    if not present(path) or not path.is_file():
        return {}
    found: dict[str, str] = {}
    for entry in parse_stream(io.StringIO(read_text(path))):
        # The line is never quoted back: it may hold a key.
        typed = entry.original.string
        line = entry.original.line + typed[: len(typed) - len(typed.lstrip())].count("\n")
        named = re.fullmatch(r"[\w.-]+", entry.key or "", re.ASCII) and entry.value is not None
        if entry.error or (entry.key and not named):
            raise Invalid(
                f"{path}, line {line}: write NAME=value, with a plain (half-width) =, "
                "no `set` before it, and any quote closed."
            )
        if entry.value and entry.value[0] in "“”‘’＂":
            raise Invalid(f'{path}, line {line}: use plain quotes (") or none, not curly ones.')
        if entry.key:  # a ${NAME} never means what another file has added
            known = _shell_variables() | found
            parts = parse_variables(entry.value or "")
            found[entry.key] = "".join(part.resolve(known) for part in parts)
    return found
