"""The ledger's tables. `migrations/` makes them. JSON is kept as text, which can hold any."""

import sqlalchemy as sa

FORMAT = "2"
VERSION_TABLE = "signoff_ledger_format"

metadata = sa.MetaData()
# In SQLite, only a plain integer is the row's own id.
_Number = sa.BigInteger().with_variant(sa.Integer, "sqlite")

_KEPT = sa.text("salt IS NOT NULL")  # an event that has been erased has none

head = sa.Table(  # one row, which every writer locks
    "signoff_head",
    metadata,
    sa.Column("seq", _Number, primary_key=True, autoincrement=False),
    sa.Column("hash", sa.Text),
    sa.Column("change", _Number),
)
events = sa.Table(
    "signoff_events",
    metadata,
    sa.Column("seq", _Number, primary_key=True, autoincrement=False),
    sa.Column("type", sa.Text),
    sa.Column("at", sa.Text),
    sa.Column("thread_id", sa.Text),
    sa.Column("review_id", sa.Text),
    sa.Column("entry", _Number, index=True),  # the event that began its entry of the trail
    sa.Column("content", sa.Text),
    sa.Column("salt", sa.Text),
    sa.Column("digest", sa.Text),
    sa.Column("hash", sa.Text),
    sa.Index("ix_signoff_events_thread", "thread_id", "seq"),
    sa.Index("ix_signoff_events_kept", "at", sqlite_where=_KEPT, postgresql_where=_KEPT),
)
reviews = sa.Table(  # one row for each id that a review has had
    "signoff_reviews",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("origin", sa.Text),  # its id as the agent raised it
    sa.Column("thread_id", sa.Text, index=True),
    sa.Column("since", sa.Text),
    sa.Column("review", sa.Text),
    sa.Column("outcome", sa.Text),
    sa.Column("entry", _Number),
    sa.Column("results", sa.Text),
    sa.Column("approved", sa.Text),  # a mark for each call that it has let run
)
queue = sa.Table(  # the reviews that wait
    "signoff_queue",
    metadata,
    sa.Column("position", _Number, primary_key=True, autoincrement=False),  # `since`, in µs
    sa.Column("id", sa.Text),
    sa.Column("origin", sa.Text),
    sa.Column("key", sa.Text, index=True),
    sa.Column("thread_id", sa.Text, index=True),
    sa.Column("graph", sa.Text),
    sa.Column("tools", sa.Text),
    sa.Column("entry", sa.Text),
    sa.Column("text", sa.Text),
    sa.Column("labels", sa.Text),
    sa.Column("deadline", sa.Double),
    sa.Column("due", sa.Double, index=True),  # when a rule decides it
    sa.Column("policy", sa.Text, index=True),  # the version behind the three columns above
)
votes = sa.Table(
    "signoff_votes",
    metadata,
    sa.Column("origin", sa.Text, primary_key=True),
    sa.Column("thread_id", sa.Text, index=True),
    sa.Column("ballot", sa.Text),
)
threads = sa.Table(  # those that are not idle, or changed lately
    "signoff_threads",
    metadata,
    sa.Column("thread_id", sa.Text, primary_key=True),
    sa.Column("version", sa.Text, index=True),  # as last read. Empty where it must be read again.
    sa.Column("status", sa.Text, index=True),
    sa.Column("graph", sa.Text),
    sa.Column("trouble", sa.Text),
    sa.Column("doubt", sa.Text),
    sa.Column("alarm", sa.Text),  # a trouble that stays until it is acknowledged
    sa.Column("troubled", sa.Double, index=True),
    sa.Column("change", _Number, index=True),  # these three are values of the head's `change`
    sa.Column("decided", _Number),
    sa.Column("delivered", _Number),
    sa.Column("changed_at", sa.Double),
)
requesters = sa.Table(  # and the others who may see a thread: its tenant, and those a rule names
    "signoff_requesters",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("thread_id", sa.Text, primary_key=True, index=True),
    sa.Column("after", _Number),  # a thread's id can be used again. Earlier events are not theirs.
)
shown = sa.Table(  # which pauses each caller has been sent
    "signoff_shown",
    metadata,
    sa.Column("thread_id", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("mark", sa.Text, primary_key=True),
)
deliveries = sa.Table(  # the open deliveries
    "signoff_deliveries",
    metadata,
    sa.Column("thread_id", sa.Text, primary_key=True),
    sa.Column("id", sa.Text),
    sa.Column("holder", sa.Text),
    sa.Column("until", sa.Double),
    sa.Column("plan", sa.Text),
    sa.Column("step", sa.Text),
    sa.Column("progress", sa.LargeBinary),
)
runs = sa.Table(  # those whose end is not yet on record
    "signoff_runs",
    metadata,
    sa.Column("run_id", sa.Text, primary_key=True),
    sa.Column("thread_id", sa.Text),
    sa.Column("awaited", sa.Text),
)
calls = sa.Table(  # each tool call that `Signoff()` has asked about
    "signoff_calls",
    metadata,
    sa.Column("thread_id", sa.Text, primary_key=True),
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("state", sa.Text),
    sa.Column("entry", _Number),  # of the trail, where it was allowed, denied or decided
)
grants = sa.Table(
    "signoff_grants",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("thread_id", sa.Text, index=True),
    sa.Column("until", sa.Double, index=True),
    sa.Column("giver", sa.Text, index=True),  # in lower case
    sa.Column("content", sa.Text),
)
comments = sa.Table(
    "signoff_comments",
    metadata,
    sa.Column("entry", _Number, primary_key=True, autoincrement=False),  # of the trail
    sa.Column("thread_id", sa.Text, index=True),
    sa.Column("origin", sa.Text),
    sa.Column("author", sa.Text, index=True),  # in lower case
    sa.Column("content", sa.Text),
)
webhooks = sa.Table(  # the events are their outbox, and this is how far each has got in it
    "signoff_webhooks",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),  # a hash of its address
    sa.Column("after", _Number),
    sa.Column("failing_since", sa.Double),
    sa.Column("error", sa.Text),
)
cards = sa.Table(  # each review's message in a chat
    "signoff_cards",
    metadata,
    sa.Column("origin", sa.Text, primary_key=True),
    sa.Column("channel", sa.Text, primary_key=True),
    sa.Column("thread_id", sa.Text, index=True),
    sa.Column("message", sa.Text),  # its id there, once it has been posted
    sa.Column("shown", sa.Text),  # a hash of what it says
    sa.Column("due", sa.Double, index=True),  # since when it may be out of date
)
clicks = sa.Table(  # on cards, each from before it is acknowledged
    "signoff_clicks",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("at", sa.Double),
    sa.Column("due", sa.Double, index=True),  # null once processed, as is `content`
    sa.Column("content", sa.Text),
)
outbox = sa.Table(
    "signoff_outbox",
    metadata,
    sa.Column("address", sa.Text, primary_key=True),  # its hash
    sa.Column("mark", sa.Text, primary_key=True),
    sa.Column("origin", sa.Text, index=True),
    sa.Column("due", sa.Double, index=True),  # null once it has been sent
    sa.Column("notice", sa.Text),
)
replies = sa.Table(
    "signoff_replies",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("request", sa.Text),
    sa.Column("entry", _Number),
    sa.Column("result", sa.Text),
    sa.Column("at", sa.Double),
)
leases = sa.Table(
    "signoff_leases",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("holder", sa.Text),
    sa.Column("until", sa.Double),
)
facts = sa.Table(
    "signoff_facts",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("value", sa.Text),
)
