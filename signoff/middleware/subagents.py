"""Gates deepagents' subagents, which inherit no middleware."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextvars import ContextVar
from typing import Any

from signoff.reviews.gates import OWN_NODE
from signoff.reviews.json_values import Json

current: ContextVar[tuple[str, str]] = ContextVar("signoff_subagent", default=("", ""))
"""The running subagent's name and task. Unlike metadata, no caller can set this."""


def with_middleware(middleware: Any, specs: Sequence[Mapping[str, Any]]) -> list[Any]:
    """Add the middleware to each subagent's spec, unless it is compiled or is another graph."""
    from deepagents.middleware.subagents import GENERAL_PURPOSE_SUBAGENT

    def gated(spec: Mapping[str, Any]) -> Mapping[str, Any]:
        if "runnable" in spec or "graph_id" in spec:
            return spec
        others = [each for each in spec.get("middleware", ()) if each.name != middleware.name]
        return {**spec, "middleware": [*others, middleware]}

    named = any(spec["name"] == GENERAL_PURPOSE_SUBAGENT["name"] for spec in specs)
    return list(map(gated, specs if named else [GENERAL_PURPOSE_SUBAGENT, *specs]))


def names_of_gated(specs: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    for spec in specs:
        if "runnable" not in spec or OWN_NODE in spec["runnable"].get_graph().nodes:
            yield spec["name"]


def started_by(tool: str, args: Json) -> tuple[str, str] | None:
    """The name and the task of the subagent that the call starts."""
    if tool == "task" and "subagent_type" in args:
        return str(args["subagent_type"]), str(args.get("description", ""))
    return None


def refusal(tool: str, args: Json, gated: Collection[str]) -> str | None:
    """Return why the call may not run if it starts an ungated subagent, and else None."""
    if not (started := started_by(tool, args)) or started[0] in gated:
        return None
    return (
        f"No subagent {started[0]!r} has Signoff(), so its calls would pass no rule. Those that "
        f"have it: {', '.join(sorted(gated)) or 'none'}. The developer gives it to them with "
        "create_deep_agent(subagents=signoff.subagents(…))."
    )
