"""The store: its items are in the database, and it searches them as `langgraph dev` does.

LangGraph's SQL stores read filters in other ways, and need an extension for vectors. So they only
narrow a search down, and its in-memory store, which that server uses, does the rest.
"""

import asyncio
import re
from collections.abc import Iterable
from typing import Any

import ormsgpack
import sqlalchemy as sa
from langchain_core.embeddings import Embeddings
from langgraph.config import get_config
from langgraph.store.base import BaseStore, Op, PutOp, Result, SearchItem, SearchOp
from langgraph.store.memory import InMemoryStore

from signoff.durable.retry import Retry, blocking
from signoff.durable.schema import embeddings

_ALL = 2**31 - 1

Vectors = dict[str, list[float]]
"""Embeddings, keyed by their texts."""


class Store(BaseStore):
    def __init__(self, patiently: Retry, index: Any = None, model: str = "") -> None:
        """`index` is `store.index` with its embeddings loaded, and `model` is what named them."""
        self._retry, self._index, self._model = patiently, index, model
        self._loop = asyncio.get_running_loop()

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return blocking(self._loop, lambda: self.abatch(ops))

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return [await self._apply(op) for op in ops]

    async def _apply(self, op: Op) -> Result:
        if isinstance(op, SearchOp):
            simple = dict(filter(_is_simple, (op.filter or {}).items()))
            if simple != (op.filter or {}) or (op.query and self._index):
                return await self._search(op, simple)
        if isinstance(op, PutOp) and (self._index or op.value is None):
            await self._save_vectors(op, await self._vectors_of(op, {}))
        result: Result = await self._in_database(op)
        return result

    async def _search(self, op: SearchOp, simple: dict[str, Any]) -> list[SearchItem]:
        items = await self._in_database(SearchOp(op.namespace_prefix, simple, _ALL))
        indexed = await self._indexed(op) if op.query and self._index else {}
        known: Vectors = {}
        memory = self._in_memory(known)
        for item in items:
            record = indexed.get((".".join(item.namespace), item.key), {"fields": False})
            put = PutOp(item.namespace, item.key, item.value, record.get("fields"))
            saved = record["vectors"] if record.get("model") == self._model else {}
            if (vectors := await self._vectors_of(put, saved)) != saved:
                await self._save_vectors(put, vectors)
            known.update(vectors)
            await memory.abatch([put])
        (found,) = await memory.abatch([op])
        assert isinstance(found, list)
        by_place = {(item.namespace, item.key): item for item in items}
        hits: list[Any] = found
        for hit in hits:  # the stored items have the true times
            by_place[hit.namespace, hit.key].score = hit.score
        return [by_place[hit.namespace, hit.key] for hit in hits]

    async def _vectors_of(self, op: PutOp, saved: Vectors) -> Vectors:
        """Return the vectors that the item needs. The model is asked for any that are not saved."""
        vectors = dict(saved)
        if op.index is not False:
            await self._in_memory(vectors).abatch([op])
        return vectors

    def _in_memory(self, known: Vectors) -> InMemoryStore:
        index = self._index and self._index | {
            "embed": _CachedEmbeddings(self._index["embed"], known)
        }
        return InMemoryStore(index=index)

    async def _indexed(self, op: SearchOp) -> dict[tuple[str, str], dict[str, Any]]:
        within = embeddings.c.prefix.startswith(".".join(op.namespace_prefix), autoescape=True)
        rows = await self._execute(embeddings.select().where(within))
        return {
            (prefix, key): ormsgpack.unpackb(data) if data else {} for prefix, key, data in rows
        }

    async def _save_vectors(self, op: PutOp, vectors: Vectors) -> None:
        place = {"prefix": ".".join(op.namespace), "key": op.key}
        data = ormsgpack.packb({"fields": op.index, "model": self._model, "vectors": vectors})
        adding = [embeddings.insert().values(**place, data=data)] if vectors else []
        await self._execute(embeddings.delete().filter_by(**place), *adding)

    async def _execute(self, *statements: sa.Executable) -> list[Any]:
        database = self._retry.database
        return await self._retry(_config(), lambda: database.execute(*statements))

    async def _in_database(self, op: Op) -> Any:
        return (await self._retry.run(_config(), lambda db: db.store.batch([op])))[0]


class _CachedEmbeddings(Embeddings):
    """Asks the model only for texts that are not in `known`, and adds those to it."""

    def __init__(self, model: Embeddings, known: Vectors) -> None:
        self._model, self._known = model, known

    async def aembed_documents(self, texts: list[str]) -> list[list[float]]:
        if new := [text for text in texts if text not in self._known]:
            for text, vector in zip(new, await self._model.aembed_documents(new), strict=True):
                self._known[text] = [float(number) for number in vector]
        return [self._known[text] for text in texts]

    async def aembed_query(self, text: str) -> list[float]:
        return await self._model.aembed_query(text)

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return self._model.embed_documents(texts)

    def embed_query(self, text: str) -> list[float]:
        return self._model.embed_query(text)


def _is_simple(condition: tuple[str, Any]) -> bool:
    """Whether every store reads this filter condition alike."""
    key, value = condition
    is_text = isinstance(value, str) and not value.startswith(("[", "{"))
    return bool(re.fullmatch(r"\w+", key, re.ASCII)) and (is_text or isinstance(value, bool))


def _config() -> Any:
    try:
        return get_config()
    except RuntimeError:  # outside any graph
        return {}
