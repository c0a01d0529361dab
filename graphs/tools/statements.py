"""Reading SQL: where its statements end, and which SELECT finds the rows that each would touch."""

import logging
import sqlite3
from dataclasses import dataclass

import sqlglot
from langchain.tools import ToolException
from sqlglot import TokenType, exp
from sqlglot.errors import SqlglotError

LONGEST_SQL = 100_000
MOST_STATEMENTS = 100

_WRITES = (exp.Insert, exp.Update, exp.Delete, exp.Merge)
_TRANSACTION = {
    "BEGIN",
    "START",
    "COMMIT",
    "END",
    "ROLLBACK",
    "ABORT",
    "SAVEPOINT",
    "RELEASE",
    "PREPARE",
}

logging.getLogger("sqlglot").setLevel(logging.ERROR)  # it would log SQL that it cannot parse


@dataclass(frozen=True)
class Statement:
    text: str
    """As it was written. This is what runs, never sqlglot's rendering of it."""
    word: str
    tree: exp.Expr | None
    dialect: str

    @property
    def kind(self) -> str:
        if isinstance(self.tree, exp.Query):
            return "SELECT that writes" if self._writes_within else "SELECT"
        return self.tree.key.upper() if isinstance(self.tree, _WRITES) else self.word

    @property
    def _writes_within(self) -> bool:
        inner = self.tree.find_all(*_WRITES, exp.Into) if self.tree else ()
        return any(node is not self.tree for node in inner)

    @property
    def targets(self) -> list[exp.Table]:
        """The tables that it changes or, for a query, reads."""
        match self.tree:
            case exp.Insert() | exp.Update() | exp.Delete() | exp.Alter() | exp.Create():
                return list(self.tree.this.find_all(exp.Table))[:1]
            case None:
                return []
        own = {cte.alias for cte in self.tree.find_all(exp.CTE)}
        return [table for table in self.tree.find_all(exp.Table) if table.name not in own]

    def sql(self, query: exp.Expr) -> str:
        return query.sql(self.dialect, comments=False)

    def touched(self) -> list[exp.Select]:
        """Queries with one row for each that would be touched. Raises if there can be none."""
        tree = self.tree
        if self._writes_within:
            raise ToolException("it changes data from within a query.")
        match tree:
            case exp.Query():
                return []
            case exp.TruncateTable() | exp.Drop(args={"kind": "TABLE"}):
                return [exp.select("*").from_(table) for table in self.targets]
            case exp.Insert() | exp.Update() if (
                str(tree.args.get("alternative")).upper() == "REPLACE"
            ):
                raise ToolException("OR REPLACE may also delete rows, and which cannot be told.")
            case exp.Insert(expression=exp.Expr() as source):
                return [self._under_with(exp.select("*").from_(_added(source)))]
            case exp.Update() | exp.Delete():
                return [self._matching(tree, [exp.Star()], joined=False)]
            case None | exp.Command():
                raise ToolException(f"this {self.word} could not be parsed.")
        raise ToolException(f"the rows that {self.word} touches cannot be counted beforehand.")

    def assignments(self) -> dict[str, exp.Expr]:
        """An UPDATE's new values, if each is a plain `column = value`."""
        pairs = self.tree.expressions if isinstance(self.tree, exp.Update) else []
        plain = all(
            isinstance(p.this, exp.Column) and self.sql(p.expression).upper() != "DEFAULT"
            for p in pairs
        )
        return {pair.this.name: pair.expression for pair in pairs} if plain else {}

    def before_and_after(self) -> exp.Select:
        """Each row that an UPDATE matches, followed by its new values."""
        assert isinstance(self.tree, exp.Update)
        row = exp.Column(this=exp.Star(), table=name_of(self.tree.this))
        return self._matching(self.tree, [row, *self.assignments().values()], joined=True)

    def _matching(self, tree: exp.Expr, columns: list[exp.Expr], *, joined: bool) -> exp.Select:
        if any(cte.alias.lower() == tree.this.name.lower() for cte in tree.find_all(exp.CTE)):
            raise ToolException("a WITH query has the same name as the table.")
        query = exp.select(*(column.copy() for column in columns)).from_(tree.this.copy())
        where = tree.args["where"].this.copy() if tree.args.get("where") else None
        others = (
            tree.args["from_"].this
            if tree.args.get("from_")
            else next(iter(tree.args.get("using") or []), None)
        )
        if others and joined:
            query.append("joins", exp.Join(this=others.copy()))
        elif others:  # a row is touched once, however many others it joins
            where = exp.Exists(this=exp.select("1").from_(others.copy()).where(where))
        for clause in ("order", "limit", "offset"):
            query.set(clause, tree.args[clause].copy() if tree.args.get(clause) else None)
        return self._under_with(query.where(where))

    def _under_with(self, query: exp.Select) -> exp.Select:
        if self.tree and (ctes := self.tree.args.get("with_")):
            query.set("with_", ctes.copy())
        return query


def name_of(table: exp.Table) -> exp.Expr:
    """What the rest of the statement calls the table."""
    name: exp.Expr = table.args["alias"].this if table.alias else table.this
    return name.copy()


def _added(source: exp.Expr) -> exp.Subquery:
    if isinstance(source, exp.Values):  # DEFAULT means nothing outside an INSERT
        source = source.transform(
            lambda n: (
                exp.Literal.string("DEFAULT")
                if isinstance(n, exp.Var) and n.name == "DEFAULT"
                else n
            )
        )
    return exp.Subquery(this=source.copy(), alias=exp.TableAlias(this=exp.to_identifier("added")))


def split(sql: str, dialect_name: str) -> list[Statement]:
    if len(sql) > LONGEST_SQL:
        raise ToolException(f"The SQL is over the limit of {LONGEST_SQL:,} characters.")
    dialect = "sqlite" if dialect_name == "sqlite" else "postgres"
    try:
        tokens = sqlglot.tokenize(f"{sql}\n;", read=dialect)
    except SqlglotError:
        raise ToolException("The SQL has a quote or a comment that is never closed.") from None
    statements, first = [], None
    for token in tokens:
        if token.token_type != TokenType.SEMICOLON:
            first = first or token
        elif first:
            text = sql[first.start : token.start].strip()
            # The body of an SQLite trigger has semicolons of its own.
            if (
                dialect != "sqlite"
                or token is tokens[-1]
                or sqlite3.complete_statement(f"{text}\n;")
            ):
                statements.append(_statement(text, first.text.upper().split(" ")[0], dialect))
                first = None
        if len(statements) > MOST_STATEMENTS:
            raise ToolException(f"The SQL is over the limit of {MOST_STATEMENTS} statements.")
    if not statements:
        raise ToolException("There is no statement in that SQL.")
    return statements


def _statement(text: str, word: str, dialect: str) -> Statement:
    if word in _TRANSACTION:
        raise ToolException(f"Leave out {word}: the statements already run in one transaction.")
    try:
        tree = sqlglot.parse_one(text, read=dialect)
    except (SqlglotError, RecursionError):
        tree = None
    aimless = isinstance(tree, _WRITES) and not tree.this  # its parser forgives a missing FROM
    return Statement(text, word, None if aimless else tree, dialect)
