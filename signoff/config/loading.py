"""Loading `signoff.toml`. Only a configuration that `signoff check` accepts is returned."""

import functools
from dataclasses import replace
from pathlib import Path

from signoff.config.consistency import check_policy
from signoff.config.deployment import Deployment, has_own_auth
from signoff.config.line_numbers import LineNumbers
from signoff.config.parsing import Config, parse, read_config_text
from signoff.errors import Invalid
from signoff.settings import ServerSettings


def load(
    path: Path | None = None, settings: ServerSettings | None = None, own_auth: bool | None = None
) -> Config:
    """Load the file, by default the one that the settings name. Raises `Invalid` for any mistake.

    A server knows whether it has its `own_auth`. For a command, `langgraph.json` says.
    """
    settings = settings or ServerSettings()
    path = path or settings.config
    return accept(read_config_text(path), path, settings, own_auth)


def accept(
    text: str, path: Path, settings: ServerSettings | None = None, own_auth: bool | None = None
) -> Config:
    """Like `load`, for a text that is or would be at `path`."""
    settings = settings or ServerSettings()
    own_auth = has_own_auth(path, settings) if own_auth is None else own_auth
    result = _parse_and_check(text, path, Deployment.beside(path, settings).graphs, own_auth)
    if isinstance(result, str):
        raise Invalid(result)
    return result


@functools.lru_cache(maxsize=1)  # the guard asks for each request
def _parse_and_check(
    text: str, path: Path, graphs: tuple[str, ...], own_auth: bool
) -> Config | str:
    try:
        config = parse(text, path, own_auth=own_auth)
    except Invalid as error:
        return str(error)
    found = tuple(check_policy(config.policy, LineNumbers(path, text), graphs))
    mistakes = "\n".join(doubt.words for doubt in found if doubt.mistake)
    return mistakes or replace(config, notes=found)
