"""Telling people that a review waits, from the ledger's outbox."""
