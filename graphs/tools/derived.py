"""Derive the SELECT that finds the rows which a statement would touch.

It is put together from the statement's own text. sqlglot finds the clauses, but what it renders may
mean something else: on SQLite it turns `CAST(x AS date)` into `DATE(x)`.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from langchain.tools import ToolException
from sqlglot import Token, exp
from sqlglot import TokenType as T

from graphs.tools.statements import Statement
from signoff.translatable import stored

_VERBS = {T.INSERT, T.UPDATE, T.DELETE}
_TAIL = {T.ORDER_BY, T.LIMIT}


@dataclass(frozen=True)
class Derived:
    """The clauses of a SELECT that finds the rows which a statement would touch."""

    source: str
    """What follows FROM: a table with its alias, or a subquery."""
    table: exp.Table | None = None
    head: str = ""
    others: str = ""
    where: str = ""
    tail: str = ""
    values: dict[str, str] = field(default_factory=dict)
    """An UPDATE's new values, by column."""
    by_chance: bool = False
    """Whether it may find other rows each time, in the same data."""

    @property
    def name(self) -> str:
        """The name or alias by which the statement refers to its table."""
        assert self.table
        return str(
            (self.table.args["alias"].this if self.table.alias else self.table.this).sql("postgres")
        )

    def rows(self, also: str = "", values: dict[str, str] | None = None) -> str:
        """Build the SELECT, which gives one row for each that is touched.

        `also` is a further condition. With `values`, each row is followed by its new values.
        """
        source, where, columns = self.source, self.where, "*"
        if values:
            new = (f'{value} AS "new {number}"' for number, value in enumerate(values.values()))
            columns = ", ".join([f"{self.name}.*", *new])
            source += f", {self.others}" if self.others else ""
        elif self.others:  # a row is touched once, however many others it joins
            where = f"EXISTS (SELECT 1 FROM {self.others} WHERE {where or 'true'})"
        conditions = " AND ".join(f"({each})" for each in (where, also) if each)
        where = conditions and f"WHERE {conditions}"
        return f"{self.head} SELECT {columns} FROM {source} {where} {self.tail}"


def derive(statement: Statement) -> list[Derived]:
    """Derive the SELECTs for a statement: one, or one per table of a DROP or TRUNCATE.

    Raises `ToolException`, with the reason, if its rows cannot be determined.
    """
    tree = statement.tree
    if statement.writes_within:
        raise ToolException(stored("it changes data from within a query."))
    if statement.word == "REPLACE" or (
        tree and str(tree.args.get("alternative")).upper() == "REPLACE"
    ):
        raise ToolException(stored("REPLACE may also delete rows, and which cannot be told."))
    match tree:
        case exp.TruncateTable() | exp.Drop(args={"kind": "TABLE"}):
            return [Derived(each.sql(statement.dialect), each) for each in tree.find_all(exp.Table)]
        case exp.Insert(expression=exp.Expr()):
            return [_derive_insert(statement)]
        case exp.Update() | exp.Delete():
            if any(cte.alias.lower() == tree.this.name.lower() for cte in tree.find_all(exp.CTE)):
                raise ToolException(stored("a WITH query has the same name as the table."))
            return [_derive_update_or_delete(statement, tree)]
        case None:
            raise ToolException(
                stored(
                    "this {word} is not understood, and may change anything.", word=statement.word
                )
            )
    raise ToolException(
        stored("the rows that {word} touches cannot be counted beforehand.", word=statement.word)
    )


def left_to_chance(statement: Statement, *, apart_from: tuple[str, ...] = ()) -> bool:
    """Whether the statement asks for something random, or lets Postgres choose a LIMIT's rows."""
    tree = statement.tree
    assert tree
    for node in tree.walk(prune=lambda node: node.parent is tree and node.arg_key in apart_from):
        match node:
            case exp.Rand() | exp.Uuid() | exp.TableSample():
                return True
            case exp.Anonymous() if node.name.lower().startswith(("random", "uuid")):
                return True
            case exp.Query() if node.args.get("limit") and not node.args.get("order"):
                if statement.dialect == "postgres":
                    return True
    return False


def _split_tokens(tokens: list[Token], at: Callable[[int], bool]) -> Iterator[list[Token]]:
    """Split the tokens, starting a new piece wherever `at` holds outside all brackets."""
    depth = start = 0
    for i, token in enumerate(tokens):
        if depth == 0 and at(i):
            yield tokens[start:i]
            start = i
        depth += token.token_type in (T.L_PAREN, T.L_BRACKET)
        depth -= token.token_type in (T.R_PAREN, T.R_BRACKET)
    yield tokens[start:]


def _derive_update_or_delete(statement: Statement, tree: exp.Update | exp.Delete) -> Derived:
    tokens, written = statement.tokens, statement.written
    words = {*_VERBS, *_TAIL, T.SET, T.FROM, T.USING, T.WHERE, T.RETURNING}

    def begins_clause(i: int) -> bool:
        in_a_join = (
            tokens[i].token_type == T.USING
            and tokens[i + 1].token_type == T.L_PAREN
            and tokens[i + 2].token_type not in (T.SELECT, T.VALUES, T.WITH)
        )
        return (
            tokens[i].token_type in words
            and tokens[i - 1].token_type != T.DISTINCT
            and not in_a_join
        )

    head, *rest = _split_tokens(tokens, begins_clause)
    clause = {piece[0].token_type: piece[1:] for piece in rest}
    tail = [token for piece in rest if piece[0].token_type in _TAIL for token in piece]
    values = {}
    if isinstance(tree, exp.Update):
        table, others = (
            clause[T.UPDATE][2 * bool(tree.args.get("alternative")) :],
            clause.get(T.FROM),
        )
        pairs = list(_split_tokens(clause[T.SET], lambda i: clause[T.SET][i].token_type == T.COMMA))
        pairs[1:] = [pair[1:] for pair in pairs[1:]]
        if all(pair[1].token_type == T.EQ and pair[2].token_type != T.DEFAULT for pair in pairs):
            values = {pair[0].text: written(pair[2:]) for pair in pairs}
    else:
        table, others = clause[T.FROM], clause.get(T.USING)
    where = written(clause.get(T.WHERE, []))
    return Derived(
        written(table),
        tree.this,
        written(head),
        written(others or []),
        where,
        written(tail),
        values,
        left_to_chance(statement, apart_from=("expressions", "returning")),
    )


def _derive_insert(statement: Statement) -> Derived:
    tokens = statement.tokens

    def begins_part(i: int) -> bool:
        upsert = tokens[i].token_type == T.ON and tokens[i + 1].text.upper() == "CONFLICT"
        return upsert or tokens[i].token_type in (T.INSERT, T.RETURNING)

    head, insert, *_ = _split_tokens(tokens, begins_part)
    _, *query = _split_tokens(insert, lambda i: insert[i].token_type in (T.SELECT, T.WITH))
    if not query:
        raise ToolException(stored("what it inserts could not be told."))
    source = statement.written([token for piece in query for token in piece])
    return Derived(f"({source}) AS added", head=statement.written(head))
