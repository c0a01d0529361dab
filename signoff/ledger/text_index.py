"""Finding rows by labels and by any part of a word, without reading the others.

Each database has a full-text index, and neither splits Chinese into words or looks inside one. So
they are given our own terms: a hash of each label, and of each run of up to three characters.
"""

import functools
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import TSQUERY, TSVECTOR
from xxhash import xxh3_64_hexdigest

from signoff.ledger.database import Transaction

_MOST_TERMS_OF_A_WORD = 8
_NEAREST, _NEAREST_PER_HIT = 3000, 40


@dataclass(frozen=True)
class Index:
    table: sa.TableClause

    def put(self, tx: Transaction, rowid: int, labels: Iterable[str], text: str = "") -> None:
        pieces = {piece for word in set(text.split()) for piece in _ngrams(word)}
        terms = " ".join([*map(_label_term, labels), *map(_ngram_term, pieces)])
        tx.run(_insert(self.table, tx.is_sqlite), {"id": rowid, "given": terms})

    def remove(self, tx: Transaction, rowid: int) -> None:
        tx.delete(self.table, rowid=rowid)

    def match(
        self,
        tx: Transaction,
        labels: Iterable[str],
        words: Iterable[str] = (),
        *any_of: Sequence[tuple[str, Sequence[str]]],
    ) -> sa.ColumnElement[bool] | None:
        """Build the condition for rows that have all the labels, and may have all the words.

        For each `any_of`, they also have one of those labels, and none of the others beside it.
        Returns None where every row matches.
        """
        both, either, unless = (" AND ", " OR ", " NOT ") if tx.is_sqlite else ("&", "|", "&!")
        terms = [
            *map(_label_term, labels),
            *(_ngram_term(p) for word in words for p in _search_ngrams(word)),
        ]
        for choices in filter(None, any_of):
            ways = (unless.join(map(_label_term, [label, *others])) for label, others in choices)
            terms.append("(" + either.join(f"({way})" for way in ways) + ")")
        if not terms:
            return None
        if tx.is_sqlite:
            return sa.literal_column(self.table.name).bool_op("MATCH")(both.join(terms))
        return sa.column("terms").bool_op("@@")(sa.cast(both.join(terms), TSQUERY))

    def first(
        self,
        tx: Transaction,
        match: sa.ColumnElement[bool],
        after: int | None,
        count: int,
        *,
        backwards: bool = False,
    ) -> Sequence[int]:
        """Return the ids of the next `count` rows that match, in order.

        Postgres's index gives no order, and its planner misjudges how many rows match. So the
        nearest rows are read first, and the index is asked only if matches are rare among them.
        """
        rowid, order = sa.column("rowid", sa.BigInteger), sa.desc if backwards else sa.asc
        beyond = [] if after is None else [rowid < after if backwards else rowid > after]

        def hits(rows: sa.FromClause, key: sa.ColumnElement[int]) -> Sequence[int]:
            found = sa.select(rowid).select_from(rows).where(match, *beyond)
            return tx.run(found.order_by(order(key)).limit(count)).scalars().all()

        if tx.is_sqlite:
            return hits(self.table, rowid)
        rest = self.table.select().where(*beyond).order_by(order(rowid))
        near = hits(rest.limit(_NEAREST + _NEAREST_PER_HIT * count).subquery(), rowid)
        return near if len(near) == count else hits(self.table, rowid + 0)


QUEUE, TRAIL = (
    Index(sa.table(f"signoff_{name}_terms", sa.column("rowid"), sa.column("terms")))
    for name in ("queue", "trail")
)


@functools.cache
def _insert(table: sa.TableClause, is_sqlite: bool) -> sa.Executable:
    given = sa.bindparam("given", type_=sa.Text)
    terms = given if is_sqlite else sa.cast(given, TSVECTOR)
    return table.insert().values(rowid=sa.bindparam("id"), terms=terms)


def _ngrams(word: str) -> Iterable[str]:
    return (word[n : n + size] for size in (1, 2, 3) for n in range(len(word) - size + 1))


def _search_ngrams(word: str) -> list[str]:
    every = [word[n : n + 3] for n in range(len(word) - 2)] or [word]
    return every[:: -(-len(every) // _MOST_TERMS_OF_A_WORD)]


def _label_term(label: str) -> str:
    return f"l{xxh3_64_hexdigest(label.encode(errors='replace'))}"


def _ngram_term(piece: str) -> str:
    return f"p{zlib.crc32(piece.encode(errors='replace')):x}"
