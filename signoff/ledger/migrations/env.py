"""Alembic runs this, within the transaction of `Ledger.open`."""

from alembic import context

from signoff.ledger.schema import VERSION_TABLE

context.configure(context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
