"""The stored result of each decision that had an `Idempotency-Key`."""

import time
from typing import Any

from signoff.ledger.database import Transaction
from signoff.ledger.schema import replies

KEPT_SECONDS = 24 * 3600


def get(tx: Transaction, key: str) -> Any:
    return tx.find(replies, key=key)


def put(tx: Transaction, key: str, request: str, entry: int, result: str) -> None:
    tx.put(replies, key=key, request=request, entry=entry, result=result, at=time.time())


def forget(tx: Transaction, older_than: float = KEPT_SECONDS) -> None:
    tx.run(replies.delete().where(replies.c.at < time.time() - older_than))
