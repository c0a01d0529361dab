"""Outgoing messages, sent from the ledger: notifications, chat cards and webhooks."""
