"""Telling people that a review waits and other systems what has happened, from the ledger."""
