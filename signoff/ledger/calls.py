"""The state of each tool call under `Signoff()`. Its decision is on the trail."""

from dataclasses import dataclass
from typing import Literal

from signoff.ledger.database import Transaction
from signoff.ledger.schema import calls

State = Literal["waiting", "decided", "skipped", "started", "paused", "ran", "failed"]
"""A call that has started is "paused" while it may be entered again, as when its tool asks."""


@dataclass(frozen=True)
class StoredCall:
    state: State
    entry: int | None = None


def get(tx: Transaction, thread_id: str, key: str) -> StoredCall | None:
    row = tx.find(calls, thread_id=thread_id, key=key)
    return StoredCall(row.state, row.entry) if row else None


def put(tx: Transaction, thread_id: str, key: str, known: StoredCall) -> None:
    tx.put(calls, thread_id=thread_id, key=key, **vars(known))
