"""`Signoff()`: the rules as an agent's only policy, enforced at each call."""

import asyncio
import contextlib
import contextvars
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from langchain.agents.middleware import ToolCallRequest
from langgraph.errors import GraphInterrupt
from langgraph.store.memory import InMemoryStore

from signoff.middleware import subagents
from signoff.middleware.gated_call import GatedCall
from signoff.middleware.once import Once
from signoff.middleware.previews import PreviewFunction
from signoff.middleware.records import Result

T = TypeVar("T")

# Not the loop's own threads: these wait for the service, which needs those.
_threads = ThreadPoolExecutor(64, "signoff-calls")
_running_calls: WeakValueDictionary[str, set[asyncio.Event]] = WeakValueDictionary()


class Signoff(Once):
    """Runs, refuses or pauses each tool call as its rule in `signoff.toml` says.

    `previews` gives, by a tool's name, a function of the call's arguments. It includes `Once`.
    """

    def __init__(self, *, previews: Mapping[str, PreviewFunction] | None = None) -> None:
        super().__init__()
        self._previews, self._subagents = dict(previews or {}), set[str]()
        self._spare_store = InMemoryStore()  # for a script that has none

    @property
    def name(self) -> str:
        return "Signoff"

    def subagents(self, *specs: Mapping[str, Any]) -> list[Any]:
        """Gate these and the general-purpose subagent, for `create_deep_agent(subagents=…)`."""
        gated = subagents.with_middleware(self, specs)
        self._subagents.update(subagents.names_of_gated(gated))
        return gated

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Result]
    ) -> Result:
        passage = self._gated_call(request)
        if instead := passage.begin():
            return instead
        try:
            with passage.running() as checked:
                result = handler(checked)
        except Exception as error:
            passage.raised(error)
            raise
        return passage.end(result)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Result]]
    ) -> Result:
        passage = self._gated_call(request)
        async with _pause_after_siblings(passage.task_id):
            if instead := await _run_in_thread(passage.begin):
                return instead
            try:
                with passage.running() as checked:
                    result = await handler(checked)
            except Exception as error:
                await _run_in_thread(partial(passage.raised, error))
                raise
            return await _run_in_thread(partial(passage.end, result))

    def _gated_call(self, request: ToolCallRequest) -> GatedCall:
        store = request.runtime.store or self._spare_store
        return GatedCall(request, store, self._previews, self._subagents)


async def _run_in_thread(work: Callable[[], T]) -> T:
    run = contextvars.copy_context().run
    return await asyncio.get_running_loop().run_in_executor(_threads, run, work)


@contextlib.asynccontextmanager
async def _pause_after_siblings(task_id: str) -> AsyncIterator[None]:
    """Delay a call's pause until the other calls of its task have ended or paused.

    A `ToolNode` pauses with its first call that does, and would leave the others half done.
    """
    siblings, done = _running_calls.setdefault(task_id, set()), asyncio.Event()
    siblings.add(done)
    try:
        yield
    except GraphInterrupt:
        done.set()
        await asyncio.gather(*(each.wait() for each in siblings))
        raise
    finally:
        done.set()
