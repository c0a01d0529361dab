"""What a task was given besides its input, for the rules that ask about it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from langgraph_sdk.client import LangGraphClient

from signoff.reviews.ledger_notes import Notes
from signoff.reviews.masking import masked
from signoff.runtime import runs
from signoff.runtime.thread_rows import row_of


def with_task(notes: Notes, rows: Sequence[runs.RunRow], metadata: Mapping[str, Any]) -> Notes:
    """Add the task's context and metadata to the notes, masked. `metadata` is the thread's."""
    task = runs.task_request(rows, metadata)
    given = {key: masked(task.get(key, {}), in_settings=True) for key in ("context", "metadata")}
    return replace(notes, **given)


async def reading_task(client: LangGraphClient, thread_id: str, notes: Notes) -> Notes:
    """Like `with_task`, but fetch the runs and the metadata first."""
    rows = await runs.list_runs(client, thread_id)
    return with_task(notes, rows, (await row_of(client, thread_id))["metadata"] or {})
