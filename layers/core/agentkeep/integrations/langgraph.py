"""LangGraph's `BaseStore`, on repo memory: one JSON file an item, and one commit a batch."""

import asyncio
import hashlib
import json
import logging
import operator
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from agentkeep.client.memory import Memory
from agentkeep.errors import Corrupt
from agentkeep.integrations.extras import requires_extra
from agentkeep.integrations.files import Changes, Files, MemoryFiles

with requires_extra("langgraph"):
    from langgraph.store.base import (
        BaseStore,
        GetOp,
        Item,
        ListNamespacesOp,
        MatchCondition,
        Op,
        PutOp,
        Result,
        SearchItem,
        SearchOp,
    )

log = logging.getLogger(__name__)

Namespace = tuple[str, ...]

_MAX_NAME_LENGTH = 120
_RANKED_ITEMS, _QUERY_BYTES = 100, 2000  # the most that recall gives and takes
_NOT_PLAIN = re.compile(r"[^A-Za-z0-9_@=+-]")
_ORDERINGS: dict[str, Callable[[float, float], bool]] = {
    "$gt": operator.gt,
    "$gte": operator.ge,
    "$lt": operator.lt,
    "$lte": operator.le,
}


class AgentkeepStore(BaseStore):
    """A LangGraph store, for `store=` of `compile`. An item is the memory's `{folder}/{namespace...}/{key}.json`.

    Values must be JSON. A search's `query` ranks by words, with recall. Items that it did not rank follow, unscored.
    """

    def __init__(self, memory: Memory, *, folder: str = "store") -> None:
        self._memory, self._files = memory, MemoryFiles(memory)
        self._folder = folder.strip("/")

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """Run the operations. Reads see the store as it was before, and writes are saved together or not at all."""
        asked = list(ops)

        def decide(files: Files) -> tuple[Changes, list[Result]]:
            puts = {self._path(op.namespace, op.key): op for op in asked if isinstance(op, PutOp)}
            changes = {path: _content(op, _item(files, path)) for path, op in puts.items() if op.value is not None}
            deleted = {path: None for path, op in puts.items() if op.value is None and path in files}
            return {**changes, **deleted}, [self._answer(files, op) for op in asked]

        return self._files.edit(decide)

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, list(ops))

    def _answer(self, files: Files, op: Op) -> Result:
        if isinstance(op, GetOp):
            return _item(files, self._path(op.namespace, op.key))
        if isinstance(op, SearchOp):
            return self._search(files, op)
        if isinstance(op, ListNamespacesOp):
            return _namespaces(self._items(files, ()), op)
        return None

    def _search(self, files: Files, op: SearchOp) -> list[SearchItem]:
        found = _filtered(self._items(files, op.namespace_prefix), op.filter or {})
        scores = self._scores(op.query, op.namespace_prefix) if op.query and found else {}
        scored = [(scores.get(self._path(item.namespace, item.key)), item) for item in found]
        page = sorted(scored, key=lambda each: -(each[0] or 0))[op.offset : op.offset + op.limit]
        if len(scores) == _RANKED_ITEMS and any(score is None for score, _ in page):
            log.warning("Only the best %d matches of a namespace are ranked. Search a narrower one.", _RANKED_ITEMS)
        return [
            SearchItem(item.namespace, item.key, item.value, item.created_at, item.updated_at, score)
            for score, item in page
        ]

    def _scores(self, query: str, prefix: Namespace) -> dict[str | None, float]:
        """The scores of the best files under a namespace, by path."""
        words = query.encode(errors="replace")[:_QUERY_BYTES].decode(errors="ignore")
        found = self._memory.recall(words, path=self._folder_of(prefix) or None, limit=_RANKED_ITEMS, group=True)
        if not found["complete"]:
            log.warning("The memory is still being indexed, so this search is not ranked.")
        return {hit["path"]: hit["score"] for hit in found["hits"]}

    def _items(self, files: Files, prefix: Namespace) -> list[Item]:
        folder = self._folder_of(prefix)
        paths = (path for path in files if path.startswith(folder) and path.endswith(".json"))
        return [item for path in paths if (item := _item(files, path))]

    def _folder_of(self, namespace: Namespace) -> str:
        return "".join(f"{name}/" for name in (self._folder, *map(_name, namespace)) if name)

    def _path(self, namespace: Namespace, key: str) -> str:
        return f"{self._folder_of(namespace)}{_name(key)}.json"


def _name(text: str) -> str:
    """A safe file name for a key or a label. One that is not plain gets a hash, and is spelt out inside the file."""
    plain = _NOT_PLAIN.sub("_", text)[:_MAX_NAME_LENGTH]
    if text and plain == text:
        return plain
    return f"{plain},{hashlib.sha256(text.encode(errors='surrogatepass')).hexdigest()[:16]}"


def _content(op: PutOp, earlier: Item | None) -> bytes:
    now = datetime.now(UTC)
    times = {"created_at": (earlier.created_at if earlier else now).isoformat(), "updated_at": now.isoformat()}
    stored = {"namespace": op.namespace, "key": op.key, "value": dict(op.value or {}), **times}
    try:
        text = json.dumps(stored, indent=2, ensure_ascii=False, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise TypeError(f"The value of {op.key!r} is not JSON: {error}. Nothing was saved; convert it first.") from None
    return f"{text}\n".encode(errors="backslashreplace")


def _item(files: Files, path: str) -> Item | None:
    if path not in files:
        return None
    try:
        stored = json.loads(files[path])
        times = {name: datetime.fromisoformat(stored[name]).astimezone(UTC) for name in ("created_at", "updated_at")}
        return Item(namespace=tuple(stored["namespace"]), key=stored["key"], value=dict(stored["value"]), **times)
    except (ValueError, TypeError, KeyError) as error:
        raise Corrupt(
            f"{path} is in the store's folder, and is not an item ({type(error).__name__}: {error}). "
            "Correct it, or move it elsewhere."
        ) from None


def _filtered(items: Sequence[Item], wanted: Mapping[str, Any]) -> list[Item]:
    """The items that pass the filter: the oldest namespace first, and within each the oldest item."""
    grouped: dict[Namespace, list[Item]] = {}
    for item in sorted(items, key=lambda item: item.created_at):
        grouped.setdefault(item.namespace, []).append(item)
    return [item for group in grouped.values() for item in group if _has_members(item.value, wanted)]


def _has_members(value: Any, wanted: Mapping[str, Any]) -> bool:
    return isinstance(value, dict) and all(_matches(value.get(name), each) for name, each in wanted.items())


def _matches(value: Any, wanted: Any) -> bool:
    if isinstance(wanted, list | tuple):
        return isinstance(value, list) and len(value) == len(wanted) and all(map(_matches, value, wanted))
    if not isinstance(wanted, dict):
        return bool(value == wanted)
    if any(name.startswith("$") for name in wanted):
        return all(_compares(value, name, operand) for name, operand in wanted.items())
    return _has_members(value, wanted)


def _compares(value: Any, name: str, operand: Any) -> bool:
    if name in ("$eq", "$ne"):
        return bool(value == operand) == (name == "$eq")
    if name not in _ORDERINGS:
        raise ValueError(f"A filter has no operator {name}. Use $eq, $ne, {', '.join(_ORDERINGS)}.")
    bound = float(operand)
    try:
        return _ORDERINGS[name](float(value), bound)
    except (TypeError, ValueError):
        return False  # the item has no number there


def _namespaces(items: Sequence[Item], op: ListNamespacesOp) -> list[Namespace]:
    conditions = op.match_conditions or ()
    found = {item.namespace[: op.max_depth] for item in items if all(_meets(item.namespace, c) for c in conditions)}
    return sorted(found)[op.offset : op.offset + op.limit]


def _meets(namespace: Namespace, condition: MatchCondition) -> bool:
    if (spare := len(namespace) - len(condition.path)) < 0:
        return False
    labels = namespace[spare:] if condition.match_type == "suffix" else namespace
    return all(wanted in ("*", label) for wanted, label in zip(condition.path, labels, strict=False))
