"""Generates the `langgraph.json` that `signoff up` runs, from the project's or the bundled one."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from signoff import config as configuration
from signoff.certificates import trust_private_authority
from signoff.cli import output, unsupported
from signoff.cli.environment import DOTENV, EnvFiles
from signoff.config.deployment import FILE as FILE
from signoff.errors import Invalid
from signoff.reviews.arguments import parse_object
from signoff.reviews.json_values import Json
from signoff.settings import StateSettings, present, read_text

_GUARD, _APP, _WIRING = "signoff.guard:auth", "signoff.durable.app:app", "signoff.durable.wiring"
DURABLE: Json = {
    "checkpointer": {"path": f"{_WIRING}.checkpointer"},
    "store": {"path": f"{_WIRING}.store"},
    "http": {"app": f"{_WIRING}:app"},
}
# The server's own second attempt at a run could pass a breakpoint.
_CRASH_SAFE = {"BG_JOB_MAX_RETRIES": "1", "BG_JOB_ISOLATED_LOOPS": "false"}
_PACKAGE = Path(__file__).parents[1]
# Inside the package in a wheel, so that no `graphs` of ours can shadow a user's own.
BUNDLED = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent


@dataclass(frozen=True)
class GeneratedDeployment:
    generated: Path
    """The `langgraph.json` for the server."""
    variables: dict[str, str]
    prefix: str
    crash_safe: bool
    signs_in: bool
    """Whether every caller must sign in."""
    folders: list[Path]
    files: list[Path]
    """These and the folders are what it was made from. The bundled one has none."""


class _Serde(BaseModel, extra="forbid"):
    pickle_fallback: bool = False
    allowed_json_modules: list[list[str]] | bool | None = None
    allowed_msgpack_modules: list[list[str]] | bool | None = None


def project_config_path() -> Path | None:
    """Return the path of the project's `langgraph.json`, or None if it has none."""
    if not (named := StateSettings().deployment):
        return Path(FILE) if present(Path(FILE)) else None
    if not named.is_file():
        raise Invalid(f"There is no file {named}. Check --config, or SIGNOFF_DEPLOYMENT.")
    return named


def generate() -> GeneratedDeployment:
    """Write the configuration for the local server, and say what will differ from the project's."""
    path = project_config_path()
    config = read(path) if path else _bundled()
    folders, files = _sources(config, path) if path else ([], [])
    # The server would read its file less forgivingly, and let it override what we set.
    given = EnvFiles.read(config.pop("env", None))
    variables = given.for_server()
    trust_private_authority(variables)
    unsupported.refuse_settings(config, variables, str(path or FILE))
    for notice in [*given.notices(), *_ignored_settings(config)]:
        output.warn(notice)
    signs_in = _add_guard(config)
    crash_safe = _add_durability(config, variables)
    prefix = variables.get("MOUNT_PREFIX") or config["http"].get("mount_prefix") or ""
    generated = StateSettings().home / FILE
    generated.write_text(json.dumps(config, indent=2), "utf-8")
    return GeneratedDeployment(
        generated, variables, prefix.rstrip("/"), crash_safe, signs_in, folders, files
    )


def read(path: Path) -> Json:
    config = parse_object(read_text(path), path.name)
    for key in ("graphs", "auth", "http", "store", "checkpointer"):
        if not isinstance(config.get(key) or {}, dict):
            raise Invalid(f'In {path}, "{key}" must be an object: {{…}}.')
    for name, where in unsupported.graph_paths(config).items():
        if os.sep == "/" and not (where.isprintable() and "\\" not in where):
            raise Invalid(f"In {path}, write the path of {name!r} with /, and not with \\.")
    return {key: value for key, value in config.items() if value is not None}


def _bundled() -> Json:
    config = read(BUNDLED / FILE)
    if Path("graphs").exists():
        raise Invalid(
            f"There is a `graphs` here, and no {FILE}. Add one that names your graphs, or run "
            "this in another folder to try the bundled agents."
        )
    for graph in config["graphs"].values():  # by module, so that no checkpoint names this path
        graph["path"] = graph["path"].removeprefix("./").replace(".py:", ":").replace("/", ".")
    return config | {"dependencies": [str(BUNDLED)]}


def _sources(config: Json, path: Path) -> tuple[list[Path], list[Path]]:
    folders = [Path(each) for each in [".", *config.get("dependencies", ())] if Path(each).is_dir()]
    named = [where.rpartition(":")[0] for where in unsupported.graph_paths(config).values()]
    named += [env] if isinstance(env := config.get("env"), str) else []
    return folders, [path, DOTENV, *map(Path, filter(None, named))]


def _ignored_settings(config: Json) -> list[str]:
    """List warnings for settings that change no result, and that `langgraph dev` ignores too."""
    from langgraph_cli.config import get_unknown_keys

    found = [f"{FILE}: {words}" for words in get_unknown_keys(config)]
    if config.get("priority"):
        found.append(f'{FILE}: "priority" does nothing on a local server. Runs start in turn.')
    return found


def _add_guard(config: Json) -> bool:
    """Add sign-in to the configuration, and return whether every caller must sign in."""
    auth = config["auth"] = config.get("auth") or {}
    auth["path"], loaded = auth.get("path") or _GUARD, configuration.load()
    for note in loaded.notes:
        output.warn(note.words)
    if loaded.policy.own_auth:
        if not loaded.policy.team:
            output.warn(f"{FILE} has its own auth. The guard is off until signoff.toml has a rule.")
        return loaded.policy.team or bool(auth.get("disable_studio_auth"))
    # Or the server would let in whoever sends Studio's header, without asking the guard.
    auth["disable_studio_auth"] = True
    config["http"] = {"cors": read(BUNDLED / FILE)["http"]["cors"]} | config.get("http", {})
    return loaded.policy.team


def _add_durability(config: Json, variables: dict[str, str]) -> bool:
    """Add crash safety to the configuration. Returns False if the project keeps its own state."""
    saver, store, http = (config.setdefault(key, {}) for key in ("checkpointer", "store", "http"))
    theirs = {"app": http.get("app"), "index": store.get("index"), "serde": saver.get("serde")}
    variables["SIGNOFF_THEIRS"] = json.dumps(theirs)
    _ = StateSettings().ledger  # a mistake in it is named here, and not in the server's log
    if saver.get("path") or saver.get("backend", "default") != "default" or store.get("path"):
        output.warn(
            f"{FILE} has its own checkpointer or store, which stays. Crash safety is off: a crash "
            "can lose a review, or pass a breakpoint."
        )
        http["app"] = _APP
        return False
    _ = StateSettings().postgres  # a mistake in it is named here, and not in the server's log
    _check_serde(saver.get("serde") or {})
    config |= DURABLE | {"http": http | DURABLE["http"]}
    for name, value in _CRASH_SAFE.items():
        if variables.get(name, value).lower() != value:
            output.warn(f"{name} is set to {value} here, which crash safety needs.")
        variables[name] = value
    return True


def _check_serde(serde: Any) -> None:
    try:
        _Serde.model_validate(serde, strict=True)
    except ValidationError:
        raise Invalid(
            f'In {FILE}, "checkpointer.serde" must look like {{"pickle_fallback": true}} or '
            '{"allowed_msgpack_modules": [["module", "Class"]]}.'
        ) from None
