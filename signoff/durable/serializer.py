"""LangGraph's serializer, restricted so that what is in the database cannot run code."""

import functools
import importlib.util
import re
import sys
from collections import deque
from collections.abc import Mapping
from dataclasses import is_dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import Path
from typing import Any
from uuid import UUID

import ormsgpack
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.store.base import Item

ALLOW_PICKLE = 'add "checkpointer": {"serde": {"pickle_fallback": true}} to langgraph.json'

Name = tuple[str, str]
"""A module, and a name in it."""

_LISTED = "allowed_msgpack_modules"
# How LangGraph tells a value that it can store: by its class, or by a method.
_VALUES = (Enum, Path, UUID, Decimal, date, time, timedelta, set, frozenset, deque, Item)
_METHODS = ("model_dump", "dict", "_asdict", "get_secret_value")


class Serializer(JsonPlusSerializer):
    """Uses pickle only if asked to, and builds only classes that hold data.

    Stored msgpack names what is to be called with each value, and by default LangGraph calls
    anything. Its strict mode learns a graph's classes from the schemas, but misses those under an
    `Any`, and does not reach a saver behind the server's wrapper. So the allowlist is made here,
    for each value. What is not on it comes back as plain data, with a warning in the log.
    """

    def __init__(self, options: Mapping[str, Any]) -> None:
        """Takes `checkpointer.serde` of `langgraph.json`."""
        super().__init__(
            pickle_fallback=options.get("pickle_fallback") is True,
            allowed_json_modules=_allowlist(options.get("allowed_json_modules")) or None,
            allowed_msgpack_modules=_allowlist(options.get(_LISTED)),
        )
        self._has_own_list = _LISTED in options

    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        try:
            return super().dumps_typed(obj)
        except TypeError as error:
            if self.pickle_fallback:
                raise
            raise TypeError(
                f"The state cannot be stored without pickle ({error}). Keep plain data, pydantic "
                f"objects or dataclasses in it, or {ALLOW_PICKLE}."
            ) from None

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        encoding, stored = data
        if encoding == "pickle" and not self.pickle_fallback:
            raise ValueError(f"This state is a pickle. If you trust it, {ALLOW_PICKLE}.")
        if encoding != "msgpack" or self._has_own_list:
            return super().loads_typed(data)
        return _serializer_allowing(
            frozenset(filter(_is_data_class, _names_in(stored)))
        ).loads_typed(data)


def _allowlist(listed: Any) -> Any:
    return listed is True or [tuple(name) for name in listed or ()]


@functools.lru_cache
def _serializer_allowing(names: frozenset[Name]) -> JsonPlusSerializer:
    return JsonPlusSerializer(allowed_msgpack_modules=names)


def _names_in(stored: bytes) -> set[Name]:
    """Collect the names that the msgpack asks to have called, at any depth. Nothing is called."""
    names: set[Name] = set()
    extensions: list[bytes] = []
    unpack = functools.partial(
        ormsgpack.unpackb,
        ext_hook=lambda _, inner: extensions.append(inner),
        option=ormsgpack.OPT_NON_STR_KEYS,
    )
    unpack(stored)
    while extensions:
        match unpack(extensions.pop()):
            case [str(module), str(name), _, *_]:
                names.add((module, name))
    return names


def _is_data_class(named: Name) -> bool:
    module, name = named
    try:
        if module not in sys.modules and _defines_class(module, name):
            importlib.import_module(module)  # a node may import it only when it runs
        kind = vars(sys.modules[module])[name]
    except Exception:  # it has been renamed, or no longer imports
        return False
    return isinstance(kind, type) and (
        is_dataclass(kind)
        or issubclass(kind, _VALUES)
        or any(callable(getattr(kind, method, None)) for method in _METHODS)
    )


def _defines_class(module: str, name: str) -> bool:
    """Whether the module's source defines the class. Importing a script would run it."""
    parts = module.split(".")
    for end in range(1, len(parts)):  # looking for `a.b` imports `a`, which must be a package
        package = importlib.util.find_spec(".".join(parts[:end]))
        if not package or package.submodule_search_locations is None:
            return False
    spec: Any = importlib.util.find_spec(module)
    source = spec and spec.loader.get_source(module)
    return bool(source and re.search(rf"^\s*class {re.escape(name)}\b", source, re.MULTILINE))
