"""Single values that the service must remember."""

import json
from typing import Any, Literal

import sqlalchemy as sa

from signoff.ledger.database import Transaction
from signoff.ledger.schema import facts
from signoff.reviews import wire

Name = Literal["imported", "restored", "policy"]


def get(tx: Transaction, name: Name) -> Any:
    return json.loads(tx.run(sa.select(facts.c.value).filter_by(name=name)).scalar() or "null")


def put(tx: Transaction, name: Name, value: Any) -> None:
    tx.put(facts, name=name, value=wire.dumps(value))
