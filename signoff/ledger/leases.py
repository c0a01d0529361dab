"""Leases, which give a job to one process at a time among those that share a ledger."""

import time

from signoff.ledger.database import Transaction
from signoff.ledger.schema import leases


def take(tx: Transaction, name: str, holder: str, seconds: float) -> bool:
    """Take or renew a lease. False if another holder has it."""
    held = tx.find(leases, name=name)
    if held and held.holder != holder and held.until > time.time():
        return False
    tx.put(leases, name=name, holder=holder, until=time.time() + seconds)
    return True


def release(tx: Transaction, name: str, holder: str) -> None:
    tx.delete(leases, name=name, holder=holder)
