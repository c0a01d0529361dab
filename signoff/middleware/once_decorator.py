"""`@once`, for a function that a node calls itself. LangGraph runs a node again at each resume."""

import asyncio
import contextlib
import functools
import inspect
import json
import re
import threading
from collections import Counter
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast, get_type_hints

from langchain.tools import ToolException, ToolRuntime
from langgraph.config import get_config
from langgraph.errors import GraphInterrupt
from langgraph.runtime import ExecutionInfo, get_runtime
from langgraph.store.base import Item
from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from signoff.middleware.records import FORMAT, namespace, to_json
from signoff.reviews.json_values import digest
from signoff.reviews.messages import HELD, UNKNOWN

P = ParamSpec("P")
T = TypeVar("T")

_INJECTED_ARGS = ("config", "callbacks", "run_manager")  # by LangChain, and anew for each run
_counting = threading.Lock()


def once(function: Callable[P, T]) -> Callable[P, T]:
    """Make a function return its recorded result when its step is run again. Put it under `@tool`.

    A later step may make the same call anew. One that never finished raises `ToolException`.
    """

    @functools.wraps(function)
    def blocking(*args: P.args, **kwargs: P.kwargs) -> T:
        call = _Call(function, args, kwargs)
        if call.has_begun():
            return cast(T, call.result())
        try:
            return call.ended(function(*args, **kwargs))
        except GraphInterrupt:  # it has paused, and is meant to be entered again
            call.forget()
            raise

    @functools.wraps(function)
    async def waiting(*args: P.args, **kwargs: P.kwargs) -> Any:
        call = _Call(function, args, kwargs)
        if await asyncio.to_thread(call.has_begun):
            return call.result()
        try:
            result = await function(*args, **kwargs)  # type: ignore[misc]
        except GraphInterrupt:
            await asyncio.to_thread(call.forget)
            raise
        return await asyncio.to_thread(call.ended, result)

    return cast(Callable[P, T], waiting) if inspect.iscoroutinefunction(function) else blocking


class _Call:
    def __init__(self, function: Callable[..., Any], args: Any, kwargs: Any) -> None:
        runtime = get_runtime()
        if runtime.store is None or runtime.execution_info is None:
            raise ValueError("@once needs a store. A server gives one; elsewhere, pass store=.")
        self._function, self._store, step = function, runtime.store, runtime.execution_info
        given = inspect.signature(function).bind(*args, **kwargs).arguments.items()
        own = {k: v for k, v in given if k not in _INJECTED_ARGS and not isinstance(v, ToolRuntime)}
        node = re.sub(r":[^|]*", "", step.checkpoint_ns)
        # An object, such as a connection, is made anew at each entry. So only its type counts.
        plain = to_jsonable_python(own, bytes_mode="base64", fallback=lambda v: type(v).__name__)
        names = digest([node, function.__qualname__, plain]), digest([node, function.__qualname__])
        call, place = (f"{name} {_next_call_number(step, name)}" for name in names)
        self._keys, self._places = ((f"{step.task_id} {n}", f"latest {n}") for n in (call, place))
        self._held = bool(get_config().get("metadata", {}).get(HELD))
        self._record: dict[str, Any] = {"format": FORMAT, "finished": False, "result": None}

    def has_begun(self) -> bool:
        """Return whether the call has begun before. If it has not, record it as begun now.

        After a repair or a saved edit, Signoff begins the same step again under another id.
        """
        earlier = self._find(self._keys)
        if not earlier and self._find(self._places):
            raise ToolException(
                f"{self._function.__name__} ran when this step was first entered, and is given "
                "other arguments now. It did not run again. Make them in an earlier step."
            )
        self._record = earlier.value if earlier else self._record
        if not earlier or self._held:
            self._save()
            for key in self._places:
                self._store.put(namespace(), key, {"format": FORMAT}, index=False, ttl=None)
        return bool(earlier)

    def _find(self, keys: tuple[str, str]) -> Item | None:
        found = (self._store.get(namespace(), key) for key in keys[: 1 + self._held])
        return next(filter(None, found), None)

    def result(self) -> Any:
        if not self._record["finished"]:
            raise ToolException(f"{self._function.__name__}: {UNKNOWN}")
        plain = json.loads(self._record["result"])
        with contextlib.suppress(Exception):  # no type is given, or it is not JSON's to hold
            return TypeAdapter(get_type_hints(self._function)["return"]).validate_python(plain)
        return plain

    def ended(self, result: T) -> T:
        with contextlib.suppress(Exception):  # it has run, and its caller must hear of that
            self._record = self._record | {"finished": True, "result": to_json(result)}
            self._save()
        return result

    def forget(self) -> None:
        for key in (*self._keys, *self._places):
            self._store.delete(namespace(), key)

    def _save(self) -> None:
        for key in self._keys:
            self._store.put(namespace(), key, self._record, index=False, ttl=None)


def _next_call_number(step: ExecutionInfo, name: str) -> int:
    """Count a call of that name in this entry of the step, and return its number."""
    with _counting:
        counts = _counts(step, id(step))
        counts[name] += 1
        return counts[name]


@functools.lru_cache(10_000)
def _counts(step: ExecutionInfo, identity: int) -> Counter[str]:
    """Return the call counts of one entry of a step.

    `identity` is part of the key: LangGraph makes a new `step` for each entry, which may equal the
    last.
    """
    return Counter()
