"""The configuration that may be in force: one that `signoff check` accepts."""

import functools
from dataclasses import replace
from pathlib import Path

from signoff.config.doubts import doubts
from signoff.config.places import Places
from signoff.config.reading import Config, parse, text_of
from signoff.errors import Invalid
from signoff.reviews.arguments import parse_object
from signoff.settings import ServerSettings, read_text


def load(path: Path | None = None, settings: ServerSettings | None = None) -> Config:
    """The file, by default the one that the settings name. Raises `Invalid` for any mistake."""
    settings = settings or ServerSettings()
    path = path or settings.config
    return accept(text_of(path), path, settings)


def accept(text: str, path: Path, settings: ServerSettings | None = None) -> Config:
    """The same, for a text that is or would be at `path`."""
    deployment = (settings or ServerSettings()).deployment or path.with_name("langgraph.json")
    result = _judged(text, path, _graphs_in(deployment))
    if isinstance(result, str):
        raise Invalid(result)
    return result


@functools.lru_cache(maxsize=1)  # the guard asks for each request
def _judged(text: str, path: Path, graphs: tuple[str, ...]) -> Config | str:
    try:
        config = parse(text, path)
    except Invalid as error:
        return str(error)
    found = tuple(doubts(config.policy, Places(path, text), graphs))
    mistakes = "\n".join(doubt.words for doubt in found if doubt.mistake)
    return mistakes or replace(config, notes=found)


def _graphs_in(file: Path) -> tuple[str, ...]:
    try:
        deployment = parse_object(read_text(file), file.name)
    except OSError:  # as beside a watcher that runs alone
        return ()
    return tuple(graphs) if isinstance(graphs := deployment.get("graphs"), dict) else ()
