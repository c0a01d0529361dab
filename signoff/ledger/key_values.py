"""Single values that the service must remember."""

import json
from typing import Any, Literal

from signoff.ledger.database import Transaction
from signoff.ledger.schema import facts
from signoff.reviews import serialization

Name = Literal["imported", "restored", "policy", "rules since"]


def get(tx: Transaction, name: Name) -> Any:
    return (row := tx.find(facts, name=name)) and json.loads(row.value)


def put(tx: Transaction, name: Name, value: Any) -> None:
    tx.put(facts, name=name, value=serialization.dumps(value))
