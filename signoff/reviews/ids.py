"""New ids for messages and runs. Whoever takes a delivery over must make the same ones again."""

import contextlib
import itertools
import uuid
from collections.abc import Iterator
from contextvars import ContextVar

_series = ContextVar[Iterator[uuid.UUID]]("signoff_ids")


def new_id() -> str:
    return str(next(series) if (series := _series.get(None)) else uuid.uuid4())


@contextlib.contextmanager
def derived_from(delivery_id: str) -> Iterator[None]:
    """Make `new_id` give a repeatable series, derived from the delivery's id, within the block."""
    token = _series.set(uuid.uuid5(uuid.UUID(delivery_id), str(n)) for n in itertools.count())
    try:
        yield
    finally:
        _series.reset(token)
