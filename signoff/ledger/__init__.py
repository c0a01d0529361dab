"""Our storage: reviews, votes, deliveries, events and the outbox, in SQLite or Postgres.

`database` opens it. Each other module has plain functions, to be called in `Ledger.read` or
`Ledger.write`, for one or two tables.
"""
