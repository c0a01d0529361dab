"""Split SQL into statements, and tell what kind each is."""

import logging
import re
import sqlite3
from dataclasses import dataclass

import sqlglot
from langchain.tools import ToolException
from sqlglot import Token, TokenType, exp
from sqlglot.errors import SqlglotError

LONGEST_SQL = 100_000
MOST_STATEMENTS = 100

_WRITES = (exp.Insert, exp.Update, exp.Delete, exp.Merge)
_TRANSACTION = "BEGIN START COMMIT END ROLLBACK ABORT SAVEPOINT RELEASE PREPARE"
# The settings that cannot change which rows a later statement means.
_HARMLESS_SETTING = re.compile(
    r"(RE)?SET\s+((LOCAL|SESSION)\s+)?(CONSTRAINTS|\w+_timeout|\w*work_mem)(?![\w.])", re.I
)

logging.getLogger("sqlglot").setLevel(logging.ERROR)  # it would log SQL that it cannot parse


@dataclass(frozen=True)
class Statement:
    source: str
    """All the SQL, to which the tokens' positions refer."""
    tokens: list[Token]
    text: str
    """The statement as it was written. This is what runs, never sqlglot's rendering of it."""
    tree: exp.Expr | None
    dialect: str

    @property
    def word(self) -> str:
        """The first keyword, in upper case."""
        return self.tokens[0].text.upper().split(" ")[0]

    @property
    def kind(self) -> str:
        if isinstance(self.tree, exp.Query):
            return "SELECT that writes" if self.writes_within else "SELECT"
        if isinstance(self.tree, _WRITES) and self.word != "REPLACE":
            return self.tree.key.upper()
        return self.word

    @property
    def writes_within(self) -> bool:
        inner = self.tree.find_all(*_WRITES, exp.Into) if self.tree else ()
        return any(node is not self.tree for node in inner)

    def written(self, tokens: list[Token]) -> str:
        """Return the source text that these tokens span."""
        return self.source[tokens[0].start : tokens[-1].end + 1] if tokens else ""


def split(sql: str, dialect_name: str) -> list[Statement]:
    """Split SQL into statements.

    Refuses transaction control, and settings that affect later ones.
    """
    if len(sql) > LONGEST_SQL:
        raise ToolException(f"The SQL is over the limit of {LONGEST_SQL:,} characters.")
    dialect = "sqlite" if dialect_name == "sqlite" else "postgres"
    try:
        tokens = sqlglot.tokenize(f"{sql}\n;", read=dialect)
    except SqlglotError:
        raise ToolException("The SQL has a quote or a comment that is never closed.") from None
    statements: list[Statement] = []
    own: list[Token] = []
    for token in tokens:
        if token.token_type != TokenType.SEMICOLON:
            own.append(token)
        elif own:
            text = sql[own[0].start : token.start].strip()
            # The body of an SQLite trigger has semicolons of its own.
            if (
                dialect != "sqlite"
                or token is tokens[-1]
                or sqlite3.complete_statement(f"{text}\n;")
            ):
                statements.append(Statement(sql, own, text, _parse(text, dialect), dialect))
                own = []
        if len(statements) > MOST_STATEMENTS:
            raise ToolException(f"The SQL is over the limit of {MOST_STATEMENTS} statements.")
    if not statements:
        raise ToolException("There is no statement in that SQL.")
    for word in (each.word for each in statements if each.word in _TRANSACTION.split()):
        raise ToolException(f"Leave out {word}: the statements already run in one transaction.")
    for each in statements[:-1]:
        sets = each.word in ("SET", "RESET") and not _HARMLESS_SETTING.match(each.text)
        if sets or any(token.text.lower() == "set_config" for token in each.tokens):
            raise ToolException(
                f"Leave out {each.word if sets else 'set_config'}: it could change which rows the "
                "later statements mean. Say it in them instead, as in schema.table."
            )
    return statements


def _parse(text: str, dialect: str) -> exp.Expr | None:
    if dialect == "sqlite" and text[:7].upper() == "REPLACE":  # sqlglot knows only its long form
        text = f"INSERT OR {text}"
    try:
        tree = sqlglot.parse_one(text, read=dialect)
    except (SqlglotError, RecursionError):
        return None
    aimless = isinstance(tree, _WRITES) and not tree.this  # its parser forgives a missing FROM
    return None if aimless or isinstance(tree, exp.Command) else tree
