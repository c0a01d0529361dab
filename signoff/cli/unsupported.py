"""Refuses the settings, variables and flags that `signoff up` does not support."""

from collections.abc import Iterator, Mapping
from typing import Any

from signoff.errors import Invalid
from signoff.reviews.json_values import Json

_EXPIRES = "would delete waiting reviews and the trail"
_ENCRYPTS = "is not applied: `signoff up` would store the state unencrypted"
_NEEDED = "takes away routes that reviewing needs"
_JAVASCRIPT = "needs LangGraph.js. Start that server, and then `signoff console --url URL`"
_SETTINGS = {
    "checkpointer.ttl": _EXPIRES,
    "store.ttl": _EXPIRES,
    "encryption": _ENCRYPTS,
    "disable_persistence": "would lose waiting reviews, so `signoff up` always stores them",
    "node_version": _JAVASCRIPT,
    **{f"http.disable_{name}": _NEEDED for name in ("assistants", "threads", "runs", "store")},
}
_VARIABLES = {
    "LANGGRAPH_THREAD_TTL": _EXPIRES,
    "LANGGRAPH_AES_KEY": _ENCRYPTS,
    "LANGGRAPH_ENCRYPTION": _ENCRYPTS,
}
_PROXY = "Put a proxy with TLS in front of the server instead"
_FLAGS = {
    "--tunnel": f"It would open the server to the internet. {_PROXY}",
    "--ssl-certfile": _PROXY,
    "--ssl-keyfile": _PROXY,
    "--studio-url": "Only LangChain's own Studio is linked to and let in",
}
_SCRIPTS = (".ts", ".mts", ".cts", ".js", ".mjs", ".cjs")


def refuse_settings(config: Json, variables: Mapping[str, str], file: str) -> None:
    found = [f'In {file}, "{name}" {why}.' for name, why in _unsupported_settings(config)]
    found += [f"{name} {why}." for name, why in _VARIABLES.items() if variables.get(name)]
    if found:
        advice = f"Take it out. To keep it for hosting, give a copy of {file} with --config."
        raise Invalid("\n".join([*found, advice]))


def refuse_flags(given: Mapping[str, object]) -> None:
    for flag in [flag for flag, value in given.items() if value][:1]:
        raise Invalid(f"`signoff up` cannot keep {flag}. {_FLAGS[flag]}.")


def _unsupported_settings(config: Json) -> Iterator[tuple[str, str]]:
    for name, why in _SETTINGS.items():
        value: Any = config
        for part in name.split("."):
            value = (value or {}).get(part)
        if value:
            yield name, why
    sources = {f"graphs.{name}": path for name, path in graph_paths(config).items()}
    for name, path in (sources | {"http.app": config.get("http", {}).get("app")}).items():
        if str(path).partition(":")[0].endswith(_SCRIPTS):
            yield name, _JAVASCRIPT


def graph_paths(config: Json) -> dict[str, str]:
    graphs = config.get("graphs") or {}
    return {name: str(g.get("path") if isinstance(g, dict) else g) for name, g in graphs.items()}
