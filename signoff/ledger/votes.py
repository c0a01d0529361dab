"""The ballots of the reviews that wait."""

import json
from collections.abc import Collection

from signoff.ledger.database import Transaction
from signoff.ledger.schema import votes
from signoff.reviews import serialization
from signoff.reviews.json_values import Json


def put(tx: Transaction, thread_id: str, origin: str, ballot: Json) -> None:
    tx.put(votes, origin=origin, thread_id=thread_id, ballot=serialization.dumps(ballot))


def list_ballots(
    tx: Transaction, thread_ids: Collection[str] | None = None
) -> list[tuple[str, str, Json]]:
    """Return (thread id, original review id, ballot) for those threads, or for all."""
    found = tx.find_among(votes, thread_ids)
    return [(row.thread_id, row.origin, json.loads(row.ballot)) for row in found]


def keep_only(tx: Transaction, thread_id: str, origins: Collection[str]) -> None:
    tx.run(votes.delete().filter_by(thread_id=thread_id).where(votes.c.origin.not_in(origins)))
