"""Our tables in the state database, beside LangGraph's own."""

import sqlalchemy as sa

_metadata = sa.MetaData()

registry = sa.Table(
    "signoff_registry",
    _metadata,
    sa.Column("kind", sa.Text, primary_key=True),
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("format", sa.Integer),
    sa.Column("encoding", sa.Text),
    sa.Column("data", sa.LargeBinary),
)

# One row for each item of the store that a query can find.
embeddings = sa.Table(
    "signoff_embeddings",
    _metadata,
    sa.Column("prefix", sa.Text, primary_key=True),
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("data", sa.LargeBinary),
)


def create(connection: sa.Connection) -> None:
    """Create our tables.

    Items that LangGraph's own store had indexed stay indexed, and get their vectors anew.
    """
    tables = sa.inspect(connection).get_table_names()
    _metadata.create_all(connection)
    if "store_vectors" in tables and not connection.scalar(sa.select(embeddings.c.key).limit(1)):
        old = sa.table("store_vectors", sa.column("prefix"), sa.column("key"))
        connection.execute(embeddings.insert().from_select(old.c.keys(), old.select().distinct()))
        connection.execute(old.delete())
